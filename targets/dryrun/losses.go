package dryrun

import "github.com/planner/planner/engine"

// A loss names the task that causes it, unless what is lost is that task's own object.
type loss struct {
	engine.Loss
	cause engine.Address
}

// losses returns what the plan destroys. A destructive change that names nothing counts as one.
func (r Report) losses() []loss {
	var losses []loss
	for _, change := range r.Plan.All() {
		for _, one := range change.Losses {
			cause := change.PartOf
			if cause == "" && !one.IsOf(change) {
				cause = change.Address
			}
			losses = append(losses, loss{one, cause})
		}
		if change.Destructive && len(change.Losses) == 0 {
			reason := "has a destructive " + string(change.Action)
			losses = append(losses, loss{engine.Loss{Subject: string(change.Address), Reason: reason}, change.PartOf})
		}
	}
	return losses
}

func (p *printer) losses(losses []loss) {
	if len(losses) == 0 {
		return
	}
	p.line(0, p.paint(removed.Bold(true), "destructive"))
	for _, one := range losses {
		var cause string
		if one.cause != "" {
			cause = p.paint(faint, "("+printable(string(one.cause))+")")
		}
		p.line(2, p.paint(removed, "! "+printable(one.Subject+" "+one.Reason)), cause)
	}
	p.line(0)
}

// describeLoss returns a sentence for below a change, or "" if it would say no more than the change's own line does.
func describeLoss(change engine.Change, one engine.Loss) string {
	switch {
	case !one.IsOf(change):
		return one.Subject + " " + one.Reason
	case change.Action == engine.Delete && (change.Orphan || one.Reason == "is deleted"):
		return ""
	}
	return "it " + one.Reason
}

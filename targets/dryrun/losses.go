package dryrun

import "github.com/planner/planner/engine"

// A Loss is something that a plan destroys.
type Loss struct {
	engine.Loss
	// Cause is the task that destroys it, unless it is that task's own object.
	Cause engine.Address
}

// losses returns what the plan destroys. A destructive change that names nothing counts as one.
func (r Report) losses() []Loss {
	var losses []Loss
	for change := range each(r.Plan.Changes) {
		for _, one := range change.Losses {
			cause := change.PartOf
			if cause == "" && !one.IsOf(change) {
				cause = change.Address
			}
			losses = append(losses, Loss{one, cause})
		}
		if change.Destructive && len(change.Losses) == 0 {
			reason := "has a destructive " + string(change.Action)
			losses = append(losses, Loss{engine.Loss{Subject: string(change.Address), Reason: reason}, change.PartOf})
		}
	}
	return losses
}

func (p *printer) losses(losses []Loss) {
	if len(losses) == 0 {
		return
	}
	p.line(0, p.paint(removed.Bold(true), "destructive"))
	for _, one := range losses {
		p.loss(one)
	}
	p.line(0)
}

func (p *printer) loss(one Loss) {
	var cause string
	if one.Cause != "" {
		cause = p.paint(faint, "("+printable(string(one.Cause))+")")
	}
	p.line(2, p.paint(removed, "! "+printable(one.Subject+" "+one.Reason)), cause)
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

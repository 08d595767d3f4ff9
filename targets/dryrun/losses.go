package dryrun

import (
	"strings"

	"github.com/planner/planner/engine"
)

// A loss is one with the task that causes it.
type loss struct {
	engine.Loss
	cause engine.Address
}

// losses returns what the plan destroys. A destructive change that names nothing counts as one.
func (r Report) losses() []loss {
	var losses []loss
	for _, change := range r.Plan.All() {
		cause := change.PartOf
		if cause == "" {
			cause = change.Address
		}
		for _, one := range change.Losses {
			losses = append(losses, loss{one, cause})
		}
		if change.Destructive && len(change.Losses) == 0 {
			reason := "has a destructive " + string(change.Action)
			losses = append(losses, loss{engine.Loss{Subject: string(change.Address), Reason: reason}, cause})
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
		if !strings.HasSuffix(string(one.cause), one.Subject) {
			cause = p.paint(faint, "("+printable(string(one.cause))+")")
		}
		p.line(2, p.paint(removed, "! "+printable(one.Subject+" "+one.Reason)), cause)
	}
	p.line(0)
}

// isPlainDeletion reports whether a loss says no more than its change's own line does.
func isPlainDeletion(change engine.Change, one engine.Loss) bool {
	isItself := one.Subject == change.Name || one.Subject == string(change.Address)
	return change.Action == engine.Delete && isItself && (change.Orphan || one.Reason == "is deleted")
}

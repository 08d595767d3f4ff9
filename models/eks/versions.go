package eks

import (
	"context"
	"fmt"

	"github.com/planner/planner/engine"
	awsmodel "github.com/planner/planner/models/aws"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/aws"
	"github.com/planner/planner/tasks/eks"
)

// findRunningGroups looks up the managed groups as the run finds them.
func (b *builder) findRunningGroups() {
	if b.HasGroup(isManaged) {
		b.running = engine.Lookup(b.Cloud, "managed groups", eks.FindRunningGroups)
	}
}

func (b *builder) runningGroups(name string) engine.Value[[]eks.NodeGroup] {
	return nodes.Pick(b.running, func(groups eks.RunningGroups) []eks.NodeGroup { return groups[name] })
}

// templateVersion returns the version of its template that a managed group must move to, or "" if it can stay on its own.
func (b *builder) templateVersion(g plannedGroup, template awsmodel.TemplateRef, machine aws.Machine) engine.Value[string] {
	if b.Client == nil {
		return awsmodel.LatestVersion(template)
	}
	choice := eks.TemplateChoice{
		Group:    g.Name,
		Template: template.ID(),
		Version:  template.Out(),
		Machine:  machine,
		Running:  b.runningGroups(g.Name),
	}
	input := engine.After(engine.Whole(choice), template)
	return engine.LookupWith(b.Cloud, "the template version of "+g.Name, input, eks.ChooseTemplateVersion)
}

// release returns the release of EKS's image that a group must have, or "" if it keeps the one that it has.
func (b *builder) release(g plannedGroup) engine.Value[string] {
	if g.ReleaseVersion != "" || !b.Upgrade || b.Client == nil {
		return engine.Known(g.ReleaseVersion)
	}
	if isWindows(g.NodeGroup) && !g.HasOwnImage() {
		const unpublished = "AWS does not publish the newest release of Windows for EKS; pass --replace %s to move that group to it"
		b.Warn(engine.Known([]string{fmt.Sprintf(unpublished, g.Name)}))
	}
	type source struct {
		Parameter engine.Value[string]
		Running   engine.Value[[]eks.NodeGroup]
	}
	input := engine.Whole(source{
		Parameter: nodes.Pick(b.hardware[g.Name], func(h hardware) string { return h.releaseParameter }),
		Running:   b.runningGroups(g.Name),
	})
	newest := func(ctx context.Context, c *aws.Client, from source) (string, error) {
		if from.Parameter.Get() == "" {
			return "", nil
		}
		return eks.NewestRelease(ctx, c, from.Parameter.Get(), from.Running.Get())
	}
	return nodes.LookupOnceWith(b.Cloud, "the newest release for "+g.Name, input, newest)
}

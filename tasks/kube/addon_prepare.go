package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/helm"
)

// secretStandIn is what an offline plan renders a secret value as. It is never shown.
const secretStandIn = "aStandInForTheSecretValue0123456"

// Prepare implements engine.Preparer.
func (a Addon) Prepare(ctx context.Context, client engine.Value[*Client], name string, current *addonObject) (Addon, error) {
	var c *Client
	if client.IsKnown() {
		c = client.Get()
	}
	var was Installed
	if current != nil {
		was = current.Out
	}
	ownership := c.ownership(was.release)
	ownership.Refusal = cmp.Or(ownership.Refusal, a.Obstacle, a.upgradeObstacle(was.release))
	a.planned = &releasePlan{verdict: ownership}
	if ownership.Refusal != "" {
		return a, nil
	}
	if !a.Values.IsKnown() || (a.Offline && a.Source.Digest == "") {
		a.planned.verdict.Provisional = true
		why := "its objects are known after apply, as its values are"
		if a.Offline && a.Source.Digest == "" {
			why = "its objects are not shown, since an offline plan fetches no chart"
		}
		a.planned.verdict.Notes = append(a.planned.verdict.Notes, why)
		return a, nil
	}
	planRelease := c.release(name).PlanRevision
	if current != nil && len(current.Unfinished) == 0 && a.rendersAs(current.Spec) {
		planRelease = c.release(name).PlanRepair
	}
	plan, err := planRelease(ctx, a.settings(was), was.release)
	if err != nil {
		return a, fmt.Errorf("%s: %w", a.Position, err)
	}
	if a.Check != nil {
		if err := a.Check(ctx, a.Position, plan.Wanted()); err != nil {
			return a, plan.Secrets.Error(err)
		}
	}
	verdict := c.verdictOf(ctx, name, plan)
	verdict.Notes = slices.Concat(ownership.Notes, verdict.Notes)
	a.planned = &releasePlan{plan, verdict}
	return a, nil
}

// upgradeObstacle returns why a release cannot go to the wanted version, or "". installed is nil if there is no release.
func (a Addon) upgradeObstacle(installed *helm.Installed) string {
	if a.UpgradeObstacle == nil || installed == nil || installed.Chart != a.Chart || !installed.EverDeployed {
		return ""
	}
	return a.UpgradeObstacle(installed.Version)
}

// rendersAs reports whether the installed revision was made from the same chart and values.
func (a Addon) rendersAs(installed Addon) bool {
	installed.Needs = a.Needs
	return len(engine.Diff(installed, a)) == 0
}

// ownership says whether planner may work on a release. installed is nil if there is no release.
func (c *Client) ownership(installed *helm.Installed) engine.Verdict {
	switch {
	case installed == nil || installed.Owner == c.Objects.Owner:
		return engine.Verdict{}
	case installed.Owner != "":
		return engine.Verdict{Refusal: "it is managed by the planner spec " + installed.Owner}
	}
	verdict := c.adoption()
	verdict.Notes = append(verdict.Notes, "its present values are not shown, since any may be a secret; its objects show what changes")
	return verdict
}

func (a Addon) settings(current Installed) helm.Settings {
	settings := helm.Settings{
		Origin:       helm.Origin{Chart: a.Chart, Version: cmp.Or(current.kept, a.Version), Digest: a.Digest, Needs: a.Needs},
		Source:       a.Source,
		Values:       helm.Values{Plain: a.Values.Get(), Secret: map[string]string{}},
		Skipped:      a.SkippedDefinitions,
		Surroundings: a.Around,
	}
	settings.Patches = a.Patches
	if current.kept == "" {
		settings.KubeVersion = a.KubeVersion
	}
	settings.Unsettled = !a.Settled.IsKnown()
	for path, secret := range a.SecretValues {
		if secret.IsKnown() {
			settings.Secret[path] = secret.Get()
			continue
		}
		settings.Secret[path] = secretStandIn
		settings.StandIns = true
	}
	return settings
}

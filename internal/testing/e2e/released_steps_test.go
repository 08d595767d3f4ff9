//go:build e2e && linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

// A carriedCluster is what [carryOn] needs of a provider's rig. Its cluster.yaml has a spec that is yet to be applied.
type carriedCluster struct {
	*cluster
	// flags go to each plan.
	flags []string
	// permit, if set, gives the first release the rights that today's policies no longer grant.
	permit func() (revoke func())
	// create, if set, runs ahead of the first apply.
	create func()
	// change runs a command that changes the cluster, checks that the next plan is empty, and returns what was printed.
	change func(args ...string) string
	// machines returns a line for each machine, which begins with its name and differs from that of any successor.
	machines func() []string
	// controlPlane is nil where planner does not run it.
	controlPlane *carriedControlPlane
	// outdated, if set, begins the names of the machines that a stage was cut short of replacing.
	outdated string
	// getsSaferDefaults says that this build changes the cloud unasked, so that the first release's saved plan is stale.
	getsSaferDefaults bool
}

// A carriedControlPlane has snapshots, and keys to rotate.
type carriedControlPlane struct {
	// login writes a new kubeconfig.
	login func()
	// The first release takes the rotation of keyset to stage, and is killed at the progress killAt if that is set.
	keyset, stage, killAt string
	// lose comes before a restore.
	lose func()
}

const (
	carriedAddon   = "  addons:\n    - {name: db, namespace: shop, chart: ./db, values: {greeting: one}}\n"
	carriedObjects = "\n---\n" + shopNamespace + "\n---\n" + widgetDefinition + "\n---\n" + widget + `
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}, data: {plan: none}}
`
	carriedTemplate = `{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: {{ randAlphaNum 16 }} }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {greeting: {{ .Values.greeting }} }}`
)

// carriedContents are what the cluster must not lose.
type carriedContents struct {
	// UIDs has a line for each object, and History one for each revision of the release.
	UIDs, History []string
	Password      string
}

func (c carriedCluster) contents() carriedContents {
	lines := func(fields string, what ...string) []string {
		return strings.Split(c.get(`{range .items[*]}`+fields+`{"\n"}{end}`, append(what, "-n", "shop")...), "\n")
	}
	return carriedContents{
		UIDs: lines("{.kind} {.metadata.name} {.metadata.uid}",
			"namespace/shop", "crd/widgets.shop.test", "widget/small", "configmap/settings", "configmap/db", "secret/db"),
		History:  lines("{.metadata.name} {.metadata.uid}", "secrets", "-l", "owner=helm,name=db"),
		Password: c.get("{.data.password}", "-n", "shop", "secret/db"),
	}
}

// carryOn has the first release make and fill a cluster, and leave work half done. This build must finish it, and lose nothing.
func carryOn(c carriedCluster) {
	// This is no step of its own, since what a rig starts would end with the step.
	snapshot := c.useFirstRelease()
	before, machines := c.contents(), c.machines()
	testrig.Equal(c.t, "the revisions of the release", len(before.History), 2)
	expectNothingLost := func(t *testing.T) { testrig.Equal(t, "what the cluster holds", c.contents(), before) }

	c.step("this build applies the saved plan, and replaces no machine unasked", func(t *testing.T) {
		if c.getsSaferDefaults {
			testrig.Contains(t, c.refused("apply", "next.plan"), "the saved plan is stale")
			testrig.Equal(t, "the setting", c.setting(), "none")
			c.ok(append([]string{"plan", "--out", "next.plan"}, c.flags...)...)
		}
		t.Log(c.ok("apply", "next.plan"))
		testrig.Equal(t, "the setting", c.setting(), "saved")
		settled := c.machines()
		testrig.Equal(t, "the machines after the saved plan", c.withoutOutdated(settled), c.withoutOutdated(machines))
		t.Log(c.change("apply"))
		testrig.Equal(t, "the machines after this build's own plan", c.machines(), settled)
		expectNothingLost(t)
	})
	if c.controlPlane != nil {
		c.step("it finishes the rotation", func(t *testing.T) {
			c.finishRotation()
			expectNothingLost(t)
		})
		c.step("it restores the snapshot, whose key has gone", func(t *testing.T) {
			c.kubectl("create", "configmap", "later")
			c.controlPlane.lose()
			c.change("restore", snapshot, "--allow-delete")
			c.controlPlane.login()
			c.expectGone("configmap", "later")
			expectNothingLost(t)
		})
	}
	c.step("it adds to the release's history", func(t *testing.T) {
		c.edit("greeting: two", "greeting: three")
		c.change("apply")
		after := c.contents()
		testrig.Equal(t, "the greeting", c.get("{.data.greeting}", "-n", "shop", "configmap/db"), "three")
		testrig.Equal(t, "the objects", after.UIDs, before.UIDs)
		testrig.Equal(t, "the earlier revisions", after.History[:len(after.History)-1], before.History)
	})
}

// useFirstRelease takes all of that release's steps. It returns the name of a snapshot from before the rotation.
func (c carriedCluster) useFirstRelease() (snapshot string) {
	c.program = buildRelease(c.t, firstRelease)
	defer func() { c.program = "" }()
	if c.permit != nil {
		revoke := c.permit()
		defer revoke()
	}
	if c.create != nil {
		c.create()
	}
	c.chart("db", "templates/all.yaml", carriedTemplate)
	if !strings.Contains(c.read("cluster.yaml"), "  addons:\n") {
		c.write("cluster.yaml", c.read("cluster.yaml")+"  addons:\n")
	}
	c.edit("  addons:\n", carriedAddon)
	c.write("cluster.yaml", c.read("cluster.yaml")+carriedObjects)
	c.change("apply")
	c.edit("greeting: one", "greeting: two")
	c.change("apply")
	c.expectStatusKept()
	if c.controlPlane != nil {
		snapshot = strings.TrimSpace(c.ok("snapshot"))
		c.beginRotation()
	}
	c.edit("plan: none", "plan: saved")
	c.ok(append([]string{"plan", "--out", "next.plan"}, c.flags...)...)
	return snapshot
}

// expectStatusKept compares the first release's status of the cluster with this build's.
func (c carriedCluster) expectStatusKept() {
	current := &cluster{t: c.t, dir: c.dir, wrapper: c.wrapper}
	expectKept(c.t, jsonKeys(c.t, c.ok("status", "-o", "json")), jsonKeys(c.t, current.ok("status", "-o", "json")))
}

func (c carriedCluster) setting() string {
	return c.get("{.data.plan}", "-n", "shop", "configmap/settings")
}

func (c carriedCluster) withoutOutdated(machines []string) []string {
	isOutdated := func(line string) bool { return c.outdated != "" && strings.HasPrefix(line, c.outdated) }
	return slices.DeleteFunc(slices.Clone(machines), isOutdated)
}

func (c carriedCluster) beginRotation() {
	plane := c.controlPlane
	rotate := []string{"rotate", plane.keyset, "--to", plane.stage}
	if plane.killAt == "" {
		c.change(rotate...)
	} else {
		c.killAt(plane.killAt, rotate...)
	}
	plane.login()
}

func (c carriedCluster) finishRotation() {
	plane := c.controlPlane
	stage := `"stage": "` + plane.stage + `"`
	testrig.Contains(c.t, c.ok("status", "-o", "json"), stage)
	c.change("rotate", plane.keyset, "--to", "distrust")
	testrig.Lacks(c.t, c.ok("status", "-o", "json"), stage, `"stage": "promote"`)
	plane.login()
}

//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/afero"
	"k8s.io/client-go/rest"

	lifecycle "github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/providers/existing"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
)

const hookedChart = `apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data: {greeting: {{ .Values.greeting }} }
---
apiVersion: v1
kind: Secret
metadata: {name: web}
stringData: {generated: {{ randAlpha 16 }} }
---
apiVersion: v1
kind: ConfigMap
metadata: {name: only-{{ .Values.greeting }} }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: before
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: after
  annotations: {helm.sh/hook: "post-install,post-upgrade", helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"}
`

// checkChartsAfterAKill shows that the controller's successor would go on with a chart's install, upgrade and removal, wherever they end.
func checkChartsAfterAKill(n *tenant) {
	testrig.WriteFiles(n.t, n.dir, map[string]string{
		"web/Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}", "web/templates/all.yaml": hookedChart,
	})
	stride := 11
	if os.Getenv("SOAK") != "" {
		stride = 1
	}
	for halfWrite, killed := 1, true; killed; halfWrite += stride {
		killed = false
		n.step(fmt.Sprint(halfWrite), func(*testing.T) {
			name := fmt.Sprint("at-", halfWrite)
			addon := "  addons: [{name: web, namespace: " + n.name + "-" + name + ", chart: ./web, values: {greeting: hi}}]\n"
			for _, addons := range []string{addon, strings.Replace(addon, "hi}", "ho}", 1), ""} {
				killed = applyAndResume(n, n.specOf(name)+addons, halfWrite) || killed
			}
		})
	}
}

func applyAndResume(n *tenant, spec string, halfWrite int) (wasKilled bool) {
	t, key := n.t, []byte("key")
	var fuse testrig.Fuse
	config := rest.CopyConfig(n.plane.Config)
	config.Wrap(fuse.Transport)
	c, err := lifecycle.Open([]models.Source{{Name: "cluster.yaml", Dir: n.dir, Data: []byte(spec)}}, lifecycle.Options{
		Providers: []lifecycle.Provider{existing.Provider{}}, FS: afero.NewOsFs(), Login: &lifecycle.Login{Config: config},
	})
	testrig.Must(t, err)

	shown, err := c.Plan(t.Context())
	testrig.Must(t, err)
	approved := shown.Seal(key)
	err = c.Apply(t.Context(), lifecycle.Approval{AllowDestructive: true, Show: func(plan *lifecycle.Plan) error {
		testrig.Equal(t, "whether the plan is the same, although the chart generates a value", approved.Is(plan.Seal(key)), true)
		fuse.Set(halfWrite)
		return nil
	}})
	if !fuse.Blown() {
		testrig.Must(t, err)
		return false
	}
	fuse.Set(0)
	_, err = c.Unlock(t.Context(), func(string) error { return nil })
	testrig.Must(t, err)
	isCovered := func(plan *lifecycle.Plan) error { return approved.Covers(plan.Seal(key)) }
	testrig.Must(t, c.Apply(t.Context(), lifecycle.Approval{AllowDestructive: true, Show: isCovered}))
	return true
}

package loss_test

import (
	"fmt"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/testing/testrig"
)

const surveyedNodes = `
nodes:
  - metadata: {name: a, labels: {kubernetes.io/hostname: a, topology.csi.example.com/zone: one, openebs.io/nodeid: x1, disk: ssd}}
  - metadata: {name: b, labels: {kubernetes.io/hostname: b, topology.csi.example.com/zone: two, openebs.io/nodeid: x2, disk: ssd}}
  - metadata: {name: c, labels: {kubernetes.io/hostname: c}}
`

func surveyOf(t *testing.T, text string) (survey kubeapi.Survey) {
	testrig.Must(t, yaml.UnmarshalStrict([]byte(surveyedNodes+text), &survey))
	return survey
}

func pinned(key, values string) string {
	const affinity = ", nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}"
	return fmt.Sprintf(affinity, key, values)
}

func TestWhereAVolumeKeepsItsData(t *testing.T) {
	const (
		local    = "local: {path: /d}"
		hostPath = "hostPath: {path: /d}"
		driver   = "csi: {driver: d, volumeHandle: h}"
		hostname = "kubernetes.io/hostname"
		zone     = "topology.csi.example.com/zone"
		byName   = ", nodeAffinity: {required: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [b]}]}]}}"
		mounted  = "{name: v, persistentVolumeClaim: {claimName: db-v}}"
	)
	for name, c := range map[string]struct{ source, podVolume, holders, unbound string }{
		"local":                             {source: local + pinned(hostname, "a"), holders: "a", unbound: "a"},
		"on a machine with no Node":         {source: local + pinned(hostname, "z"), holders: "z", unbound: "z"},
		"pinned by a field":                 {source: hostPath + byName, holders: "b", unbound: "b"},
		"pinned by its driver's own ID":     {source: driver + pinned("openebs.io/nodeid", "x2"), holders: "b", unbound: "b"},
		"replicated by its driver":          {source: driver + pinned(hostname, "a, b"), holders: "ab"},
		"in a zone that has one Node":       {source: driver + pinned(zone, "one")},
		"on the network":                    {source: "nfs: {server: s, path: /d}" + pinned(hostname, "a")},
		"on any Node with a label":          {source: local + pinned("disk", "ssd"), holders: "abz"},
		"with a label that no Node has":     {source: local + pinned("disk", "gone"), holders: "abcz"},
		"mounted where its label has gone":  {source: local + pinned(zone, "one"), podVolume: mounted, holders: "abz"},
		"on any Node":                       {source: hostPath, holders: "abcz"},
		"wherever its pod may have been":    {source: hostPath, podVolume: mounted, holders: "abcz"},
		"only for as long as its pod lasts": {source: local + pinned(hostname, "b"), podVolume: "{name: v, ephemeral: {}}"},
	} {
		t.Run(name, func(t *testing.T) {
			survey := surveyOf(t, fmt.Sprintf(`
volumes: [{metadata: {name: data}, status: {phase: Bound}, spec: {claimRef: {namespace: shop, name: db-v, uid: u}, %s}}]
pods: [{metadata: {namespace: shop, name: db}, spec: {nodeName: b, volumes: [%s]}}]`, c.source, c.podVolume))
			var holders, unbound string
			for _, node := range []string{"a", "b", "c", "z"} {
				if len(loss.VolumesOn(survey, []string{node})) > 0 {
					holders += node
				}
				if len(loss.BoundOnlyTo(survey, node)) > 0 {
					unbound += node
				}
			}
			testrig.Equal(t, "the machines that it is lost with", holders, c.holders)
			testrig.Equal(t, "the machines whose going unbinds it", unbound, c.unbound)
		})
	}
}

func TestOnlyAPodThatNothingWouldStartAgainIsLost(t *testing.T) {
	survey := surveyOf(t, `
pods:
  - {metadata: {namespace: shop, name: bare}, spec: {nodeName: a}}
  - {metadata: {namespace: shop, name: adopted, ownerReferences: [{kind: ConfigMap, name: m}]}, spec: {nodeName: a}}
  - {metadata: {namespace: shop, name: replica, ownerReferences: [{kind: ReplicaSet, name: r, controller: true}]}, spec: {nodeName: a}}
  - {metadata: {namespace: shop, name: done}, spec: {nodeName: a}, status: {phase: Succeeded}}
  - {metadata: {namespace: shop, name: going, deletionTimestamp: "2026-01-01T00:00:00Z"}, spec: {nodeName: a}}
  - {metadata: {namespace: shop, name: elsewhere}, spec: {nodeName: b}}`)
	const reason = "ends with a, and has no controller to start it again"
	testrig.Equal(t, "the losses", loss.PodsOn(survey, []string{"a"}), []engine.Loss{
		{Subject: "Pod/shop/adopted", Reason: reason}, {Subject: "Pod/shop/bare", Reason: reason},
	})
}

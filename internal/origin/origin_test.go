package origin

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/internal/text/decode"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/eks"
)

func TestEveryRuleNamesAFieldOfTheSpec(t *testing.T) {
	root := decode.SchemaOf[models.Cluster]()
	exists := func(path, site string) bool {
		s := root
		for name := range strings.SplitSeq(strings.NewReplacer("*", "", "$group", "spec.nodeGroups", "$addon", "spec.addons", "$site", site).Replace(path), ".") {
			if s.Items != nil {
				s = s.Items
			}
			if s = s.Properties[name]; s == nil {
				return false
			}
		}
		return true
	}
	check := func(kind string, paths ...string) {
		for path := range strings.SplitSeq(strings.Join(paths, "|"), "|") {
			if !strings.Contains(path, " ") && !exists(path, "spec.provider.aws") && !exists(path, "spec.provider.eks") {
				t.Errorf("%s: the spec has no %s", kind, path)
			}
		}
	}
	for kind, r := range rules {
		check(kind, append(slices.Collect(maps.Values(r.fields)), r.home)...)
	}
	for _, special := range byName {
		check(special.address.String(), special.home)
	}
}

func TestAChangeEndsAtTheFieldThatDecidesIt(t *testing.T) {
	cluster, err := models.Loader{Providers: []models.Rules{eks.Rules{}}}.Load([]models.Source{{Name: "eks.yaml", Data: []byte(`apiVersion: planner/v1
kind: Cluster
metadata: {name: shop}
spec:
  provider: {eks: {region: eu-west-1, zones: [eu-west-1a, eu-west-1b], tags: {team: a}}}
  kubernetes: {version: "1.34"}
  network: {apiAccess: [203.0.113.0/24]}
  nodeGroups:
    - {name: web, count: 2, machineType: m7i.large, tags: {tier: b}}
    - {name: web-2, min: 1, max: 3, machineType: m7i.large, ssh: {keyName: ops, from: [10.0.0.0/8]}}
`)}})
	testrig.Must(t, err)
	for _, c := range [][3]string{
		{"eks.Cluster/main", "endpoint.ranges[0]", "spec.network.apiAccess"},
		{"eks.NodeGroup/web", "minSize", "spec.nodeGroups[0].count"},
		{"eks.NodeGroup/web-2", "minSize", "spec.nodeGroups[1].min"},
		{"eks.NodeGroup/web", "tags.team", "spec.provider.eks.tags.team"},
		{"eks.NodeGroup/web", "tags.tier", "spec.nodeGroups[0].tags.tier"},
		{"aws.Role/nodes-web-2", "", "spec.nodeGroups[1]"},
		{"aws.SecurityGroupRule/nodes-web-2-tcp-22-from-10.0.0.0/8", "", "spec.nodeGroups[1].ssh.from"},
		{"Object/NodePool.karpenter.sh/web", "spec.limits", "spec.nodeGroups[0]"},
	} {
		kind, name, _ := strings.Cut(c[0], "/")
		place := In(cluster)(engine.Change{Address: engine.Address(c[0]), Kind: kind, Name: name}, c[1])
		testrig.Equal(t, c[0]+" "+c[1], place[strings.LastIndex(place, " ")+1:], c[2])
	}
}

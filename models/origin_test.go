package models_test

import (
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
)

func planGolden(t *testing.T, dir string) offlinePlan {
	t.Helper()
	manifests, err := filepath.Glob(filepath.Join(dir, "manifests"))
	testrig.Must(t, err)
	sources, err := models.ReadSources(afero.NewOsFs(), append([]string{filepath.Join(dir, "cluster.yaml")}, manifests...), nil)
	testrig.Must(t, err)
	p := planSources(t, sources)
	testrig.Must(t, p.err)
	return p
}

// typeHas reports whether a type has a path, such as nodeGroups[0].name, by the names in its JSON.
func typeHas(typ reflect.Type, path string) bool {
	for typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	if path == "" {
		return true
	}
	if strings.HasPrefix(path, "[") {
		index, rest, _ := strings.Cut(path[1:], "]")
		return typ.Kind() == reflect.Slice && !strings.HasPrefix(index, "-") && typeHas(typ.Elem(), rest)
	}
	path = strings.TrimPrefix(path, ".")
	name := path[:strings.IndexAny(path+".", ".[")]
	switch typ.Kind() {
	case reflect.Map:
		return typeHas(typ.Elem(), path[len(name):])
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(typ) {
			if tag, _, _ := strings.Cut(field.Tag.Get("json"), ","); tag == name && name != "" {
				return typeHas(field.Type, path[len(name):])
			}
		}
	}
	return false
}

func checkOrigin(t *testing.T, what string, origin engine.Origin) {
	t.Helper()
	if len(origin.Paths) == 0 && origin.Note == "" {
		t.Errorf("%s has no origin", what)
	}
	for _, path := range origin.Paths {
		if path == "" || !typeHas(reflect.TypeFor[models.Cluster](), path) {
			t.Errorf("%s: the spec has no %q", what, path)
		}
	}
	for field, inner := range origin.Fields {
		checkOrigin(t, what+" "+field, inner)
	}
}

func (p offlinePlan) checkEveryOrigin() {
	p.t.Helper()
	tasks, err := p.model.Graph.Nodes()
	testrig.Must(p.t, err)
	for _, task := range tasks {
		origin, _ := p.model.Graph.Origin(task.Address)
		checkOrigin(p.t, string(task.Address), origin)
	}
}

func TestEveryTaskOfEveryGoldenCaseHasAnOriginInTheSpec(t *testing.T) {
	specs, err := filepath.Glob(testrig.Root("testdata", "golden*", "*", "cluster.yaml"))
	testrig.Must(t, err)
	if len(specs) == 0 {
		t.Fatal("there are no golden cases")
	}
	for _, spec := range specs {
		dir := filepath.Dir(spec)
		t.Run(filepath.Base(dir), func(t *testing.T) { planGolden(t, dir).checkEveryOrigin() })
	}
}

// An originCase is a field of a task, and the line and the path that it comes from.
type originCase struct{ address, field, want string }

func (p offlinePlan) checkOrigins(cases []originCase) {
	p.t.Helper()
	p.checkEveryOrigin()
	lineAndPath := regexp.MustCompile(`^c\.yaml:(\d+):\d+: `)
	for _, c := range cases {
		if got := lineAndPath.ReplaceAllString(p.origin(c.address, c.field), "$1 "); got != c.want {
			p.t.Errorf("%s %s comes from %q, want %q", c.address, c.field, got, c.want)
		}
	}
}

func TestATaskOnAWSComesFromItsOwnItem(t *testing.T) {
	mustPlan(t,
		"kubernetes: {version: 1.34.3}",
		"network:",
		"  sshAccess:",
		"    - 192.0.2.0/24",
		"    - 198.51.100.0/24",
		"provider:", // line 10
		"  aws:",
		"    region: eu-west-1",
		"    issuer: {bucket: s3://open}",
		"    subnets:",
		"      - {name: a, type: public, zone: eu-west-1a, cidr: 172.20.0.0/24}", // line 15
		"      - name: b",
		"        zone: eu-west-1a",
		"        cidr: 172.20.1.0/24",
		"        routes: [{cidr: 10.9.0.0/16, target: pcx-0123456789abcdef0}]",
		"    serviceAccounts:", // line 20
		"      - {name: one, policies: ['arn:aws:iam::aws:policy/ReadOnlyAccess']}",
		"      - {name: two, policies: ['arn:aws:iam::aws:policy/ReadOnlyAccess']}",
		"    tags: {example.com/team: a}",
		"nodeGroups:",
		"  - {name: control, role: control-plane, count: 3, machineType: m7i.large}", // line 25
		"  - {name: burst, manager: karpenter}",
	).checkOrigins([]originCase{
		{"aws.Subnet/a", "", "15 spec.provider.aws.subnets[0]"},
		{"aws.Subnet/b", "", "16 spec.provider.aws.subnets[1]"},
		{"aws.Subnet/b", "cidr", "18 spec.provider.aws.subnets[1].cidr"},
		{"aws.Subnet/b", `tags["example.com/team"]`, "23 spec.provider.aws.tags.example.com/team"},
		{"aws.NATGateway/eu-west-1a", "", "16 spec.provider.aws.subnets[1]"},
		{"aws.RouteTable/b", `routes["10.9.0.0/16"].target`, "19 spec.provider.aws.subnets[1].routes[0]"},
		{"aws.SecurityGroupRule/control-plane-tcp-22-from-198.51.100.0/24", "", "9 spec.network.sshAccess[1]"},
		{"aws.Role/default/two", "", "22 spec.provider.aws.serviceAccounts[1]"},
		{"aws.AutoScalingGroup/control-3", "minSize", "25 spec.nodeGroups[0].count"},
		{"aws.Queue/karpenter", "", "26 spec.nodeGroups[1].manager"},
		{"Object/NodePool.karpenter.sh/burst", "spec.limits", "26 spec.nodeGroups[1]"},
	})
}

func TestATaskOnEKSComesFromItsOwnItem(t *testing.T) {
	mustPlan(t,
		"kubernetes: {version: '1.34'}",
		"network: {apiAccess: [203.0.113.0/24]}",
		"provider:",
		"  eks:",
		"    region: eu-west-1",
		"    zones: [eu-west-1a, eu-west-1b]", // line 10
		"    tags: {team: a}",
		"    addons:",
		"      - coredns",
		"      - {name: aws-ebs-csi-driver, podIdentities: {ebs-csi-controller-sa: {policies: ['arn:aws:iam::aws:policy/X']}}}",
		"    access:", // line 15
		"      entries:",
		"        - {principal: 'arn:aws:iam::111122223333:role/one', groups: [a]}",
		"        - {principal: 'arn:aws:iam::111122223333:role/two', groups: [b]}",
		"    serviceAccounts:",
		"      - {name: one, policies: ['arn:aws:iam::aws:policy/X']}", // line 20
		"      - {name: two, podIdentity: true, policies: ['arn:aws:iam::aws:policy/X']}",
		"nodeGroups:",
		"  - {name: web, count: 2, machineType: m7i.large, tags: {tier: b}, ssh: {publicKeyFile: id.pub}}",
		"  - {name: web-2, min: 1, max: 3, machineTypes: [m7i.large], ssh: {keyName: ops, from: [10.0.0.0/8]}}",
		"  - {name: burst, manager: karpenter}", // line 25
	).checkOrigins([]originCase{
		{"eks.Cluster/shop", "endpoint.ranges[0]", "6 spec.network.apiAccess"},
		{"aws.Subnet/private-eu-west-1b", "", "10 spec.provider.eks.zones[1]"},
		{"eks.Addon/aws-ebs-csi-driver", "", "14 spec.provider.eks.addons[1]"},
		{"eks.Addon/kube-proxy", "", "8 spec.provider.eks.defaultAddons"},
		{"eks.Addon/eks-pod-identity-agent", "", "21 spec.provider.eks.serviceAccounts[1]"},
		{"eks.AccessEntry/arn:aws:iam::111122223333:role/two", "groups", "18 spec.provider.eks.access.entries[1].groups"},
		{"Object/ServiceAccount/default/one", "", "20 spec.provider.eks.serviceAccounts[0]"},
		{"eks.PodIdentity/default/two", "", "21 spec.provider.eks.serviceAccounts[1]"},
		{"aws.Role/default/two", "", "21 spec.provider.eks.serviceAccounts[1]"},
		{"aws.KeyPair/web", "", "23 spec.nodeGroups[0].ssh.publicKeyFile"},
		{"eks.NodeGroup/web", "minSize", "23 spec.nodeGroups[0].count"},
		{"eks.NodeGroup/web", "tags.team", "11 spec.provider.eks.tags.team"},
		{"eks.NodeGroup/web", "tags.tier", "23 spec.nodeGroups[0].tags.tier"},
		{"eks.NodeGroup/web-2", "minSize", "24 spec.nodeGroups[1].min"},
		{"eks.NodeGroup/web-2", "instanceTypes", "24 spec.nodeGroups[1].machineTypes"},
		{"aws.Role/nodes-web-2", "", "24 spec.nodeGroups[1]"},
		{"aws.SecurityGroupRule/nodes-web-2-tcp-22-from-10.0.0.0/8", "", "24 spec.nodeGroups[1].ssh.from[0]"},
		{"aws.Role/kube-system/karpenter", "", "25 spec.nodeGroups[2].manager"},
	})
}

func TestATaskFromAnotherToolsFileComesFromItsItemThere(t *testing.T) {
	for golden, paths := range map[string]map[string]string{
		"kops": {
			"aws.Subnet/outer":  "spec.subnets[1]",
			"aws.Role/shop/web": "spec.iam.serviceAccountExternalPermissions[0]",
			"aws.SecurityGroupRule/ssh-tcp-22-from-203.0.113.7/32": "spec.sshAccess[0]",
		},
		"eksctl": {
			"eks.AccessEntry/arn:aws:iam::111122223333:role/ci": "accessConfig.accessEntries[0]",
			"eks.Addon/aws-ebs-csi-driver":                      "addons[1]",
			"aws.Subnet/private-eu-west-1c":                     "availabilityZones[1]",
			"eks.PodIdentity/shop/reports":                      "iam.podIdentityAssociations[0]",
		},
	} {
		p := planGolden(t, testrig.Root("testdata", "golden", golden))
		for address, want := range paths {
			place := p.origin(address, "")
			testrig.Equal(t, "the path of "+address, place[strings.LastIndex(place, " ")+1:], want)
		}
	}
}

func TestTheZoneOfASubnetFromEksctlIsItsAvailabilityZone(t *testing.T) {
	place := planGolden(t, testrig.Root("testdata", "golden", "eksctl")).origin("aws.Subnet/public-eu-west-1b", "zone")
	testrig.Equal(t, "the path", place[strings.LastIndex(place, " ")+1:], "availabilityZones[0]")
}

func TestAFieldThatAnEksctlFileLeavesOutIsADefault(t *testing.T) {
	const file = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata: {name: shop, region: eu-west-1}\n"
	p := planSources(t, []models.Source{{Name: "c.yaml", Data: []byte(file)}})
	testrig.Must(t, p.err)
	for _, address := range []string{"aws.Subnet/private-eu-west-1a", "aws.Role/cluster"} {
		testrig.Contains(t, p.origin(address, ""), "a default, which no field here sets")
	}
}

func TestADeletedTaskIsNoLongerAskedFor(t *testing.T) {
	p := mustPlan(t, "provider: {existing: {}}")
	gone := engine.Change{Address: "Addon/default/web", Action: engine.Delete}
	testrig.Equal(t, "the origin", p.model.Origin(p.cluster)(gone, ""), "the spec no longer asks for it")
}

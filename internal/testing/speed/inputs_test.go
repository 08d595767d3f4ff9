//go:build e2e && linux

package speed

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"

	"github.com/planner/planner/internal/testing/testrig"
)

// An input writes the files that a command reads, at some size.
type input struct {
	// unit is what the size counts, and usual is a size that many users have.
	unit  string
	usual int
	write func(r rig, size int)
}

var (
	noInput       = input{write: func(rig, int) {}}
	awsGroups     = groupsOn("aws", 20)
	kopsGroups    = input{"kops groups", 20, rig.writeKops}
	eksctlGroups  = input{"eksctl groups", 20, rig.writeEksctl}
	manifestFiles = input{"objects", 500, rig.writeManifests}
	oneFile       = input{"objects in one file", 500, rig.writeOneFile}
	kustomization = input{"objects through kustomize", 100, rig.writeKustomization}
	clusters      = input{"clusters", 20, rig.writeClusters}
	cniNetworks   = input{"networks", 5, rig.writeNetworks}
)

func groupsOn(provider string, usual int) input {
	return input{provider + " groups", usual, func(r rig, size int) { r.write("cluster.yaml", r.spec(provider, size)) }}
}

// spec returns a provider's example with more groups.
func (r rig) spec(provider string, moreGroups int) string {
	text := r.example(provider) + groups(provider, moreGroups)
	// The blocks of addresses that Hetzner derives from so many names would collide.
	for block := 1; provider == "hetzner" && strings.Contains(text, "    - {name:"); block++ {
		text = strings.Replace(text, "    - {name:", fmt.Sprintf("    - {addressBlock: %d, name:", block), 1)
	}
	return text
}

// example returns a provider's example, which ends with its list of groups.
func (r rig) example(provider string) string {
	text, err := os.ReadFile(testrig.Root("examples", provider+".yaml"))
	testrig.Must(r.b, err)
	return string(text)
}

// groups returns items of spec.nodeGroups, which differ as real ones do.
func groups(provider string, count int) string {
	sizes := map[string][]string{
		"aws":     {"min: 0, max: 9, machineType: m7i.large", "count: 2, machineType: c7g.xlarge", "machineTypes: [m6i.large, m5.large]"},
		"eks":     {"min: 0, max: 9, machineType: m7i.large", "count: 2, machineType: c7g.xlarge"},
		"hetzner": {"count: 1, machineType: cx33", "count: 0, machineType: cax21"},
		"local":   {"count: 1", "count: 0"},
	}[provider]
	extras := []string{
		"labels: {team: team-%d, tier: web}",
		`taints: ["dedicated=team-%d:NoSchedule"]`,
		"kubelet: {maxPods: 40}",
		`userData: [{name: setup, type: text/x-shellscript, content: "#!/bin/sh\necho %d >/etc/team\n"}]`,
	}
	random := rand.New(rand.NewPCG(uint64(count), 0))
	var items strings.Builder
	for i := range count {
		fmt.Fprintf(&items, "    - {name: pool-%d, %s", i, sizes[random.IntN(len(sizes))])
		for _, extra := range extras {
			if random.IntN(2) == 0 {
				items.WriteString(", " + strings.ReplaceAll(extra, "%d", fmt.Sprint(i)))
			}
		}
		items.WriteString("}\n")
	}
	return items.String()
}

func (r rig) writeKops(count int) {
	text, err := os.ReadFile(testrig.Root("testdata", "golden", "kops", "cluster.yaml"))
	testrig.Must(r.b, err)
	const group = `---
apiVersion: kops.k8s.io/v1alpha2
kind: InstanceGroup
metadata: {name: pool-N}
spec: {role: Node, machineType: m7i.large, minSize: 1, maxSize: 5, subnets: [inner], nodeLabels: {team: team-N}, rootVolumeSize: 50}
`
	r.write("cluster.yaml", string(text)+numbered(group, count))
}

func (r rig) writeEksctl(count int) {
	const head = `apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: bench, region: eu-west-1, version: "1.34"}
availabilityZones: [eu-west-1a, eu-west-1b]
managedNodeGroups:
`
	const group = "  - {name: pool-N, instanceType: m7i.large, minSize: 1, maxSize: 5, labels: {team: team-N}, volumeSize: 50}\n"
	r.write("cluster.yaml", head+numbered(group, count))
}

// numbered repeats a text, with its number in place of each -N.
func numbered(text string, count int) string {
	var all strings.Builder
	for i := range count {
		all.WriteString(strings.ReplaceAll(text, "-N", fmt.Sprint("-", i)))
	}
	return all.String()
}

// services returns some objects, as the text of each service. Every tenth has a new namespace too.
func (r rig) services(objects int) (texts []string) {
	const objectsInEach, inANamespace = 5, 10
	for i := range objects / objectsInEach {
		team := fmt.Sprint("team-", i/inANamespace)
		text := r.app(team, fmt.Sprint("app-", i))
		if i%inANamespace == 0 {
			text += namespace(team)
		}
		texts = append(texts, text)
	}
	return texts
}

func (r rig) writeManifests(objects int) {
	for i, text := range r.services(objects) {
		r.write(fmt.Sprintf("manifests/%d.yaml", i), text)
	}
	// No controller runs here to make a Deployment ready.
	r.write("cluster.yaml", specHead+"  manifests: [manifests]\n  objects: {wait: false}\n")
}

func (r rig) writeOneFile(objects int) {
	r.write("cluster.yaml", specHead+strings.Join(r.services(objects), ""))
}

func (r rig) writeKustomization(objects int) {
	r.writeManifests(objects)
	resources := numbered("  - service-N.yaml\n", len(r.services(objects)))
	r.write("manifests/kustomization.yaml", "labels: [{pairs: {env: prod}}]\nresources:\n"+strings.ReplaceAll(resources, "service-", ""))
}

func (r rig) writeClusters(count int) {
	providers := []string{"aws", "eks", "hetzner", "local"}
	for i := range count {
		provider := providers[i%len(providers)]
		spec := r.spec(provider, i%7) + strings.Join(r.services(i%5*5), "")
		name := fmt.Sprint("cluster-", i)
		r.write("clusters/"+name+"/cluster.yaml", strings.Replace(spec, "\n  name: ", "\n  name: "+name+"-", 1))
	}
}

func (r rig) writeNetworks(count int) {
	for i := range count {
		const network = `{"cniVersion": "1.0.0", "name": "net-%d", "plugins": [{"type": "plugin-%[1]d"}]}`
		r.write(fmt.Sprintf("net.d/%d.conflist", i), fmt.Sprintf(network, i))
		r.write(fmt.Sprint("plugins/plugin-", i), "#!/bin/sh\n"+`echo '{"cniVersion": "1.0.0", "supportedVersions": ["1.0.0"]}'`)
	}
}

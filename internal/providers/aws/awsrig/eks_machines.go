//go:build linux

package awsrig

import (
	"fmt"
	"net/http"
	"slices"
)

// LaunchManagedMachines gives each managed group that is made from now on its instances. Most tests are quicker without them.
func (a *Account) LaunchManagedMachines() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.launchesManaged = true
}

// ManagedMachines returns the instances of each managed group, oldest first, by the group's name.
func (a *Account) ManagedMachines() map[string][]string {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	all := map[string][]string{}
	for _, k := range a.clusters {
		for name, g := range k.groups {
			all[name] = slices.Clone(g.machines)
		}
	}
	return all
}

// resize launches or terminates machines until a group has so many. They get the tags of the group's own version of its template.
func (a *Account) resize(k *eksCluster, g *eksGroup, size int32) {
	for len(g.machines) > int(size) {
		a.endMachine(g, g.machines[0])
	}
	for a.launchesManaged && len(g.machines) < int(size) {
		tags := []string{
			"eks:cluster-name", *k.Name, "eks:nodegroup-name", *g.NodegroupName,
			"aws:autoscaling:groupName", "eks-" + *g.NodegroupName, "kubernetes.io/cluster/" + *k.Name, "owned",
		}
		for _, tag := range a.templateData(g.LaunchTemplate).FindElements("tagSpecificationSet/item[resourceType='instance']/tagSet/item") {
			tags = append(tags, text(tag, "key"), text(tag, "value"))
		}
		parameters := append(Tagged("instance", tags...), "ImageId", Image, "MinCount", "1", "MaxCount", "1", "SubnetId", g.Subnets[0])
		g.machines = append(g.machines, text(a.ask("ec2:RunInstances", parameters...), "//instanceId"))
	}
}

func (a *Account) endMachine(g *eksGroup, id string) {
	a.ask("ec2:TerminateInstances", "InstanceId.1", id)
	g.machines = slices.DeleteFunc(g.machines, func(other string) bool { return other == id })
}

// terminateManaged does what the scaling group behind a managed group would. It reports whether the instance is in one.
func (a *Account) terminateManaged(c call) (reply, bool) {
	id := c.form.Get("InstanceId")
	for _, k := range a.clusters {
		for _, g := range k.groups {
			if !slices.Contains(g.machines, id) {
				continue
			}
			size := *g.ScalingConfig
			if c.form.Get("ShouldDecrementDesiredCapacity") == "true" {
				size.DesiredSize = new(*size.DesiredSize - 1)
			}
			if *size.DesiredSize < *size.MinSize {
				return c.reject("ValidationError", "Terminating instance will violate group's min size constraint."), true
			}
			g.ScalingConfig = &size
			a.endMachine(g, id)
			a.resize(k, g, *size.DesiredSize)
			body := fmt.Appendf(nil, "<%[1]sResponse><%[1]sResult></%[1]sResult></%[1]sResponse>", c.action)
			return reply{status: http.StatusOK, body: body}, true
		}
	}
	return reply{}, false
}

// PublishRelease makes a newer release of each of EKS's images.
func (a *Account) PublishRelease() {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.releases++
}

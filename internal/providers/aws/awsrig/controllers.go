//go:build linux

package awsrig

import (
	"fmt"
	"slices"
)

// Tagged returns the parameters with which a create of EC2's tags its resource. The tags come in pairs of key and value.
func Tagged(resource string, tags ...string) []string {
	parameters := []string{"TagSpecification.1.ResourceType", resource}
	for i := 0; i < len(tags); i += 2 {
		at := fmt.Sprintf("TagSpecification.1.Tag.%d.", i/2+1)
		parameters = append(parameters, at+"Key", tags[i], at+"Value", tags[i+1])
	}
	return parameters
}

// PlantRemnants makes one of each thing that a cluster's controllers make, and returns the volume.
// Like the cloud controller, it lets its balancer's security group into that of the workers.
func (a *Account) PlantRemnants(cluster, vpc, subnet, workers string) (volume string) {
	create := func(path, action string, tags []string, parameters ...string) []string {
		return a.Do(path, action, slices.Concat(tags, parameters)...)
	}
	clusterTag := "kubernetes.io/cluster/" + cluster
	group := create("groupId", "ec2:CreateSecurityGroup", Tagged("security-group", clusterTag, "owned"),
		"VpcId", vpc, "GroupName", "k8s-elb-web", "GroupDescription", "web")[0]
	a.Do("", "ec2:AuthorizeSecurityGroupIngress",
		"GroupId", workers, "IpPermissions.1.IpProtocol", "-1", "IpPermissions.1.Groups.1.GroupId", group)

	owned := []string{"Tags.member.1.Key", clusterTag, "Tags.member.1.Value", "owned"}
	create("", elb+"CreateLoadBalancer", owned,
		"Version", "2012-06-01", "LoadBalancerName", "web", "Subnets.member.1", subnet, "SecurityGroups.member.1", group,
		"Listeners.member.1.Protocol", "TCP", "Listeners.member.1.LoadBalancerPort", "80", "Listeners.member.1.InstancePort", "30080")
	targets := create("//TargetGroupArn", elb+"CreateTargetGroup", owned,
		"Name", "k8s-mail", "VpcId", vpc, "Protocol", "TCP", "Port", "30025")[0]
	balancer := create("//LoadBalancerArn", elb+"CreateLoadBalancer", owned,
		"Name", "mail", "Type", "network", "Scheme", "internal", "Subnets.member.1", subnet)[0]
	a.Do("", elb+"CreateListener", "LoadBalancerArn", balancer, "Protocol", "TCP", "Port", "25",
		"DefaultActions.member.1.Type", "forward", "DefaultActions.member.1.TargetGroupArn", targets)

	karpenter := []string{"planner/cluster", cluster, "planner/group", "burst", "karpenter.sh/nodepool", "burst"}
	create("", "ec2:RunInstances", Tagged("instance", karpenter...),
		"ImageId", Image, "MinCount", "1", "MaxCount", "1", "SubnetId", subnet, "SecurityGroupId.1", workers)
	create("", "ec2:CreateLaunchTemplate", Tagged("launch-template", karpenter...),
		"LaunchTemplateName", "karpenter.k8s.aws/1", "LaunchTemplateData.ImageId", Image)

	claimed := Tagged("volume", "planner/cluster", cluster, "kubernetes.io/created-for/pvc/name", "data")
	return create("volumeId", "ec2:CreateVolume", claimed, "AvailabilityZone", Region+"a", "Size", "5")[0]
}

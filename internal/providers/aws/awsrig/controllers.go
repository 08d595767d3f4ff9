//go:build linux

package awsrig

import (
	"fmt"
)

// PlantRemnants makes one of each thing that a cluster's controllers do, and returns the volume.
// The cloud controller lets its balancer's group into the workers'.
func (a *Account) PlantRemnants(cluster, vpc, subnet, workers string) (volume string) {
	const elb = "elasticloadbalancing:"
	owned := []string{"Tags.member.1.Key", "kubernetes.io/cluster/" + cluster, "Tags.member.1.Value", "owned"}
	tagged := func(resource string, tags ...string) (parameters []string) {
		for i := 0; i < len(tags); i += 2 {
			at := fmt.Sprintf("TagSpecification.1.Tag.%d.", i/2+1)
			parameters = append(parameters, at+"Key", tags[i], at+"Value", tags[i+1])
		}
		return append(parameters, "TagSpecification.1.ResourceType", resource)
	}
	group := a.Do("groupId", "ec2:CreateSecurityGroup", append(tagged("security-group", owned[1], "owned"), "VpcId", vpc, "GroupName", "k8s-elb-web", "GroupDescription", "web")...)[0]
	a.Do("", "ec2:AuthorizeSecurityGroupIngress", "GroupId", workers, "IpPermissions.1.IpProtocol", "-1", "IpPermissions.1.Groups.1.GroupId", group)
	a.Do("", elb+"CreateLoadBalancer", append(owned, "Version", "2012-06-01", "LoadBalancerName", "web", "Subnets.member.1", subnet, "SecurityGroups.member.1", group,
		"Listeners.member.1.Protocol", "TCP", "Listeners.member.1.LoadBalancerPort", "80", "Listeners.member.1.InstancePort", "30080")...)
	targets := a.Do("//TargetGroupArn", elb+"CreateTargetGroup", append(owned, "Name", "k8s-mail", "VpcId", vpc, "Protocol", "TCP", "Port", "30025")...)[0]
	balancer := a.Do("//LoadBalancerArn", elb+"CreateLoadBalancer", append(owned, "Name", "mail", "Type", "network", "Scheme", "internal", "Subnets.member.1", subnet)...)[0]
	a.Do("", elb+"CreateListener", "LoadBalancerArn", balancer, "Protocol", "TCP", "Port", "25", "DefaultActions.member.1.Type", "forward", "DefaultActions.member.1.TargetGroupArn", targets)

	karpenter := []string{"planner/cluster", cluster, "planner/group", "burst", "karpenter.sh/nodepool", "burst"}
	a.Do("", "ec2:RunInstances", append(tagged("instance", karpenter...), "ImageId", Image, "MinCount", "1", "MaxCount", "1", "SubnetId", subnet, "SecurityGroupId.1", workers)...)
	a.Do("", "ec2:CreateLaunchTemplate", append(tagged("launch-template", karpenter...), "LaunchTemplateName", "karpenter.k8s.aws/1", "LaunchTemplateData.ImageId", Image)...)
	return a.Do("volumeId", "ec2:CreateVolume", append(tagged("volume", "planner/cluster", cluster, "kubernetes.io/created-for/pvc/name", "data"), "AvailabilityZone", Region+"a", "Size", "5")...)[0]
}

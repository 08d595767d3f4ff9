package aws

import (
	"path"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/join"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/aws"
)

// A policy's resources leave the account open, which a role cannot leave in any case, so that an offline plan can show them.

var allow = iampolicy.Allow

const equals = "StringEquals"

func (b *site) arn(service, resource string) string {
	return "arn:" + b.names.Partition() + ":" + service + ":" + b.names.Region + ":*:" + resource
}

func (b *site) ec2(resources ...string) (arns []string) {
	for _, resource := range resources {
		arns = append(arns, b.arn("ec2", resource+"/*"))
	}
	return arns
}

// ifTagged confines a statement to what has the cluster's tag, and ifTagging to requests that give it.
func (b *site) ifTagged(s iampolicy.Statement) iampolicy.Statement {
	return s.If(equals, "aws:ResourceTag/"+awsapi.ClusterTag, b.names.Cluster)
}

func (b *site) ifTagging(s iampolicy.Statement) iampolicy.Statement {
	return s.If(equals, "aws:RequestTag/"+awsapi.ClusterTag, b.names.Cluster)
}

// storePolicy gives a worker no key, and a control plane one record and the snapshots to write.
func (b *builder) storePolicy(role nodeconfig.Role) policy {
	address := b.Options.Store
	if address == nil {
		return engine.Unknown[iampolicy.Policy]()
	}
	bucket := "arn:" + b.names.Partition() + ":s3:::" + address.Bucket
	under := func(keys ...string) (arns []string) {
		for _, key := range keys {
			arns = append(arns, path.Join(bucket, address.Prefix, key))
		}
		return arns
	}
	readable, keyActions := under(store.AssetFolder+"/*", nodeconfig.Folder+"/*"), "Decrypt"
	p := iampolicy.Policy{}
	if role == nodeconfig.ControlPlane {
		readable = append(readable, under(string(pki.Keysets)+"/*", string(pki.PrivateKeys)+"/*", string(join.Admissions)+"/*", rollout.InitialisationKey)...)
		keyActions += " GenerateDataKey"
		p["Initialise"] = allow("s3", "PutObject", under(rollout.InitialisationKey)...)
		p["Snapshots"] = allow("s3", "PutObject DeleteObject", under(store.SnapshotFolder+"/*")...)
		p["TellAbsentFromForbidden"] = allow("s3", "ListBucket", bucket)
	}
	p["ReadStore"] = allow("s3", "GetObject", readable...)
	p["StoreKey"] = allow("kms", keyActions, "*").If(equals, "kms:ViaService", viaService("s3", address.Region)).
		If("StringLike", "kms:EncryptionContext:aws:s3:arn", bucket, bucket+"/*")
	return engine.Known(p)
}

// viaService has the same suffix in every partition.
func viaService(service, region string) string { return service + "." + region + ".amazonaws.com" }

func registryPolicy() iampolicy.Policy {
	return iampolicy.Policy{"PullImages": allow("ecr", "GetAuthorizationToken BatchCheckLayerAvailability BatchGetImage GetDownloadUrlForLayer", "*")}
}

// volumeKeys lets EC2 use a KMS key for the role. The key's own policy still decides.
func (b *site) volumeKeys() iampolicy.Statement {
	return allow("kms", "CreateGrant Decrypt DescribeKey GenerateDataKeyWithoutPlaintext ReEncryptFrom ReEncryptTo", "*").
		If(equals, "kms:ViaService", viaService("ec2", b.names.Region))
}

func (b *builder) etcdPolicy() iampolicy.Policy {
	return iampolicy.Policy{
		"FindMachines": allow("ec2", "DescribeInstances DescribeVolumes", "*"),
		"AttachEtcd":   b.ifTagged(allow("ec2", "AttachVolume", b.ec2("instance", "volume")...)),
		"VolumeKeys":   b.volumeKeys(),
	}
}

func (b *builder) cloudControllerPolicy() iampolicy.Policy {
	const elb = "elasticloadbalancing"
	tagged, tagging := "aws:ResourceTag/"+b.names.KubernetesTag(), "aws:RequestTag/"+b.names.KubernetesTag()
	return iampolicy.Policy{
		"CloudRead": allow("ec2", "DescribeAvailabilityZones DescribeInstances DescribeInstanceTopology DescribeRegions DescribeRouteTables DescribeSecurityGroups DescribeSubnets DescribeVpcs "+
			"DescribeAccountAttributes DescribeInternetGateways GetSecurityGroupsForVpc", "*"),
		"CloudGroupIn":     allow("ec2", "CreateSecurityGroup", b.ec2("vpc")...),
		"CloudGroupCreate": allow("ec2", "CreateSecurityGroup", b.ec2("security-group")...).If(equals, tagging, "owned"),
		"CloudGroupTag":    allow("ec2", "CreateTags", b.ec2("security-group")...).If(equals, "ec2:CreateAction", "CreateSecurityGroup"),
		"CloudGroupChange": allow("ec2", "AuthorizeSecurityGroupIngress RevokeSecurityGroupIngress DeleteSecurityGroup", b.ec2("security-group")...).If("Null", tagged, "false"),
		"BalancerRead":     allow(elb, "Describe*", "*"),
		"BalancerCreate":   allow(elb, "CreateLoadBalancer CreateTargetGroup CreateListener", "*").If(equals, tagging, "owned"),
		"BalancerTag":      allow(elb, "AddTags", "*").If("Null", elb+":CreateAction", "false"),
		"BalancerChange": allow(elb, "AddTags ApplySecurityGroupsToLoadBalancer AttachLoadBalancerToSubnets ConfigureHealthCheck CreateListener CreateLoadBalancerListeners CreateLoadBalancerPolicy "+
			"Delete* Deregister* DetachLoadBalancerFromSubnets Modify* Register* Set*", "*").If(equals, tagged, "owned"),
		"BalancerRole": allow("iam", "CreateServiceLinkedRole", "*").If(equals, "iam:AWSServiceName", elb+".amazonaws.com"),
	}
}

func (b *builder) ebsPolicy() iampolicy.Policy {
	return iampolicy.Policy{
		"DisksRead":    allow("ec2", "DescribeAvailabilityZones DescribeInstances DescribeInstanceTypes DescribeSnapshots DescribeTags DescribeVolumes DescribeVolumesModifications DescribeVolumeStatus", "*"),
		"DisksCreate":  b.ifTagging(allow("ec2", "CreateVolume CreateSnapshot", b.ec2("volume", "snapshot")...)),
		"DisksRestore": allow("ec2", "CreateVolume", b.ec2("snapshot")...),
		"DisksTag":     allow("ec2", "CreateTags", b.ec2("volume", "snapshot")...).If(equals, "ec2:CreateAction", "CreateVolume", "CreateSnapshot"),
		// An etcd volume has its task's name, and is out of reach.
		"DisksUse": b.ifTagged(allow("ec2", "AttachVolume DetachVolume ModifyVolume DeleteVolume CreateSnapshot DeleteSnapshot", b.ec2("instance", "volume", "snapshot")...)).
			If("Null", "aws:ResourceTag/"+awsapi.NameTag, "true"),
		"VolumeKeys": b.volumeKeys(),
	}
}

func (b *builder) autoscalerPolicy() iampolicy.Policy {
	return iampolicy.Policy{
		"ScalingRead":  allow("autoscaling", "DescribeAutoScalingGroups DescribeAutoScalingInstances DescribeLaunchConfigurations DescribeScalingActivities DescribeTags", "*"),
		"ScalingTypes": allow("ec2", "DescribeImages DescribeInstanceTypes DescribeLaunchTemplateVersions GetInstanceTypesFromInstanceRequirements", "*"),
		"Scale":        b.ifTagged(allow("autoscaling", "SetDesiredCapacity TerminateInstanceInAutoScalingGroup", "*")).If(equals, "aws:ResourceTag/"+models.AutoscalerTag+"enabled", "true"),
	}
}

func (b *site) karpenterPolicy(roleOf func(models.NodeGroup) engine.Value[string]) policy {
	var roles []engine.Value[string]
	for _, group := range b.groups {
		if isKarpenter(group) {
			roles = append(roles, roleOf(group))
		}
	}
	const launch = "RunInstances CreateFleet"
	made := b.ec2("fleet", "instance", "volume", "network-interface", "launch-template", "spot-instances-request")
	own := func(s iampolicy.Statement) iampolicy.Statement {
		return b.ifTagged(s).If("Null", "aws:ResourceTag/"+awsapi.NodePoolTag, "false")
	}
	return nodes.Pick(engine.All(roles), func(roles []string) iampolicy.Policy {
		return iampolicy.Policy{
			"KarpenterRead": allow("ec2", "DescribeAvailabilityZones DescribeCapacityReservations DescribeImages DescribeInstances DescribeInstanceStatus DescribeInstanceTypeOfferings DescribeInstanceTypes "+
				"DescribeLaunchTemplates DescribePlacementGroups DescribeSecurityGroups DescribeSpotPriceHistory DescribeSubnets", "*"),
			"KarpenterPrices":   allow("pricing", "GetProducts", "*"),
			"KarpenterProfiles": allow("iam", "GetInstanceProfile ListInstanceProfiles", "*"),
			"KarpenterFrom":     allow("ec2", launch, b.ec2("image", "snapshot", "security-group", "subnet")...),
			"KarpenterTemplate": own(allow("ec2", launch, b.ec2("launch-template")...)),
			"KarpenterLaunch":   b.ifTagging(allow("ec2", launch+" CreateLaunchTemplate", made...)).If("Null", "aws:RequestTag/"+awsapi.NodePoolTag, "false"),
			"KarpenterTagNew":   allow("ec2", "CreateTags", made...).If(equals, "ec2:CreateAction", "RunInstances", "CreateFleet", "CreateLaunchTemplate"),
			"KarpenterChange":   own(allow("ec2", "CreateTags TerminateInstances DeleteLaunchTemplate", b.ec2("instance", "launch-template")...)),
			"KarpenterPassRole": allow("iam", "PassRole", roles...).If(equals, "iam:PassedToService", "ec2."+awsapi.Domain(b.names.Region)),
			"KarpenterSpotRole": allow("iam", "CreateServiceLinkedRole", "*").If(equals, "iam:AWSServiceName", "spot.amazonaws.com"),
			"KarpenterQueue":    allow("sqs", "DeleteMessage GetQueueUrl ReceiveMessage", b.arn("sqs", aws.QueueName(b.names, models.KarpenterAddon))),
			"VolumeKeys":        b.volumeKeys(),
		}
	})
}

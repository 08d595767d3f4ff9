package origin

import "regexp"

// A rule holds a kind's paths in the spec. One that ends in * goes on as the field's own does. $group and $addon are
// the items that the task is named after, and $site is the provider on AWS. Of paths with | between, the first that the spec sets counts.
type rule struct {
	// home is the part of the spec that calls for the task, and stands for each field that is not listed.
	home   string
	fields fields
}

type fields map[string]string

// What is not from the spec has a sentence in place of a path.
const (
	drift    = "not the spec: this has stopped, or been changed outside planner"
	pins     = "the pins, which move with spec.kubernetes.version, spec.assets, the preloaded images and --upgrade"
	rotation = "not the spec: a keyset's rotation"
)

const groupTags = "$group.tags*|$site.tags*"

// byName are other homes, for tasks whose name says what they are for. The first match counts, and may capture a group's name.
var byName = []struct {
	address *regexp.Regexp
	home    string
}{
	{regexp.MustCompile(`^Object/(?:NodePool|EC2NodeClass)\.karpenter[^/]+/(.+)`), "$group"},
	{regexp.MustCompile(`^aws\.(?:Role|InstanceProfile)/nodes-(.+)`), "$group.iam|$group"},
	{regexp.MustCompile(`^aws\.Role/.+/`), "$site.serviceAccounts"},
	{regexp.MustCompile(`^aws\.Role/(?:worker|control-plane|bastion)$`), "$site.iam|$site"},
	{regexp.MustCompile(`^aws\.SecurityGroupRule/nodes-(.+)-tcp-22-from-`), "$group.ssh.from|$group.ssh"},
	{regexp.MustCompile(`^aws\.SecurityGroupRule/nodes-(.+?)-all-(?:from|to)-nodes-`), "$group.efa|$group"},
	{regexp.MustCompile(`^aws\.SecurityGroupRule/.+-tcp-22-from-`), "spec.network.sshAccess"},
	{regexp.MustCompile(`^aws\.SecurityGroupRule/api-public-`), "spec.network.apiAccess"},
	{regexp.MustCompile(`^aws\.SecurityGroupRule/.+-30000-32767-from-`), "spec.network.nodePortAccess"},
}

var rules = map[string]rule{
	"Addon": {"$addon", fields{
		"chart": "$addon.chart", "digest": "$addon.chart", "secretValues": "$addon.secretValues", "values": "$addon.values*",
		"version": "$addon.version",
	}},
	"Cluster": {"spec", fields{
		"communication": "spec.provider.hetzner.communication", "deletionProtection": "spec.deletionProtection", "distribution": "spec.kubernetes.distribution", "encryptSecrets": "spec.kubernetes.encryptSecrets",
		"issuer": "$site.issuer.bucket", "network": "spec.network*", "provider": "spec.provider", "store": "spec.store",
		"wireguardCIDR": "spec.provider.hetzner.wireguardCIDR",
	}},
	"Keyset": {"spec", fields{"stage": rotation}},
	"NodeupConfig": {"$group", fields{
		"assets": pins, "cloudRegistry": "$site.iam.containerRegistry", "components": "spec.kubernetes*", "kubelet": "$group.kubelet*",
		"kubernetes": "spec.kubernetes.version", "labels": "$group.labels*", "mesh": "spec.provider.hetzner.communication", "network": "spec.network*",
		"os": "spec.provider.hetzner.os", "registryMirrors": "spec.registryMirrors*", "role": "$group.role", "rotating": rotation,
		"sha256": drift, "taints": "$group.taints", "trust": rotation,
	}},
	"Nodes":         {home: "$group"},
	"Object":        {home: "an object that planner makes for the provider's settings"},
	"Pins":          {"spec.kubernetes.version", fields{"assets": pins}},
	"Secret":        {home: "spec.provider.hetzner.controllerToken"},
	"SystemAddon":   {home: drift},
	"Uploads":       {"spec.assets", fields{"files": pins}},
	"UserData":      {"$group", fields{"nodeup": pins, "parts": "$group.userData*"}},
	"aws.Admission": {"$group", fields{"labels": "$group.labels*"}},
	"aws.AutoScalingGroup": {"$group", fields{
		"capacityRebalance": "$group.capacityRebalance", "desired": "$group.desired", "instanceTypes": "$group.machineType", "loadBalancers": "$group.loadBalancers",
		"maxInstanceLifetime": "$group.maxInstanceLifetime", "maxSize": "$group.max|$group.count", "minSize": "$group.min|$group.count", "onDemandBase": "$group.spot.onDemandBase",
		"onDemandPercent": "$group.spot.onDemandPercent", "scaleInProtection": "$group.scaleInProtection", "spotMaxPrice": "$group.spot.maxPrice", "spotStrategy": "$group.spot.strategy",
		"subnets": "$group.subnets", "suspendedProcesses": "$group.suspendedProcesses", "tags": groupTags, "targetGroups": "$group.targetGroups",
	}},
	"aws.DNSRecord": {home: "$site.api.dns"},
	"aws.ElasticIP": {"$site", fields{"tags": "$site.tags*"}},
	"aws.EtcdVolume": {"$site.etcdVolume", fields{
		"iops": "$site.etcdVolume.iops", "kmsKey": "$site.etcdVolume.kmsKey", "size": "$site.etcdVolume.size", "tags": "$site.tags*",
		"throughput": "$site.etcdVolume.throughput", "type": "$site.etcdVolume.type", "zone": "$group.zones",
	}},
	"aws.EventRule":       {home: "spec.nodeGroups"},
	"aws.Images":          {home: "spec.nodeGroups"},
	"aws.InstanceProfile": {home: "$site"},
	"aws.InternetGateway": {"$site", fields{"tags": "$site.tags*"}},
	"aws.KeyPair":         {home: "$site"},
	"aws.LaunchTemplate": {"$group", fields{
		"compressed": "$group.compressUserData", "cpuCredits": "$group.cpuCredits", "detailedMonitoring": "$group.detailedMonitoring", "ebsOptimized": "$group.ebsOptimized",
		"efaCards": "$group.efa", "image": "$group.image", "instanceProfile": "$group.instanceProfile", "instanceType": "$group.machineType",
		"kubernetes": "spec.kubernetes.version", "metadata": "$group.metadataHopLimit", "placementGroup": "$group.placementGroup", "publicIP": "$group.publicIP",
		"rootVolume": "$group.rootVolume*", "securityGroups": "$group.securityGroups", "machineTags": groupTags, "tags": groupTags, "tenancy": "$group.tenancy", "volumes": "$group.volumes",
	}},
	"aws.LoadBalancer":      {"$site.api", fields{"tags": "$site.tags*"}},
	"aws.LogGroup":          {"$site.logging", fields{"retentionDays": "$site.logging.retentionDays", "tags": "$site.tags*"}},
	"aws.NATGateway":        {"$site", fields{"tags": "$site.tags*"}},
	"aws.OIDCProvider":      {home: "$site.issuer"},
	"aws.PlacementGroup":    {home: "$group.efa"},
	"aws.Queue":             {home: "spec.nodeGroups"},
	"aws.Role":              {"$site", fields{"tags": "$site.tags*"}},
	"aws.RouteTable":        {"$site", fields{"tags": "$site.tags*"}},
	"aws.SecurityGroup":     {"$site", fields{"tags": "$site.tags*"}},
	"aws.SecurityGroupRule": {home: "spec.network"},
	"aws.Subnet":            {"$site", fields{"tags": "$site.tags*"}},
	"aws.TargetGroup":       {"$site.api", fields{"tags": "$site.tags*"}},
	"aws.VPC":               {"$site", fields{"cidr": "spec.network.cidr", "extraCIDRs": "$site.extraCIDRs", "tags": "$site.tags*"}},
	"eks.AccessEntry":       {home: "$site.access"},
	"eks.Addon":             {home: "$site.addons"},
	"eks.Cluster": {"$site", fields{
		"authentication": "$site.access.mode", "creatorAdmin": "$site.access.creatorAdmin", "endpoint": "$site.api", "endpoint.ranges": "spec.network.apiAccess", "logging": "$site.logging",
		"role": "$site.clusterRole", "scalingTier": "$site.scalingTier", "secretsKey": "$site.secretsKey", "securityGroups": "$site.api.securityGroups",
		"serviceCIDR": "spec.network.serviceCIDR", "subnets": "$site.api.subnets", "tags": "$site.tags*", "upgradePolicy": "$site.upgradePolicy",
		"version": "spec.kubernetes.version", "zonalShift": "$site.zonalShift",
	}},
	"eks.NodeGroup": {"$group", fields{
		"amiType": "$group.family", "desired": "$group.desired", "instanceTypes": "$group.machineType", "labels": "$group.labels*",
		"maxSize": "$group.max|$group.count", "minSize": "$group.min|$group.count", "releaseVersion": "$group.releaseVersion", "repair": "$group.repair",
		"role": "$group.iam", "spot": "$group.spot", "subnets": "$group.subnets", "tags": groupTags, "taints": "$group.taints",
		"rollout": "$group.rollout*", "version": "spec.kubernetes.version",
	}},
	"eks.OIDCProvider": {home: "$site.oidc"},
	"eks.PodIdentity":  {home: "$site.serviceAccounts"},
	"hetzner.Firewall": {home: "spec.network"},
	"hetzner.LoadBalancer": {"spec.provider.hetzner", fields{
		"location": "spec.provider.hetzner.location", "public": "spec.network.apiAccess", "type": "spec.provider.hetzner.loadBalancerType",
	}},
	"hetzner.Network": {"spec.network.cidr", fields{"zone": "spec.provider.hetzner.location"}},
	"hetzner.NodeGroup": {"$group", fields{
		"addresses": "$group.addressBlock", "adminPeer": "spec.provider.hetzner.endpoint", "count": "$group.count", "image": "$group.image",
		"labels": "$group.labels*", "locations": "$group.locations", "machineType": "$group.machineType", "role": "$group.role",
		"sshKeys": "spec.provider.hetzner.sshKeys", "taints": "$group.taints",
	}},
	"hetzner.PlacementGroup": {home: "$group.count"},
	"hetzner.PrimaryIP":      {"$group.count", fields{"location": "$group.locations"}},
	"hetzner.SSHKey":         {home: "spec.provider.hetzner"},
	"local.Image":            {"spec.provider.local", fields{"sha256": pins, "unpacked": drift}},
	"local.LoadBalancer":     {"spec.provider.local", fields{"port": "spec.provider.local.apiPort", "state": drift}},
	"local.Mirror":           {"spec.provider.local", fields{"files": pins}},
	"local.Network":          {"spec.network", fields{"cidr": "spec.network.cidr", "egress": "spec.provider.local.egress", "state": drift}},
	"local.NodeGroup":        {"$group", fields{"count": "$group.count", "image": pins, "labels": "$group.labels*", "role": "$group.role", "taints": "$group.taints"}},
}

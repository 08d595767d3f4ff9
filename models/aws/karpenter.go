package aws

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/contents"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks"
	"github.com/planner/planner/tasks/aws"
)

// A KarpenterGroup is a node group whose machines Karpenter launches, with what it takes from other tasks.
type KarpenterGroup struct {
	models.NodeGroup
	// Path is the group's in the spec.
	Path string
	// AMIFamily is Karpenter's name for how the machines boot.
	AMIFamily string
	// Document is the user data, and DocumentID is empty unless that is in the store.
	Document       engine.Value[string]
	DocumentID     engine.Value[engine.ID[tasks.UserData]]
	Profile        engine.Value[engine.ID[aws.InstanceProfile]]
	SecurityGroups []SecurityGroupID
	Images         engine.Value[[]aws.Image]
	RootDevice     engine.Value[string]
	// Needs are the tasks that its machines cannot boot without.
	Needs []engine.Task
}

// IsKarpenter reports whether Karpenter launches a group's machines.
func IsKarpenter(group models.NodeGroup) bool { return group.Manager == models.Karpenter }

// KarpenterPath returns the first setting that asks for Karpenter, in a spec that has one.
func (b *Base) KarpenterPath() string { return b.FindGroup(IsKarpenter) + ".manager" }

var (
	nodeClassKind = schema.GroupVersionKind{Group: "karpenter.k8s.aws", Version: "v1", Kind: "EC2NodeClass"}
	nodePoolKind  = schema.GroupVersionKind{Group: "karpenter.sh", Version: "v1", Kind: "NodePool"}
)

// AddKarpenter declares Karpenter's queue, and gives the cluster an EC2NodeClass and a NodePool for each group.
func (b *Base) AddKarpenter(groups []KarpenterGroup, cluster *models.Cluster, options *contents.Options) error {
	if len(groups) == 0 {
		return nil
	}
	options.Values[models.KarpenterAddon] = engine.After(options.Values[models.KarpenterAddon], b.addInterruptionQueue())
	options.Late = map[objects.Key]map[string]engine.Value[json.RawMessage]{}
	for _, group := range groups {
		class := newObject(nodeClassKind, group.Name, b.nodeClass(group))
		pool := newObject(nodePoolKind, group.Name, b.nodePool(group.NodeGroup))
		options.Late[objects.KeyOf(class)] = b.lateNodeClass(group)
		for _, o := range []*objects.Object{class, pool} {
			if conflict := options.AddManifest(cluster, o, group.Path); conflict != "" {
				return fmt.Errorf("%s: planner makes this %s for the group %s; rename either", conflict, o.GetKind(), group.Name)
			}
		}
	}
	return nil
}

// addInterruptionQueue returns the rule that tells Karpenter of machines that EC2 is about to take away.
func (b *Base) addInterruptionQueue() engine.Task {
	origin := b.TaggedAt(b.KarpenterPath())
	queue := engine.Add(b.Cloud, models.KarpenterAddon, aws.Queue{Tags: b.Tags()}).From(origin)
	events := aws.EventPattern{
		Sources: []string{"aws.ec2", "aws.health"},
		Types: []string{
			"AWS Health Event",
			"EC2 Instance Rebalance Recommendation",
			"EC2 Instance State-change Notification",
			"EC2 Spot Instance Interruption Warning",
		},
	}
	return engine.Add(b.Cloud, models.KarpenterAddon, aws.EventRule{Queue: queue.ID(), Events: events}).From(origin)
}

func newObject[Spec any](kind schema.GroupVersionKind, name string, spec Spec) *objects.Object {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&struct { // Plain data cannot fail.
		Spec Spec `json:"spec"`
	}{spec})
	o := &objects.Object{Object: fields}
	o.SetGroupVersionKind(kind)
	o.SetName(name)
	return o
}

type nodeClass struct {
	AMIFamily          string `json:"amiFamily"`
	PublicIP           bool   `json:"associatePublicIPAddress"`
	DetailedMonitoring bool   `json:"detailedMonitoring,omitempty"`
	Metadata           struct {
		Tokens   string `json:"httpTokens"`
		HopLimit int32  `json:"httpPutResponseHopLimit"`
	} `json:"metadataOptions"`
	Kubelet map[string]json.RawMessage `json:"kubelet,omitempty"`
}

// sizingFields are the kubelet's settings that Karpenter must know, to tell what fits on a machine.
var sizingFields = []string{"maxPods", "podsPerCore", "systemReserved", "kubeReserved", "evictionHard"}

func (b *Base) nodeClass(group KarpenterGroup) nodeClass {
	class := nodeClass{
		AMIFamily:          group.AMIFamily,
		PublicIP:           b.hasPublicIP(group.NodeGroup),
		DetailedMonitoring: group.DetailedMonitoring,
		Kubelet:            map[string]json.RawMessage{},
	}
	class.Metadata.Tokens = "required"
	class.Metadata.HopLimit = group.MetadataHopLimit
	if b.Cluster.Spec.Network.CNI != models.VPCCNI {
		// Karpenter would otherwise count on as many pods as the machine has addresses.
		class.Kubelet["maxPods"] = json.RawMessage("110")
	}
	for _, name := range sizingFields {
		if value, set := group.Kubelet[name]; set {
			class.Kubelet[name] = value
		}
	}
	return class
}

type byID struct {
	ID string `json:"id"`
}

type blockDevice struct {
	Name string `json:"deviceName"`
	Root bool   `json:"rootVolume,omitempty"`
	EBS  ebs    `json:"ebs"`
}

type ebs struct {
	Size       string `json:"volumeSize"`
	Type       string `json:"volumeType"`
	IOPS       int32  `json:"iops,omitempty"`
	Throughput int32  `json:"throughput,omitempty"`
	Encrypted  bool   `json:"encrypted"`
	KMSKey     string `json:"kmsKeyID,omitempty"`
	Delete     bool   `json:"deleteOnTermination"`
}

func ebsOf(disk models.Disk, keep bool) ebs {
	return ebs{
		Size:       fmt.Sprintf("%dGi", disk.Size),
		Type:       disk.Type,
		IOPS:       disk.IOPS,
		Throughput: disk.Throughput,
		Encrypted:  true,
		KMSKey:     disk.KMSKey,
		Delete:     !keep,
	}
}

func asJSON[T any](value engine.Value[T]) engine.Value[json.RawMessage] {
	return engine.Map(value, func(value T) (json.RawMessage, error) { return json.Marshal(value) })
}

// selectorTerms returns the terms that select resources by their IDs.
func selectorTerms[R any](ids []engine.Value[engine.ID[R]]) engine.Value[json.RawMessage] {
	return asJSON(nodes.Pick(engine.All(ids), func(ids []engine.ID[R]) (terms []byID) {
		for _, id := range SortedSet(ids) {
			terms = append(terms, byID{string(id)})
		}
		return terms
	}))
}

// lateNodeClass returns the fields of an EC2NodeClass that come from other tasks.
func (b *Base) lateNodeClass(group KarpenterGroup) map[string]engine.Value[json.RawMessage] {
	// Karpenter launches machines the moment that it has the profile.
	profile := group.Profile
	for _, need := range group.Needs {
		profile = engine.After(profile, need)
	}
	images := nodes.Pick(group.Images, func(images []aws.Image) (terms []byID) {
		for _, image := range images {
			terms = append(terms, byID{image.ID})
		}
		return terms
	})
	devices := nodes.Pick(group.RootDevice, func(root string) []blockDevice {
		devices := []blockDevice{{Name: root, Root: true, EBS: ebsOf(group.RootVolume, false)}}
		for _, volume := range group.Volumes {
			devices = append(devices, blockDevice{Name: volume.Device, EBS: ebsOf(volume.Disk, volume.Keep)})
		}
		return devices
	})
	tags := nodes.Pick(group.DocumentID, func(id engine.ID[tasks.UserData]) map[string]string {
		return aws.MachineTags(b.Names.Cluster, group.Name, id, b.Tags(group.Tags))
	})
	fields := map[string]engine.Value[json.RawMessage]{
		"userData":                   asJSON(group.Document),
		"instanceProfile":            asJSON(profile),
		"subnetSelectorTerms":        selectorTerms(b.SubnetIDs(group.Subnets)),
		"securityGroupSelectorTerms": selectorTerms(group.SecurityGroups),
		"amiSelectorTerms":           asJSON(images),
		"blockDeviceMappings":        asJSON(devices),
		"tags":                       asJSON(tags),
	}
	if group.Document.IsKnown() && group.Document.Get() == "" { // The API server would not keep an empty field.
		delete(fields, "userData")
	}
	return fields
}

type nodePool struct {
	Replicas *int        `json:"replicas,omitempty"`
	Limits   *poolLimits `json:"limits,omitempty"`
	Template struct {
		Metadata *poolMetadata `json:"metadata,omitempty"`
		Spec     struct {
			Class        classReference                   `json:"nodeClassRef"`
			Requirements []corev1.NodeSelectorRequirement `json:"requirements"`
			Taints       []corev1.Taint                   `json:"taints,omitempty"`
			// StartupTaints go by themselves, so Karpenter launches a machine for pods that do not tolerate them.
			StartupTaints []corev1.Taint `json:"startupTaints,omitempty"`
			ExpireAfter   string         `json:"expireAfter"`
		} `json:"spec"`
	} `json:"template"`
}

type poolLimits struct {
	Nodes string `json:"nodes"`
}

type poolMetadata struct {
	Labels map[string]string `json:"labels"`
}

type classReference struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`
}

func (b *Base) nodePool(group models.NodeGroup) (pool nodePool) {
	if *group.Count > 0 {
		pool.Replicas = group.Count
	}
	if group.Max != nil {
		pool.Limits = &poolLimits{strconv.Itoa(*group.Max)}
	}
	if len(group.Labels) > 0 {
		pool.Template.Metadata = &poolMetadata{group.Labels}
	}
	spec := &pool.Template.Spec
	spec.Class = classReference{Group: nodeClassKind.Group, Kind: nodeClassKind.Kind, Name: group.Name}
	spec.ExpireAfter = "Never"
	if group.MaxInstanceLifetime.Duration > 0 {
		spec.ExpireAfter = group.MaxInstanceLifetime.Round(time.Second).String()
	}
	require := func(key string, values ...string) {
		if len(values) > 0 {
			requirement := corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
			spec.Requirements = append(spec.Requirements, requirement)
		}
	}
	capacity := []string{"on-demand"}
	if group.Spot != nil {
		capacity = append(capacity, "spot") // Karpenter prefers it where it may choose.
	}
	require(corev1.LabelOSStable, "linux")
	require("karpenter.sh/capacity-type", capacity...)
	require(corev1.LabelInstanceTypeStable, group.Types()...)
	spec.Taints = nodes.ParsedTaints(group)
	if b.Cluster.Spec.Network.CNI == nodeconfig.Cilium {
		spec.StartupTaints = []corev1.Taint{{Key: "node.cilium.io/agent-not-ready", Effect: corev1.TaintEffectNoSchedule}}
	}
	return pool
}

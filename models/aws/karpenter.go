package aws

import (
	"encoding/json"
	"fmt"
	"slices"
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

type karpenterGroup struct {
	path string
	models.NodeGroup
	// family is Karpenter's name for how it boots.
	family     string
	userData   engine.Value[string]
	userDataID engine.Value[engine.ID[tasks.UserData]]
	profile    engine.Value[engine.ID[aws.InstanceProfile]]
	firewalls  []groupID
	images     engine.Value[[]aws.Image]
	rootDevice engine.Value[string]
	// needs are what its machines cannot boot without.
	needs []engine.Task
}

var (
	nodeClassKind = schema.GroupVersionKind{Group: "karpenter.k8s.aws", Version: "v1", Kind: "EC2NodeClass"}
	nodePoolKind  = schema.GroupVersionKind{Group: "karpenter.sh", Version: "v1", Kind: "NodePool"}
)

// addKarpenter adds its queue, and gives the cluster two objects for each group.
func (b *site) addKarpenter(groups []karpenterGroup, cluster *models.Cluster, options *contents.Options) error {
	if len(groups) == 0 {
		return nil
	}
	queue := engine.Add(b.cloud, models.KarpenterAddon, aws.Queue{Tags: b.tags()})
	rule := engine.Add(b.cloud, models.KarpenterAddon, aws.EventRule{Queue: queue.ID(), Events: aws.EventPattern{
		Sources: []string{"aws.ec2", "aws.health"},
		Types:   []string{"AWS Health Event", "EC2 Instance Rebalance Recommendation", "EC2 Instance State-change Notification", "EC2 Spot Instance Interruption Warning"},
	}})
	options.Values[models.KarpenterAddon] = engine.After(options.Values[models.KarpenterAddon], rule)
	options.Late, cluster.Manifests = map[objects.Key]map[string]engine.Value[json.RawMessage]{}, slices.Clone(cluster.Manifests)
	for _, group := range groups {
		class, pool := object(nodeClassKind, group.Name, b.nodeClass(group)), object(nodePoolKind, group.Name, b.nodePool(group.NodeGroup))
		options.Late[objects.KeyOf(class)] = b.lateNodeClass(group)
		for _, o := range []*objects.Object{class, pool} {
			if i := slices.IndexFunc(cluster.Manifests, func(m models.Manifest) bool { return objects.KeyOf(m.Object) == objects.KeyOf(o) }); i >= 0 {
				return fmt.Errorf("%s: planner makes this %s for the group %s; rename either", cluster.Manifests[i].Position, o.GetKind(), group.Name)
			}
			cluster.Manifests = append(cluster.Manifests, models.Manifest{Object: o, Position: cluster.Locate(group.path)})
		}
	}
	return nil
}

func object[Spec any](kind schema.GroupVersionKind, name string, spec Spec) *objects.Object {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&struct { // plain data cannot fail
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

// sizingFields are the kubelet's that Karpenter must know, to tell what fits on a machine.
var sizingFields = []string{"maxPods", "podsPerCore", "systemReserved", "kubeReserved", "evictionHard"}

func (b *site) nodeClass(group karpenterGroup) nodeClass {
	class := nodeClass{AMIFamily: group.family, PublicIP: b.hasPublicIP(group.NodeGroup), DetailedMonitoring: group.DetailedMonitoring, Kubelet: map[string]json.RawMessage{}}
	if b.Cluster.Spec.Network.CNI != nodeconfig.VPCCNI { // or Karpenter would count on as many pods as the machine has addresses
		class.Kubelet["maxPods"] = json.RawMessage("110")
	}
	class.Metadata.Tokens, class.Metadata.HopLimit = "required", group.MetadataHopLimit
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
	return ebs{fmt.Sprintf("%dGi", disk.Size), disk.Type, disk.IOPS, disk.Throughput, true, disk.KMSKey, !keep}
}

func asJSON[T any](value engine.Value[T]) engine.Value[json.RawMessage] {
	return engine.Map(value, func(value T) (json.RawMessage, error) { return json.Marshal(value) })
}

func selecting[R any](ids []engine.Value[engine.ID[R]]) engine.Value[json.RawMessage] {
	return asJSON(nodes.Pick(engine.All(ids), func(ids []engine.ID[R]) (terms []byID) {
		for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
			terms = append(terms, byID{string(id)})
		}
		return terms
	}))
}

// lateNodeClass returns the fields that come from other tasks.
func (b *site) lateNodeClass(group karpenterGroup) map[string]engine.Value[json.RawMessage] {
	// Karpenter launches the moment that it has this.
	profile := group.profile
	for _, need := range group.needs {
		profile = engine.After(profile, need)
	}
	fields := map[string]engine.Value[json.RawMessage]{
		"userData": asJSON(group.userData), "instanceProfile": asJSON(profile),
		"subnetSelectorTerms": selecting(b.subnetsOf(group.Subnets)), "securityGroupSelectorTerms": selecting(group.firewalls),
		"amiSelectorTerms": asJSON(nodes.Pick(group.images, func(images []aws.Image) (terms []byID) {
			for _, image := range images {
				terms = append(terms, byID{image.ID})
			}
			return terms
		})),
		"blockDeviceMappings": asJSON(nodes.Pick(group.rootDevice, func(root string) []blockDevice {
			devices := []blockDevice{{root, true, ebsOf(group.RootVolume, false)}}
			for _, volume := range group.Volumes {
				devices = append(devices, blockDevice{volume.Device, false, ebsOf(volume.Disk, volume.Keep)})
			}
			return devices
		})),
		"tags": asJSON(nodes.Pick(group.userDataID, func(id engine.ID[tasks.UserData]) map[string]string {
			return aws.MachineTags(b.names.Cluster, group.Name, id, b.tags(group.Tags))
		})),
	}
	if group.userData.IsKnown() && group.userData.Get() == "" { // the server would not keep it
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
			// StartupTaints are those that Karpenter can count on going.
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

func (b *site) nodePool(group models.NodeGroup) (pool nodePool) {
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
	spec.Class, spec.ExpireAfter = classReference{nodeClassKind.Group, nodeClassKind.Kind, group.Name}, "Never"
	if group.MaxInstanceLifetime.Duration > 0 {
		spec.ExpireAfter = group.MaxInstanceLifetime.Round(time.Second).String()
	}
	require := func(key string, values ...string) {
		if len(values) > 0 {
			spec.Requirements = append(spec.Requirements, corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values})
		}
	}
	capacity := []string{"on-demand"}
	if group.Spot != nil {
		capacity = append(capacity, "spot") // which Karpenter prefers
	}
	require(corev1.LabelOSStable, "linux")
	require("karpenter.sh/capacity-type", capacity...)
	require(corev1.LabelInstanceTypeStable, group.Types()...)
	for _, text := range group.Taints {
		taint, _ := nodeconfig.ParseTaint(text) // loading has checked it
		spec.Taints = append(spec.Taints, taint)
	}
	if b.Cluster.Spec.Network.CNI == nodeconfig.Cilium {
		spec.StartupTaints = []corev1.Taint{{Key: "node.cilium.io/agent-not-ready", Effect: corev1.TaintEffectNoSchedule}}
	}
	return pool
}

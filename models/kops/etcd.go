package kops

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/planner/planner/models/foreign"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planner/planner/internal/node/nodeconfig"
)

// etcd makes one of main and events: it asks for what both did, on the larger of their volumes.
func (t *translator) etcd() {
	out, volume := &t.out.Spec.Kubernetes.Etcd, &t.aws.EtcdVolume
	out.Args = map[string]string{}
	t.From("spec.kubernetes.etcd", "spec.etcdClusters")
	t.From(awsPath+".etcdVolume", "spec.etcdClusters")
	for i, cluster := range t.cluster.Spec.EtcdClusters {
		path := fmt.Sprintf("spec.etcdClusters[%d]", i)
		if cluster.Name != "main" && cluster.Name != "events" {
			t.Unsupported(path, "planner runs one etcd, for main and events")
			continue
		}
		t.add(path+".cpuRequest", &out.Resources.Requests.CPU, cluster.CPURequest)
		t.add(path+".memoryRequest", &out.Resources.Requests.Memory, cluster.MemoryRequest)
		for flag, duration := range map[string]*metav1.Duration{"heartbeat-interval": cluster.Heartbeat, "election-timeout": cluster.Election} {
			if duration != nil {
				out.Args[flag] = strconv.FormatInt(duration.Milliseconds(), 10)
			}
		}
		var hosts []string
		for j, member := range cluster.Members {
			at := fmt.Sprintf("%s.etcdMembers[%d]", path, j)
			t.Always(at+".encryptedVolume", member.Encrypted, "volumes are always encrypted")
			volume.Type, volume.KMSKey = cmp.Or(volume.Type, member.Type), cmp.Or(volume.KMSKey, member.KMSKey)
			foreign.Only(t.Source, at+".volumeType", member.Type, volume.Type, "all etcd volumes are of one type")
			foreign.Only(t.Source, at+".kmsKeyId", member.KMSKey, volume.KMSKey, "all etcd volumes have one key")
			volume.Size, volume.IOPS, volume.Throughput = max(volume.Size, member.Size), max(volume.IOPS, member.IOPS), max(volume.Throughput, member.Throughput)
			hosts = append(hosts, member.InstanceGroup)
		}
		if wanted := t.controlPlanes(); !slices.Equal(slices.Sorted(slices.Values(hosts)), wanted) {
			t.Unsupported(path+".etcdMembers", "each control plane is one member of etcd, and these are not %s", wanted)
		}
	}
}

func (t *translator) controlPlanes() (names []string) {
	for _, group := range t.out.Spec.NodeGroups {
		if group.Role == nodeconfig.ControlPlane {
			names = append(names, group.Name)
		}
	}
	return slices.Sorted(slices.Values(names))
}

func (t *translator) add(path string, total *string, more string) {
	if more == "" {
		return
	}
	sum, err := resource.ParseQuantity(more)
	if err != nil {
		t.Errorf(path, "%q is not an amount, such as 250m or 1Gi", more)
		return
	}
	sum.Add(resource.MustParse(cmp.Or(*total, "0")))
	*total = sum.String()
}

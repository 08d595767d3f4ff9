package models

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"

	"github.com/planner/planner/internal/node/nodeconfig"
)

const (
	// OldestMinor is the first minor version of Kubernetes whose kubeadm reads the v1beta4 config.
	OldestMinor = 31
	// Real clusters have been run with the minor versions from oldestRunMinor to newestRunMinor. The soak boots each.
	oldestRunMinor = 33
	newestRunMinor = 36
)

var (
	versionPattern  = regexp.MustCompile(`^1\.([1-9]\d?)\.(0|[1-9]\d*)(-(alpha|beta|rc)\.\d+)?$`)
	k3sBuildPattern = regexp.MustCompile(`\+k3s[1-9]$`)
)

// SelfManaged describes a provider on whose machines planner sets up the control plane.
// The zero value stands for kubeadm, with one control-plane group and no bastions.
type SelfManaged struct {
	// K3s allows that distribution.
	K3s bool
	// Bastions allows groups with that role.
	Bastions bool
	// Standalone says that the control planes run the pods of a spec that has no other groups.
	Standalone bool
	// DottedGroups allows dots in a group's name, where no machine's host name is made from it.
	DottedGroups bool
	// SeveralControlPlaneGroups allows more than one. It is then their total count that must be odd.
	SeveralControlPlaneGroups bool
	// Ranges are the provider's own, which must be apart from the network's.
	Ranges []AddressRange
	// MirrorsUnreachable, if it is not empty, is the message that refuses each registry mirror.
	MirrorsUnreachable string
	// Kubelet is what each group's kubelet settings are laid over.
	Kubelet KubeletBase
	// SnapshotsReachStore says that the control planes write their scheduled snapshots to the store.
	SnapshotsReachStore bool
	// OwnCNI, if set, is the provider's pod network in place of the bridge.
	OwnCNI nodeconfig.CNI
}

// CheckSelfManaged checks the network, Kubernetes and its components, the mirrors and the node groups.
func (v Validator) CheckSelfManaged(provider SelfManaged) {
	v.CheckNetwork(cmp.Or(provider.OwnCNI, nodeconfig.Bridge), provider.Ranges...)
	v.CheckKubernetes(provider)
	v.warnOfAnUntriedMinor()
	v.components(v.Cluster.Spec.Kubernetes.Components)
	v.systemAddons()
	v.snapshots(provider)
	v.registryMirrors(provider.MirrorsUnreachable)
	for i, mirror := range v.Cluster.Spec.Assets.Mirrors {
		v.url(fmt.Sprintf("spec.assets.mirrors[%d]", i), mirror, "https", "http")
	}
	v.groups(provider)
}

// CheckKubernetes checks the distribution, and that the version has all three numbers.
func (v Validator) CheckKubernetes(provider SelfManaged) {
	kubernetes := v.Cluster.Spec.Kubernetes
	OneOf(v, "spec.kubernetes.distribution", kubernetes.Distribution, kubeadm, k3s)
	version := kubernetes.Version
	if kubernetes.IsK3s() {
		v.k3s(provider.K3s)
		version = k3sBuildPattern.ReplaceAllString(version, "")
	}
	v.version(version)
}

func (v Validator) version(version string) {
	const path = "spec.kubernetes.version"
	if version == "" {
		v.Errorf(path, "a version is required, such as 1.34.3")
		return
	}
	match := versionPattern.FindStringSubmatch(version)
	if match == nil {
		v.Errorf(path, "%q is not a full version; give all three numbers, such as 1.34.3", version)
		return
	}
	minor, _ := strconv.Atoi(match[1]) // The pattern matched digits.
	if minor < OldestMinor {
		v.Errorf(path, "%s is too old; use 1.%d or later", version, OldestMinor)
	}
}

// warnOfAnUntriedMinor leaves a version that is no good to the check that refuses it.
func (v Validator) warnOfAnUntriedMinor() {
	minor := v.Cluster.Spec.Kubernetes.minorNumber()
	if minor < OldestMinor || (minor >= oldestRunMinor && minor <= newestRunMinor) {
		return
	}
	v.Warnf("spec.kubernetes.version", "planner has been run with Kubernetes 1.%d to 1.%d, and never with 1.%d",
		oldestRunMinor, newestRunMinor, minor)
}

func (v Validator) k3s(supported bool) {
	spec := v.Cluster.Spec
	switch {
	case !supported:
		v.Errorf("spec.kubernetes.distribution", k3sUnsupported)
	case spec.Network.CNI == nodeconfig.Bridge:
		v.Errorf("spec.network.cni", "k3s has Flannel in place of the bridge network; leave this out")
	}
	components := map[string]nodeconfig.Component{
		"apiServer":         spec.Kubernetes.APIServer.Component,
		"controllerManager": spec.Kubernetes.ControllerManager,
		"scheduler":         spec.Kubernetes.Scheduler,
		"etcd":              spec.Kubernetes.Etcd,
	}
	for field, component := range components {
		if component.Resources != (nodeconfig.Resources{}) {
			v.Refuse("spec.kubernetes."+field, "k3s runs its control plane in no pod", "resources")
		}
	}
}

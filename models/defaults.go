package models

import (
	"cmp"
	"net/netip"
	"strings"

	"github.com/planner/planner/internal/nodeconfig"
	"github.com/planner/planner/internal/userdata"
)

const kubeadm = "kubeadm"

// A default can never change: a cluster that relies on it would plan a change that nobody made.
func (s *Spec) setDefaults() {
	if local := s.Provider.Local; local != nil {
		local.Egress = cmp.Or(local.Egress, new(true))
	}
	s.Network.CIDR = cmp.Or(s.Network.CIDR, netip.MustParsePrefix("10.77.0.0/24"))
	s.Network.PodCIDR = cmp.Or(s.Network.PodCIDR, netip.MustParsePrefix("10.244.0.0/16"))
	s.Network.ServiceCIDR = cmp.Or(s.Network.ServiceCIDR, netip.MustParsePrefix("10.96.0.0/16"))
	s.Network.CNI = cmp.Or(s.Network.CNI, nodeconfig.Bridge)
	s.Kubernetes.Version = strings.TrimPrefix(s.Kubernetes.Version, "v")
	s.Kubernetes.Distribution = cmp.Or(s.Kubernetes.Distribution, kubeadm)
	for i := range s.NodeGroups {
		group := &s.NodeGroups[i]
		group.Role = cmp.Or(group.Role, nodeconfig.Worker)
		group.Count = cmp.Or(group.Count, new(1))
		for j := range group.UserData {
			group.UserData[j].Type = cmp.Or(group.UserData[j].Type, userdata.Shell)
		}
	}
}

package models

import (
	"cmp"
	"net/netip"
	"strings"
	"time"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/userdata"
)

const kubeadm, k3s = "kubeadm", "k3s"

// A default can never change: a cluster that relies on it would plan a change that nobody made.
func (s *Spec) setDefaults() {
	switch {
	case s.Provider.AWS != nil:
		s.setAWSDefaults()
	case s.Provider.EKS != nil:
		s.setEKSDefaults()
	case s.Provider.Hetzner != nil:
		s.setHetznerDefaults()
	}
	if local := s.Provider.Local; local != nil {
		local.Egress = cmp.Or(local.Egress, new(true))
	}
	if existing := s.Provider.Existing; existing != nil {
		existing.Namespace = cmp.Or(existing.Namespace, "kube-system")
	}
	if flux := s.Flux; flux != nil {
		flux.Install, flux.Namespace = cmp.Or(flux.Install, new(true)), cmp.Or(flux.Namespace, "flux-system")
		flux.Interval.Duration = cmp.Or(flux.Interval.Duration, 10*time.Minute)
	}
	s.Objects.Timeout.Duration = cmp.Or(s.Objects.Timeout.Duration, 5*time.Minute)
	if s.Provider.EKS == nil {
		s.Network.CIDR = cmp.Or(s.Network.CIDR, netip.MustParsePrefix("10.77.0.0/24"))
		s.Network.PodCIDR = cmp.Or(s.Network.PodCIDR, netip.MustParsePrefix("10.244.0.0/16"))
		s.Network.ServiceCIDR = cmp.Or(s.Network.ServiceCIDR, netip.MustParsePrefix("10.96.0.0/16"))
	}
	s.Network.CNI = cmp.Or(s.Network.CNI, nodeconfig.Bridge)
	s.Kubernetes.Version = strings.TrimPrefix(s.Kubernetes.Version, "v")
	s.Kubernetes.Distribution = cmp.Or(s.Kubernetes.Distribution, kubeadm)
	if audit := s.Kubernetes.APIServer.Audit; audit != nil && len(audit.Rules) == 0 {
		audit.Rules = []auditv1.PolicyRule{{Level: auditv1.LevelMetadata}}
	}
	for i := range s.NodeGroups {
		group := &s.NodeGroups[i]
		group.Role = cmp.Or(group.Role, nodeconfig.Worker)
		group.Count = cmp.Or(group.Count, new(1))
		for j := range group.UserData {
			part := &group.UserData[j]
			part.Type, part.Content = cmp.Or(part.Type, userdata.Shell), asScript(part.Content)
		}
		group.OverrideBootstrap = asScript(group.OverrideBootstrap)
	}
}

// asScript undoes what an editor on Windows adds, with which a shell could not run it.
func asScript(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
}

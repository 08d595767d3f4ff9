package models

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/eks/eksboot"
)

// The ways in which EKS can let IAM in.
const (
	apiAndConfigMap = "API_AND_CONFIG_MAP"
	standardEntry   = "STANDARD"
)

// setEKSDefaults leaves to EKS the range of Services, and to a VPC that exists its own.
func (s *Spec) setEKSDefaults() {
	e := s.Provider.EKS
	if s.Network.CNI = cmp.Or(s.Network.CNI, nodeconfig.VPCCNI); s.Network.CNI != nodeconfig.VPCCNI {
		s.Network.PodCIDR = cmp.Or(s.Network.PodCIDR, netip.MustParsePrefix("10.244.0.0/16"))
	}
	if e.HasOwnVPC() {
		s.Network.CIDR = cmp.Or(s.Network.CIDR, netip.MustParsePrefix("192.168.0.0/16"))
	}
	e.setDefaults(s.Network.CIDR)
	e.API.Public, e.API.Private = cmp.Or(e.API.Public, new(len(s.Network.APIAccess) > 0)), cmp.Or(e.API.Private, new(true))
	if len(e.API.Subnets) == 0 {
		e.API.Subnets = e.subnetsFor(&NodeGroup{})
	}
	if len(e.API.Subnets) == 1 { // EKS needs two zones
		e.API.Subnets = slices.Compact(append(e.API.Subnets, e.subnetsFor(&NodeGroup{Role: nodeconfig.Bastion})...))
	}
	e.UpgradePolicy, e.ScalingTier = cmp.Or(e.UpgradePolicy, "extended"), cmp.Or(e.ScalingTier, "standard")
	e.Access.Mode, e.Access.CreatorAdmin = cmp.Or(e.Access.Mode, apiAndConfigMap), cmp.Or(e.Access.CreatorAdmin, new(true))
	for i := range e.Access.Entries {
		e.Access.Entries[i].Type = cmp.Or(e.Access.Entries[i].Type, standardEntry)
	}
	for i := range e.ServiceAccounts {
		account := &e.ServiceAccounts[i]
		account.Namespace, account.Create = cmp.Or(account.Namespace, "default"), cmp.Or(account.Create, new(!account.PodIdentity))
		e.OIDC = e.OIDC || !account.PodIdentity
	}
	for i := range s.NodeGroups {
		s.NodeGroups[i].setEKSDefaults(e)
	}
	s.completeEKSAddons()
}

func (g *NodeGroup) setEKSDefaults(e *EKS) {
	// Two hops, so that a pod with no role of its own gets its node's.
	g.setCloudDefaults(&e.AWSSettings, Managed, 80, 2)
	g.Family, g.IAM.DefaultPolicies = cmp.Or(g.Family, eksboot.AL2023), cmp.Or(g.IAM.DefaultPolicies, new(true))
	for i := range g.UserData {
		g.UserData[i].Type = cmp.Or(g.UserData[i].Type, g.Family.PartTypes()[0])
	}
}

func (s *Spec) completeEKSAddons() {
	e := s.Provider.EKS
	usesPodIdentity := slices.ContainsFunc(s.NodeGroups, func(g NodeGroup) bool { return g.Manager == Karpenter }) ||
		slices.ContainsFunc(e.ServiceAccounts, func(a EKSServiceAccount) bool { return a.PodIdentity })
	for _, addon := range e.Addons {
		e.OIDC, usesPodIdentity = e.OIDC || addon.Grants(), usesPodIdentity || len(addon.PodIdentities) > 0
	}
	add := func(wanted bool, name string) {
		if wanted && !slices.ContainsFunc(e.Addons, func(a EKSAddon) bool { return a.Name == name }) {
			e.Addons = append(e.Addons, EKSAddon{Name: name})
		}
	}
	e.DefaultAddons = cmp.Or(e.DefaultAddons, new(true))
	add(*e.DefaultAddons && s.Network.CNI == nodeconfig.VPCCNI, VPCAddon)
	add(*e.DefaultAddons, ProxyAddon)
	add(*e.DefaultAddons, "coredns")
	add(usesPodIdentity, PodIdentityAddon)
	for i := range e.Addons {
		e.Addons[i].Conflicts = cmp.Or(e.Addons[i].Conflicts, "overwrite")
	}
}

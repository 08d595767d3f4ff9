//go:build linux

package awsrig

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
)

type eksAddon struct {
	types.Addon
	job
	// edited says that someone has changed one of its objects in the cluster.
	edited bool
}

var offeredAddons = []string{
	"vpc-cni", "kube-proxy", "coredns", "eks-pod-identity-agent", "aws-ebs-csi-driver", "aws-fsx-csi-driver", "metrics-server",
}

// addonAccounts returns the service accounts of an add-on that take a role.
func addonAccounts(name string) []types.AddonPodIdentityConfiguration {
	accounts := map[string]string{
		"vpc-cni": "aws-node", "aws-ebs-csi-driver": "ebs-csi-controller-sa", "aws-fsx-csi-driver": "fsx-csi-controller-sa",
	}
	if accounts[name] == "" {
		return nil
	}
	return []types.AddonPodIdentityConfiguration{{ServiceAccount: new(accounts[name])}}
}

// EditAddon changes one of an add-on's objects by hand. It returns a function that reports whether the edit is still there.
func (a *Account) EditAddon(cluster, name string) (remains func() bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	addon := a.clusters[cluster].addons[name]
	addon.edited = true
	return func() bool {
		a.mutex.Lock()
		defer a.mutex.Unlock()
		return addon.edited
	}
}

// withHealth returns an add-on as the account's faults have it.
func (a *Account) withHealth(addon types.Addon) types.Addon {
	switch name := *addon.AddonName; {
	case addon.Status != types.AddonStatusActive:
		return addon
	case name == a.faults.DegradedAddon:
		addon.Status = types.AddonStatusDegraded
	case name == a.faults.StuckAddon:
		addon.Status = types.AddonStatusCreating
	default:
		return addon
	}
	addon.Health = &types.AddonHealth{Issues: []types.AddonIssue{{
		Code:    types.AddonIssueCodeInsufficientNumberOfReplicas,
		Message: new("The add-on is unhealthy because it doesn't have the desired number of replicas."),
	}}}
	return addon
}

// addonVersions gives each add-on three versions for a minor release of Kubernetes, of which the second is the default.
// It adds a fourth, which the release before has too.
func addonVersions(name, kubernetes string) []types.AddonInfo {
	if !slices.Contains(offeredAddons, name) {
		return nil
	}
	minor := minorOf(&kubernetes)
	versions := []string{
		fmt.Sprintf("v1.%d.0-eksbuild.9", minor),
		fmt.Sprintf("v1.%d.0-eksbuild.2", minor),
		fmt.Sprintf("v1.%d.0-eksbuild.10", minor),
		fmt.Sprintf("v1.%d.0-eksbuild.10", minor-1),
	}
	info := types.AddonInfo{AddonName: &name, DefaultNamespace: new("kube-system")}
	for i, version := range versions {
		info.AddonVersions = append(info.AddonVersions, types.AddonVersionInfo{
			AddonVersion:    &version,
			Compatibilities: []types.Compatibility{{ClusterVersion: &kubernetes, DefaultVersion: i == 1}},
		})
	}
	return []types.AddonInfo{info}
}

func (k *eksCluster) checkAddon(name string, version *string) {
	isWanted := func(v types.AddonVersionInfo) bool { return *v.AddonVersion == aws.ToString(version) }
	hasWanted := func(info types.AddonInfo) bool { return slices.ContainsFunc(info.AddonVersions, isWanted) }
	invalidIf(!slices.ContainsFunc(addonVersions(name, *k.Version), hasWanted), "Addon version specified is not supported")
}

func (a *Account) setAddonIdentities(k *eksCluster, addon *eksAddon, wanted []types.AddonPodIdentityAssociations) {
	maps.DeleteFunc(k.identities, func(_ string, p *types.PodIdentityAssociation) bool {
		return aws.ToString(p.OwnerArn) == *addon.AddonArn
	})
	addon.PodIdentityAssociations = nil
	for _, identity := range wanted {
		made := a.addPodIdentity(k, eks.CreatePodIdentityAssociationInput{
			Namespace:      new("kube-system"),
			ServiceAccount: identity.ServiceAccount,
			RoleArn:        identity.RoleArn,
		})
		made.OwnerArn = addon.AddonArn
		addon.PodIdentityAssociations = append(addon.PodIdentityAssociations, *made.AssociationArn)
	}
}

func (a *Account) serveAddons(c call, k *eksCluster) reply {
	switch c.action {
	case "ListAddons":
		return page(a, c, "addons", slices.Sorted(maps.Keys(k.addons)))
	case "CreateAddon":
		in := input[eks.CreateAddonInput](c)
		inUseIf(k.addons[*in.AddonName] != nil || k.Status == types.ClusterStatusCreating,
			"Addon already exists, or the cluster is not ready.")
		invalidIf(in.ResolveConflicts == types.ResolveConflictsPreserve, "Conflict resolution PRESERVE is not supported on create")
		k.checkAddon(*in.AddonName, in.AddonVersion)
		addon := &eksAddon{Addon: types.Addon{
			AddonName:             in.AddonName,
			AddonArn:              a.eksARN("addon", *k.Name, *in.AddonName),
			AddonVersion:          in.AddonVersion,
			ConfigurationValues:   in.ConfigurationValues,
			ServiceAccountRoleArn: in.ServiceAccountRoleArn,
			Status:                types.AddonStatusCreating,
			Tags:                  ownCopy(in.Tags),
		}}
		a.setAddonIdentities(k, addon, in.PodIdentityAssociations)
		k.addons[*in.AddonName] = addon
		addon.start(func() { addon.Status = types.AddonStatusActive })
		return answerWith("addon", addon.Addon)
	}
	addon := found(k.addons, c.names[1])
	switch c.action {
	case "DescribeAddon":
		addon.look()
	case "UpdateAddon":
		in := input[eks.UpdateAddonInput](c)
		k.checkAddon(*addon.AddonName, in.AddonVersion)
		answer := k.update(&addon.job, types.UpdateTypeAddonUpdate, func() string {
			addon.edited = addon.edited && in.ResolveConflicts != types.ResolveConflictsOverwrite
			if addon.edited && in.ResolveConflicts != types.ResolveConflictsPreserve {
				addon.Status = types.AddonStatusUpdateFailed
				return conflictFailure
			}
			addon.Status, addon.AddonVersion = types.AddonStatusActive, in.AddonVersion
			addon.ConfigurationValues = cmp.Or(in.ConfigurationValues, addon.ConfigurationValues)
			addon.ServiceAccountRoleArn = cmp.Or(in.ServiceAccountRoleArn, addon.ServiceAccountRoleArn)
			if in.PodIdentityAssociations != nil {
				a.setAddonIdentities(k, addon, in.PodIdentityAssociations)
			}
			return ""
		})
		addon.Status = types.AddonStatusUpdating
		return answer
	case "DeleteAddon":
		addon.look()
		addon.start(func() {
			a.setAddonIdentities(k, addon, nil)
			delete(k.addons, *addon.AddonName)
		})
		addon.Status = types.AddonStatusDeleting
	}
	return answerWith("addon", a.withHealth(found(k.addons, c.names[1]).Addon))
}

func (a *Account) addPodIdentity(k *eksCluster, in eks.CreatePodIdentityAssociationInput) *types.PodIdentityAssociation {
	for _, other := range k.identities {
		same := *other.Namespace == *in.Namespace && *other.ServiceAccount == *in.ServiceAccount
		inUseIf(same, "Association already exists: %s", *other.AssociationId)
	}
	a.requireRole(in.RoleArn, "pods.eks.amazonaws.com")
	id := "a-" + rand.Text()
	k.identities[id] = &types.PodIdentityAssociation{
		AssociationId:      &id,
		AssociationArn:     a.eksARN("podidentityassociation", *k.Name, id),
		Namespace:          in.Namespace,
		ServiceAccount:     in.ServiceAccount,
		RoleArn:            in.RoleArn,
		TargetRoleArn:      in.TargetRoleArn,
		DisableSessionTags: in.DisableSessionTags,
		Policy:             in.Policy,
		ModifiedAt:         new(time.Now()),
		Tags:               ownCopy(in.Tags),
	}
	return k.identities[id]
}

func (a *Account) servePodIdentities(c call, k *eksCluster) reply {
	switch c.action {
	case "ListPodIdentityAssociations":
		var summaries []types.PodIdentityAssociationSummary
		for _, id := range slices.Sorted(maps.Keys(k.identities)) {
			summaries = append(summaries, types.PodIdentityAssociationSummary{AssociationId: &id, OwnerArn: k.identities[id].OwnerArn})
		}
		return page(a, c, "associations", summaries)
	case "CreatePodIdentityAssociation":
		return answerWith("association", a.addPodIdentity(k, input[eks.CreatePodIdentityAssociationInput](c)))
	}
	identity := found(k.identities, c.names[1])
	switch c.action {
	case "UpdatePodIdentityAssociation":
		in := input[eks.UpdatePodIdentityAssociationInput](c)
		a.requireRole(cmp.Or(in.RoleArn, identity.RoleArn), "pods.eks.amazonaws.com")
		identity.RoleArn = cmp.Or(in.RoleArn, identity.RoleArn)
		identity.Policy = cmp.Or(in.Policy, identity.Policy)
		identity.ModifiedAt = new(time.Now())
		identity.TargetRoleArn = cmp.Or(in.TargetRoleArn, identity.TargetRoleArn)
		identity.DisableSessionTags = cmp.Or(in.DisableSessionTags, identity.DisableSessionTags)
	case "DeletePodIdentityAssociation":
		delete(k.identities, c.names[1])
	}
	return answerWith("association", identity)
}

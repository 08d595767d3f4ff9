package kops

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/planner/planner/internal/providers/aws/iampolicy"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/foreign"
)

const (
	discoveryPath = "spec.serviceAccountIssuerDiscovery"
	accountsPath  = "spec.iam.serviceAccountExternalPermissions"
)

func (t *translator) permissions() {
	spec := t.cluster.Spec
	t.aws.PermissionsBoundary = spec.IAM.PermissionsBoundary
	t.aws.IAM.ContainerRegistry = spec.IAM.AllowContainerRegistry
	t.From(awsPath+".permissionsBoundary", "spec.iam.permissionsBoundary")
	t.From(awsPath+".iam", "spec.iam")
	foreign.Only(t.Source, "spec.iam.legacy", spec.IAM.Legacy, false, "roles get the least that they need")
	withExternal := slices.Collect(maps.Keys(spec.ExternalPolicies))
	withAdditional := slices.Collect(maps.Keys(spec.AdditionalPolicies))
	for _, role := range sortedSet(withExternal, withAdditional) {
		t.rolePolicies(role)
	}
	t.serviceAccounts()
}

// rolePolicies adds the external and the additional policies of one of kops's roles.
func (t *translator) rolePolicies(role string) {
	external := "spec.externalPolicies." + role
	additional := "spec.additionalPolicies." + role
	origin := external
	if !t.Has(external) {
		origin = additional
	}
	field, out := t.permissionsOf(role)
	if out == nil {
		t.Unsupported(origin, "planner has the roles master, node and bastion")
		return
	}
	out.Policies = append(out.Policies, t.cluster.Spec.ExternalPolicies[role]...)
	out.Statements = append(out.Statements, t.statements(additional, t.cluster.Spec.AdditionalPolicies[role])...)
	path := awsPath + ".iam." + field
	t.From(path, origin)
	t.From(path+".policies", external)
	t.From(path+".statements", additional)
}

// permissionsOf returns the spec's field for one of kops's roles. The pointer is nil for a role that planner lacks.
func (t *translator) permissionsOf(role string) (field string, _ *models.Permissions) {
	switch role {
	case "master", "control-plane":
		return "controlPlane", &t.aws.IAM.ControlPlane
	case "node":
		return "worker", &t.aws.IAM.Worker
	case "bastion":
		return "bastion", &t.aws.IAM.Bastion
	}
	return "", nil
}

func (t *translator) statements(path, text string) (statements []iampolicy.Statement) {
	decoder := json.NewDecoder(strings.NewReader(cmp.Or(strings.TrimSpace(text), "[]")))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&statements); err != nil {
		t.Errorf(path, "expected a JSON list of IAM statements: %s", strings.TrimPrefix(err.Error(), "json: "))
		return nil
	}
	return statements
}

func (t *translator) serviceAccounts() {
	iam := t.cluster.Spec.IAM
	discovery := t.cluster.Spec.IssuerDiscovery
	if discovery == nil || !discovery.EnableAWSOIDCProvider {
		if discovery != nil {
			t.Unsupported(discoveryPath, "planner publishes an issuer only with enableAWSOIDCProvider")
		}
		if len(iam.ServiceAccounts) > 0 || ptr.Deref(iam.UseServiceAccounts, false) {
			t.Errorf("spec.iam", "roles for service accounts need %s.enableAWSOIDCProvider", discoveryPath)
		}
		return
	}
	t.Always("spec.iam.useServiceAccountExternalPermissions", iam.UseServiceAccounts,
		"with an issuer, planner's add-ons always get roles of their own")
	t.issuer(*discovery)
	t.From(awsPath+".serviceAccounts", accountsPath)
	for i, account := range iam.ServiceAccounts {
		t.serviceAccount(i, account)
	}
}

// issuer publishes the new cluster's keys beside the old cluster's folder, and never in it.
func (t *translator) issuer(discovery issuerDiscovery) {
	bucket := strings.TrimSuffix(discovery.DiscoveryStore, "/")
	bucket = strings.TrimSuffix(bucket, "/"+t.cluster.Metadata.Name)
	if rest, inMemory := strings.CutPrefix(bucket, "memfs://"); inMemory {
		bucket = "s3://" + rest
		t.Warn(discoveryPath+".discoveryStore", "memfs exists only inside kops, so this is taken as %s", bucket)
	}
	t.aws.Issuer = &models.Issuer{Bucket: bucket, Audiences: discovery.AdditionalAudiences}
	t.From(awsPath+".issuer", discoveryPath+".discoveryStore")
	t.From(awsPath+".issuer.audiences", discoveryPath+".additionalAudiences")
}

func (t *translator) serviceAccount(index int, in serviceAccount) {
	origin := fmt.Sprintf("%s[%d]", accountsPath, index)
	if in.Namespace == "" {
		t.Errorf(origin, "the service account's namespace is required")
	}
	t.aws.ServiceAccounts = append(t.aws.ServiceAccounts, models.ServiceAccountRole{
		Namespace: in.Namespace,
		Name:      in.Name,
		Permissions: models.Permissions{
			Policies:   in.AWS.PolicyARNs,
			Statements: t.statements(origin+".aws.inlinePolicy", in.AWS.InlinePolicy),
		},
	})
	path := fmt.Sprintf("%s.serviceAccounts[%d]", awsPath, index)
	t.From(path+".policies", origin+".aws.policyARNs")
	t.From(path+".statements", origin+".aws.inlinePolicy")
}

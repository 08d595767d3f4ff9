package kops

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planner/planner/models/foreign"

	"github.com/planner/planner/internal/providers/aws/iampolicy"
	"github.com/planner/planner/models"
)

func (t *translator) permissions() {
	spec, out := t.cluster.Spec, &t.aws.IAM
	t.From(awsPath+".permissionsBoundary", "spec.iam.permissionsBoundary")
	t.aws.PermissionsBoundary, out.ContainerRegistry = spec.IAM.PermissionsBoundary, spec.IAM.AllowContainerRegistry
	t.From(awsPath+".iam", "spec.iam")
	foreign.Only(t.Source, "spec.iam.legacy", spec.IAM.Legacy, false, "roles get the least that they need")
	roles := map[string]struct {
		field string
		into  *models.Permissions
	}{
		"master": {"controlPlane", &out.ControlPlane}, "control-plane": {"controlPlane", &out.ControlPlane}, "node": {"worker", &out.Worker}, "bastion": {"bastion", &out.Bastion},
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(spec.ExternalPolicies)), maps.Keys(spec.AdditionalPolicies))))) {
		external, additional := "spec.externalPolicies."+name, "spec.additionalPolicies."+name
		either := external
		if !t.Has(external) {
			either = additional
		}
		role, known := roles[name]
		if !known {
			t.Unsupported(either, "planner has the roles master, node and bastion")
			continue
		}
		role.into.Policies = append(role.into.Policies, spec.ExternalPolicies[name]...)
		role.into.Statements = append(role.into.Statements, t.statements(additional, spec.AdditionalPolicies[name])...)
		t.From(awsPath+".iam."+role.field, either)
		t.From(awsPath+".iam."+role.field+".policies", external)
		t.From(awsPath+".iam."+role.field+".statements", additional)
	}
	t.serviceAccounts()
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
	const path, rolesPath = "spec.serviceAccountIssuerDiscovery", "spec.iam.serviceAccountExternalPermissions"
	iam, discovery := t.cluster.Spec.IAM, t.cluster.Spec.IssuerDiscovery
	if discovery == nil || !discovery.EnableAWSOIDCProvider {
		if discovery != nil {
			t.Unsupported(path, "planner publishes an issuer only with enableAWSOIDCProvider")
		}
		if len(iam.ServiceAccounts) > 0 || (iam.UseServiceAccounts != nil && *iam.UseServiceAccounts) {
			t.Errorf("spec.iam", "roles for service accounts need %s.enableAWSOIDCProvider", path)
		}
		return
	}
	t.Always("spec.iam.useServiceAccountExternalPermissions", iam.UseServiceAccounts, "with an issuer, planner's add-ons always get roles of their own")
	// Beside the old cluster's folder, and never in it.
	bucket := strings.TrimSuffix(strings.TrimSuffix(discovery.DiscoveryStore, "/"), "/"+t.cluster.Metadata.Name)
	if rest, inMemory := strings.CutPrefix(bucket, "memfs://"); inMemory {
		bucket = "s3://" + rest
		t.Warn(path+".discoveryStore", "memfs exists only inside kops, so this is taken as %s", bucket)
	}
	t.aws.Issuer = &models.Issuer{Bucket: bucket, Audiences: discovery.AdditionalAudiences}
	for i, role := range iam.ServiceAccounts {
		at, into := fmt.Sprintf("%s[%d].aws", rolesPath, i), fmt.Sprintf("%s.serviceAccounts[%d]", awsPath, i)
		if role.Namespace == "" {
			t.Errorf(fmt.Sprintf("%s[%d]", rolesPath, i), "the service account's namespace is required")
		}
		t.aws.ServiceAccounts = append(t.aws.ServiceAccounts, models.ServiceAccountRole{
			Namespace: role.Namespace, Name: role.Name, Permissions: models.Permissions{Policies: role.AWS.PolicyARNs, Statements: t.statements(at+".inlinePolicy", role.AWS.InlinePolicy)},
		})
		t.From(into+".policies", at+".policyARNs")
		t.From(into+".statements", at+".inlinePolicy")
	}
	t.From(awsPath+".issuer", path+".discoveryStore")
	t.From(awsPath+".issuer.audiences", path+".additionalAudiences")
	t.From(awsPath+".serviceAccounts", rolesPath)
}

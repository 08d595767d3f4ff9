package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/providers/aws/iampolicy"
	"github.com/planner/planner/internal/providers/aws/issuer"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/aws"
)

// An identity is an instance profile and its role.
type identity struct {
	profile engine.Value[engine.ID[aws.InstanceProfile]]
	role    engine.Value[engine.ID[aws.Role]]
	roleARN engine.Value[string]
}

type identities struct {
	// byProfile holds those that exist by their names in the spec, and planner's own by "/" and their role.
	byProfile map[string]identity
	// issuer is empty, and provider not set, without service-account roles.
	issuer   string
	provider engine.Ref[aws.OIDCProvider, struct{}]
	// controllerRoles are ARNs, by add-on, and are empty where controllers share the control plane's role.
	controllerRoles map[string]engine.Value[string]
}

func profileKey(group models.NodeGroup) string {
	return cmp.Or(group.InstanceProfile, "/"+string(group.Role))
}

func (b *builder) identityOf(group models.NodeGroup) identity { return b.byProfile[profileKey(group)] }

func (b *builder) addIdentities() error {
	b.byProfile, b.controllerRoles = map[string]identity{}, map[string]engine.Value[string]{}
	// Control planes come last, since Karpenter there may pass on the workers' roles.
	for _, role := range []nodeconfig.Role{nodeconfig.Bastion, nodeconfig.Worker, nodeconfig.ControlPlane} {
		for path, group := range b.groups {
			if _, added := b.byProfile[profileKey(group)]; group.Role == role && !added {
				b.byProfile[profileKey(group)] = b.addIdentity(path, group)
			}
		}
	}
	if b.spec.Issuer == nil {
		return nil
	}
	return b.addServiceAccounts()
}

func (b *site) findIdentity(at, profile string) identity {
	name := path.Base(profile)
	found := engine.Lookup(b.cloud, "the instance profile "+profile, func(ctx context.Context, c *aws.Client) (aws.FoundProfile, error) {
		found, err := aws.FindProfile(ctx, c, name)
		return found, b.Cluster.Blame(at+".instanceProfile", err)
	})
	return identity{
		engine.Known(engine.ID[aws.InstanceProfile](name)),
		nodes.Pick(found, func(p aws.FoundProfile) engine.ID[aws.Role] { return p.Role }),
		nodes.Pick(found, func(p aws.FoundProfile) string { return p.RoleARN }),
	}
}

func (b *builder) addIdentity(at string, group models.NodeGroup) identity {
	if group.InstanceProfile != "" {
		return b.findIdentity(at, group.InstanceProfile)
	}
	var policies []policy
	if group.Role != nodeconfig.Bastion {
		policies = append(policies, b.storePolicy(group.Role))
		if b.spec.IAM.ContainerRegistry {
			policies = append(policies, engine.Known(registryPolicy()))
		}
	}
	if group.Role == nodeconfig.ControlPlane {
		policies = append(policies, engine.Known(b.etcdPolicy()), engine.Known(b.cloudControllerPolicy()))
		for _, c := range b.controllers() {
			if b.spec.Issuer == nil {
				policies = append(policies, c.policy)
			}
		}
	}
	role := b.addRole(string(group.Role), awsPath+".iam", b.trustMachines(), b.spec.IAM.For(group.Role), policies...)
	return identity{engine.Add(b.cloud, string(group.Role), aws.InstanceProfile{Role: role.ID()}).ID(), role.ID(), nodes.Pick(role.Out(), func(r aws.RoleIdentity) string { return r.ARN })}
}

type policy = engine.Value[iampolicy.Policy]

func (b *site) trustMachines() policy {
	return engine.Known(iampolicy.Policy{"Machines": iampolicy.Allow("sts", "AssumeRole").For("Service", "ec2."+awsapi.Domain(b.names.Region))})
}

// merge returns one policy of the spec's statements and planner's own.
func (b *site) merge(at string, statements []iampolicy.Statement, own []policy) policy {
	return engine.Map(engine.All(own), func(parts []iampolicy.Policy) (iampolicy.Policy, error) {
		merged := iampolicy.Of(statements)
		for _, part := range parts {
			for sid, statement := range part {
				merged["Planner"+sid] = statement
			}
		}
		return merged, b.Cluster.Blame(at, aws.CheckPolicy(merged))
	})
}

func (b *builder) addRole(name, at string, trust policy, extra models.Permissions, own ...policy) engine.Ref[aws.Role, aws.RoleIdentity] {
	return engine.Add(b.cloud, name, aws.Role{Trust: trust, Policy: b.merge(at, extra.Statements, own), Managed: extra.Policies, Boundary: b.spec.PermissionsBoundary, Tags: b.tags()})
}

func (b *builder) addServiceAccounts() error {
	address, err := store.ParseURL(b.spec.Issuer.Bucket)
	if err == nil && b.Options.Store != nil && b.Options.Store.Bucket == address.Bucket {
		err = errors.New("everyone must be able to read this bucket, and it holds the cluster's keys; use another")
	}
	if err != nil {
		return b.Cluster.Blame(awsPath+".issuer.bucket", err)
	}
	b.check("the issuer's bucket", func(ctx context.Context, c *aws.Client) error {
		found, err := store.Address{Bucket: address.Bucket, Region: c.Region}.Open().Shared(ctx)
		if err == nil && found.Region != c.Region {
			err = fmt.Errorf("it is in %s, and must be in %s", found.Region, c.Region)
		}
		return b.Cluster.Blame(awsPath+".issuer.bucket", err)
	})
	b.issuer = issuer.URL(b.names, address.Bucket, address.Prefix)
	b.provider = engine.Add(b.cloud, "service-accounts", aws.OIDCProvider{URL: b.issuer, Discovery: issuer.Discovery(b.issuer), Keys: engine.Map(b.Bundles[pki.ServiceAccount], issuer.Keys)})
	for _, c := range b.controllers() {
		role := b.addRole(c.addon, awsPath+".issuer", b.trustIn("kube-system", c.serviceAccount), models.Permissions{}, c.policy)
		// From its name, so that a first plan can show the add-on's values.
		b.controllerRoles[c.addon] = engine.After(nodes.Pick(b.client, func(client *aws.Client) string { return client.RoleARN(c.addon, "") }), role)
	}
	for i, role := range b.spec.ServiceAccounts {
		b.addRole(ServiceAccountTask(role), fmt.Sprintf("%s.serviceAccounts[%d]", awsPath, i), b.trustIn(role.Namespace, role.Name), role.Permissions)
	}
	return nil
}

// ServiceAccountTask returns the name of the task that makes a service account's role.
func ServiceAccountTask(role models.ServiceAccountRole) string {
	return strings.ReplaceAll(role.Namespace+"/"+role.Name, "*", "_") // no tag takes a *
}

func (b *builder) trustIn(namespace, name string) policy {
	return nodes.Pick(b.provider.ID(), func(provider engine.ID[aws.OIDCProvider]) iampolicy.Policy {
		return trustAccount(string(provider), namespace, name)
	})
}

// trustAccount takes the ARN of an OIDC provider, which ends in its issuer.
func trustAccount(provider, namespace, name string) iampolicy.Policy {
	_, issuer, _ := strings.Cut(provider, "/")
	return iampolicy.Policy{"ServiceAccount": iampolicy.Allow("sts", "AssumeRoleWithWebIdentity").For("Federated", provider).
		If("StringLike", issuer+":sub", "system:serviceaccount:"+namespace+":"+name).If("StringEquals", issuer+":aud", aws.Audience)}
}

// completeAPIServer adds the names and flags that follow from the provider's settings.
func (b *builder) completeAPIServer(server *nodeconfig.APIServer) {
	if dns := b.spec.API.DNS; dns != nil {
		server.CertificateNames = slices.Compact(slices.Sorted(slices.Values(append(server.CertificateNames, dns.Name))))
	}
	if b.issuer == "" {
		return
	}
	flags := map[string]string{
		"service-account-issuer": b.issuer, "service-account-jwks-uri": b.issuer + issuer.KeysPath,
		"api-audiences": strings.Join(append([]string{nodeconfig.DefaultIssuer}, b.spec.Issuer.Audiences...), ","),
	}
	maps.Copy(flags, server.Args)
	server.Args = flags
}

package aws

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"sigs.k8s.io/yaml"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

// An EKSAddon is one that EKS installs. Its task's name and its ID are its own.
type EKSAddon struct {
	Version       engine.Value[string] `plan:"version,update"`
	Configuration json.RawMessage      `plan:"configuration,update"`
	// Role comes through OIDC, and PodIdentities, which are by service account, through EKS.
	Role          engine.Value[string]            `plan:"role,update"`
	PodIdentities map[string]engine.Value[string] `plan:"podIdentities,update"`
	// Conflicts says what becomes of a field that someone has changed in the cluster: overwrite, preserve or fail.
	Conflicts string `plan:"conflicts,writeonly,detail"`
	Tags      Tags   `plan:"tags,update,detail"`
	Progress  `plan:",update"`
}

// Installed is what is known of an EKSAddon.
type Installed struct {
	arn    string
	issues []string
}

type eksAddonObject = engine.Object[EKSAddon, Installed]

// Kind implements engine.Kind.
func (EKSAddon) Kind() string { return "eks.Addon" }

// List implements engine.Kind.
func (EKSAddon) List(ctx context.Context, c *Client) ([]eksAddonObject, error) {
	return listInCluster(ctx, c, func() ([]string, error) {
		in := &eks.ListAddonsInput{ClusterName: &c.Cluster}
		return awsapi.Pages(ctx, c.eks().ListAddons, in, &in.NextToken, func(page *eks.ListAddonsOutput) ([]string, *string) { return page.Addons, page.NextToken })
	}, func(name string) (eksAddonObject, allTags, error) { return c.readAddon(ctx, name) })
}

func (c *Client) readAddon(ctx context.Context, name string) (object eksAddonObject, _ allTags, _ error) {
	answer, err := c.eks().DescribeAddon(ctx, &eks.DescribeAddonInput{ClusterName: &c.Cluster, AddonName: &name})
	if err != nil {
		return object, nil, err
	}
	found, tags := answer.Addon, allTags(answer.Addon.Tags)
	object = eksAddonObject{ID: engine.ID[EKSAddon](name), Name: name, Out: Installed{arn: sdk.ToString(found.AddonArn)}, Uses: []engine.Reference{roleIn(found.ServiceAccountRoleArn)}, Spec: EKSAddon{
		Version: engine.Known(sdk.ToString(found.AddonVersion)), Role: engine.Known(sdk.ToString(found.ServiceAccountRoleArn)),
		PodIdentities: map[string]engine.Value[string]{}, Tags: tags.wanted(), Progress: progressOf(found.Status),
	}}
	if values := sdk.ToString(found.ConfigurationValues); values != "" {
		object.Spec.Configuration, _ = yaml.YAMLToJSON([]byte(values)) // EKS has checked it
	}
	for _, arn := range found.PodIdentityAssociations {
		identity, _, err := c.readPodIdentity(ctx, arn[strings.LastIndex(arn, "/")+1:])
		if awsapi.UnlessMissing(err) != nil {
			return object, nil, err
		} else if err == nil {
			object.Spec.PodIdentities[identity.Spec.ServiceAccount], object.Uses = identity.Spec.Role, append(object.Uses, identity.Uses...)
		}
	}
	for _, issue := range orZero(found.Health).Issues {
		object.Out.issues = append(object.Out.issues, fmt.Sprintf("%s: %s", issue.Code, sdk.ToString(issue.Message)))
	}
	return object, tags, nil
}

func (c *Client) rereadAddon(name string) func(context.Context) (eksAddonObject, Progress, []string, error) {
	return func(ctx context.Context) (eksAddonObject, Progress, []string, error) {
		object, _, err := c.readAddon(ctx, name)
		return object, object.Spec.Progress, object.Out.issues, err
	}
}

func (a EKSAddon) identities() (list []types.AddonPodIdentityAssociations) {
	for _, account := range slices.Sorted(maps.Keys(a.PodIdentities)) {
		list = append(list, types.AddonPodIdentityAssociations{ServiceAccount: &account, RoleArn: text(a.PodIdentities[account])})
	}
	return list
}

func (a EKSAddon) conflicts() types.ResolveConflicts {
	return map[string]types.ResolveConflicts{"overwrite": types.ResolveConflictsOverwrite, "preserve": types.ResolveConflictsPreserve, "fail": types.ResolveConflictsNone}[a.Conflicts]
}

// Create implements engine.Kind.
func (a EKSAddon) Create(ctx context.Context, c *Client, request engine.Request) (eksAddonObject, error) {
	in := &eks.CreateAddonInput{
		ClusterName: &c.Cluster, AddonName: &request.Name, AddonVersion: text(a.Version), ConfigurationValues: optional(string(a.Configuration)),
		ServiceAccountRoleArn: text(a.Role), PodIdentityAssociations: a.identities(), Tags: c.tagsFor(request.Name, a.Tags),
	}
	if a.conflicts() == types.ResolveConflictsOverwrite { // a create has nothing to preserve, and fails by default
		in.ResolveConflicts = a.conflicts()
	}
	_, err := c.eks().CreateAddon(ctx, in)
	return createdByName(ctx, c, a, request.Name, "", err, "ResourceInUseException")
}

func (a EKSAddon) differsFrom(had EKSAddon) bool {
	normal := func(data json.RawMessage) string {
		text, _ := yaml.JSONToYAML([]byte(cmp.Or(string(data), "{}"))) // it sorts the keys
		return string(text)
	}
	return a.Version.Get() != had.Version.Get() || a.Role.Get() != had.Role.Get() || normal(a.Configuration) != normal(had.Configuration) || had.State == updateFailed ||
		!maps.EqualFunc(a.PodIdentities, had.PodIdentities, func(x, y engine.Value[string]) bool { return x.Get() == y.Get() })
}

// Update implements engine.Updater.
func (a EKSAddon) Update(ctx context.Context, c *Client, listed eksAddonObject) (eksAddonObject, error) {
	current, err := settled(ctx, c.rereadAddon(listed.Name))
	if had := current.Spec; err == nil && a.differsFrom(had) {
		// EKS keeps whatever a request leaves out, so what is to go is sent as empty.
		in := &eks.UpdateAddonInput{
			ClusterName: &c.Cluster, AddonName: &listed.Name, AddonVersion: text(a.Version), ResolveConflicts: a.conflicts(),
			ConfigurationValues: new(cmp.Or(string(a.Configuration), "{}")), ServiceAccountRoleArn: text(a.Role), PodIdentityAssociations: a.identities(),
		}
		if len(had.PodIdentities) > 0 && len(a.PodIdentities) == 0 {
			in.PodIdentityAssociations = []types.AddonPodIdentityAssociations{}
		}
		if had.Role.Get() != "" {
			in.ServiceAccountRoleArn = new(a.Role.Get())
		}
		err = c.updateEKS(ctx, eks.DescribeUpdateInput{AddonName: &listed.Name}, func(ctx context.Context) (*types.Update, error) {
			started, err := c.eks().UpdateAddon(ctx, in)
			return orZero(started).Update, err
		})
	}
	if err == nil {
		err = c.retagEKS(ctx, current.Out.arn, current.Name, current.Spec.Tags, a.Tags)
	}
	if err != nil {
		return current, err
	}
	return settled(ctx, c.rereadAddon(listed.Name))
}

// Delete implements engine.Kind.
func (a EKSAddon) Delete(ctx context.Context, c *Client, object eksAddonObject) error {
	return removeEKS(ctx, a.Progress, func(ctx context.Context) error {
		_, err := c.eks().DeleteAddon(ctx, &eks.DeleteAddonInput{ClusterName: &c.Cluster, AddonName: &object.Name})
		return err
	}, c.rereadAddon(object.Name))
}

// Review implements engine.Reviewer.
func (EKSAddon) Review(p engine.Proposal[EKSAddon, Installed]) (verdict engine.Verdict) {
	verdict.DeleteFirst = p.Action == engine.Replace
	if p.Action == engine.Delete {
		verdict.Losses = []engine.Loss{loss.ManagedAddon(p.Name)}
	}
	if p.Action != engine.Delete && p.Current.Spec.Progress != (Progress{}) {
		verdict.Notes = p.Current.Out.issues
	}
	return verdict
}

// An AddonChoice is what a spec says of an add-on's version.
type AddonChoice struct {
	Name, Kubernetes string
	// Version is empty for EKS's default, latest, or the start of one.
	Version string
	// Afresh passes over the version that is installed.
	Afresh bool
}

// Resolve keeps the installed version for as long as it fits, so that a new one changes no plan.
func (choice AddonChoice) Resolve(ctx context.Context, c *Client) (string, error) {
	in := &eks.DescribeAddonVersionsInput{AddonName: &choice.Name, KubernetesVersion: &choice.Kubernetes}
	found, err := awsapi.Pages(ctx, c.eks().DescribeAddonVersions, in, &in.NextToken, func(page *eks.DescribeAddonVersionsOutput) (all []types.AddonVersionInfo, _ *string) {
		for _, addon := range page.Addons {
			all = append(all, addon.AddonVersions...)
		}
		return all, page.NextToken
	})
	if len(found) == 0 {
		return "", cmp.Or(err, fmt.Errorf("EKS has no add-on %s for Kubernetes %s; check its spelling", choice.Name, choice.Kubernetes))
	}
	slices.SortStableFunc(found, func(a, b types.AddonVersionInfo) int { return compareVersions(*b.AddonVersion, *a.AddonVersion) })
	fitting := slices.DeleteFunc(slices.Clone(found), func(v types.AddonVersionInfo) bool { return !choice.fits(*v.AddonVersion) })
	if len(fitting) == 0 {
		return "", fmt.Errorf("EKS has no version %s of %s for Kubernetes %s; its newest is %s", choice.Version, choice.Name, choice.Kubernetes, *found[0].AddonVersion)
	}
	installed, err := c.eks().DescribeAddon(ctx, &eks.DescribeAddonInput{ClusterName: &c.Cluster, AddonName: &choice.Name})
	for _, preferred := range []func(types.AddonVersionInfo) bool{
		func(v types.AddonVersionInfo) bool {
			return !choice.Afresh && *v.AddonVersion == sdk.ToString(orZero(orZero(installed).Addon).AddonVersion)
		},
		func(v types.AddonVersionInfo) bool {
			return choice.Version == "" && slices.ContainsFunc(v.Compatibilities, func(with types.Compatibility) bool { return with.DefaultVersion })
		},
	} {
		if i := slices.IndexFunc(fitting, preferred); i >= 0 {
			return *fitting[i].AddonVersion, awsapi.UnlessMissing(err)
		}
	}
	return *fitting[0].AddonVersion, awsapi.UnlessMissing(err)
}

func (choice AddonChoice) fits(version string) bool {
	rest, starts := strings.CutPrefix(strings.TrimPrefix(version, "v"), strings.TrimPrefix(choice.Version, "v"))
	return choice.Version == "" || choice.Version == "latest" || (starts && (rest == "" || rest[0] == '.' || rest[0] == '-'))
}

func compareVersions(a, b string) int {
	x, errX := semver.NewVersion(a)
	y, errY := semver.NewVersion(b)
	if errX != nil || errY != nil {
		return strings.Compare(a, b)
	}
	return x.Compare(y)
}

package eks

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
	"github.com/planner/planner/tasks/aws"
)

// An Addon is one that EKS installs. Its task's name and its ID are its own.
type Addon struct {
	Version       engine.Value[string] `plan:"version,update"`
	Configuration json.RawMessage      `plan:"configuration,update"`
	// Role comes through OIDC, and PodIdentities, which are by service account, through EKS.
	Role          engine.Value[string]            `plan:"role,update"`
	PodIdentities map[string]engine.Value[string] `plan:"podIdentities,update"`
	// Conflicts says what becomes of a field that someone has changed in the cluster: overwrite, preserve or fail.
	Conflicts string   `plan:"conflicts,writeonly,detail"`
	Tags      aws.Tags `plan:"tags,update,detail"`
	Progress  `plan:",update"`
}

// AddonStatus is what is known of an Addon.
type AddonStatus struct {
	arn    string
	issues []string
}

type eksAddonObject = engine.Object[Addon, AddonStatus]

// Kind implements engine.Kind.
func (Addon) Kind() string { return "eks.Addon" }

// List implements engine.Kind.
func (Addon) List(ctx context.Context, c *aws.Client) ([]eksAddonObject, error) {
	return listInCluster(ctx, c, func() ([]string, error) {
		in := &eks.ListAddonsInput{ClusterName: &c.Cluster}
		return awsapi.Pages(ctx, service(c).ListAddons, in, &in.NextToken, func(page *eks.ListAddonsOutput) ([]string, *string) { return page.Addons, page.NextToken })
	}, func(name string) (eksAddonObject, aws.AllTags, error) { return readAddon(ctx, c, name) })
}

func readAddon(ctx context.Context, c *aws.Client, name string) (object eksAddonObject, _ aws.AllTags, _ error) {
	answer, err := service(c).DescribeAddon(ctx, &eks.DescribeAddonInput{ClusterName: &c.Cluster, AddonName: &name})
	if err != nil {
		return object, nil, err
	}
	found, tags := answer.Addon, aws.AllTags(answer.Addon.Tags)
	object = eksAddonObject{ID: engine.ID[Addon](name), Name: name, Out: AddonStatus{arn: sdk.ToString(found.AddonArn)}, Uses: []engine.Reference{aws.RoleReference(found.ServiceAccountRoleArn)}, Spec: Addon{
		Version: engine.Known(sdk.ToString(found.AddonVersion)), Role: engine.Known(sdk.ToString(found.ServiceAccountRoleArn)),
		PodIdentities: map[string]engine.Value[string]{}, Tags: tags.Wanted(), Progress: progressOf(found.Status),
	}}
	if values := sdk.ToString(found.ConfigurationValues); values != "" {
		object.Spec.Configuration, _ = yaml.YAMLToJSON([]byte(values)) // EKS has checked it
	}
	for _, arn := range found.PodIdentityAssociations {
		identity, _, err := readPodIdentity(ctx, c, arn[strings.LastIndex(arn, "/")+1:])
		if awsapi.UnlessMissing(err) != nil {
			return object, nil, err
		} else if err == nil {
			object.Spec.PodIdentities[identity.Spec.ServiceAccount], object.Uses = identity.Spec.Role, append(object.Uses, identity.Uses...)
		}
	}
	for _, issue := range awsapi.OrZero(found.Health).Issues {
		object.Out.issues = append(object.Out.issues, fmt.Sprintf("%s: %s", issue.Code, sdk.ToString(issue.Message)))
	}
	return object, tags, nil
}

func rereadAddon(c *aws.Client, name string) func(context.Context) (eksAddonObject, Progress, []string, error) {
	return func(ctx context.Context) (eksAddonObject, Progress, []string, error) {
		object, _, err := readAddon(ctx, c, name)
		return object, object.Spec.Progress, object.Out.issues, err
	}
}

func (a Addon) identities() (list []types.AddonPodIdentityAssociations) {
	for _, account := range slices.Sorted(maps.Keys(a.PodIdentities)) {
		list = append(list, types.AddonPodIdentityAssociations{ServiceAccount: &account, RoleArn: awsapi.Text(a.PodIdentities[account])})
	}
	return list
}

func (a Addon) conflicts() types.ResolveConflicts {
	return map[string]types.ResolveConflicts{"overwrite": types.ResolveConflictsOverwrite, "preserve": types.ResolveConflictsPreserve, "fail": types.ResolveConflictsNone}[a.Conflicts]
}

// Create implements engine.Kind.
func (a Addon) Create(ctx context.Context, c *aws.Client, request engine.Request) (eksAddonObject, error) {
	in := &eks.CreateAddonInput{
		ClusterName: &c.Cluster, AddonName: &request.Name, AddonVersion: awsapi.Text(a.Version), ConfigurationValues: awsapi.Optional(string(a.Configuration)),
		ServiceAccountRoleArn: awsapi.Text(a.Role), PodIdentityAssociations: a.identities(), Tags: c.TagsFor(request.Name, a.Tags),
	}
	if a.conflicts() == types.ResolveConflictsOverwrite { // a create has nothing to preserve, and fails by default
		in.ResolveConflicts = a.conflicts()
	}
	_, err := service(c).CreateAddon(ctx, in)
	return aws.CreatedByName(ctx, c, a, request.Name, "", err, "ResourceInUseException")
}

func (a Addon) differsFrom(had Addon) bool {
	normal := func(data json.RawMessage) string {
		text, _ := yaml.JSONToYAML([]byte(cmp.Or(string(data), "{}"))) // it sorts the keys
		return string(text)
	}
	return a.Version.Get() != had.Version.Get() || a.Role.Get() != had.Role.Get() || normal(a.Configuration) != normal(had.Configuration) || had.State == updateFailed ||
		!maps.EqualFunc(a.PodIdentities, had.PodIdentities, func(x, y engine.Value[string]) bool { return x.Get() == y.Get() })
}

// Update implements engine.Updater.
func (a Addon) Update(ctx context.Context, c *aws.Client, listed eksAddonObject) (eksAddonObject, error) {
	current, err := settled(ctx, rereadAddon(c, listed.Name))
	if had := current.Spec; err == nil && a.differsFrom(had) {
		// EKS keeps whatever a request leaves out, so what is to go is sent as empty.
		in := &eks.UpdateAddonInput{
			ClusterName: &c.Cluster, AddonName: &listed.Name, AddonVersion: awsapi.Text(a.Version), ResolveConflicts: a.conflicts(),
			ConfigurationValues: new(cmp.Or(string(a.Configuration), "{}")), ServiceAccountRoleArn: awsapi.Text(a.Role), PodIdentityAssociations: a.identities(),
		}
		if len(had.PodIdentities) > 0 && len(a.PodIdentities) == 0 {
			in.PodIdentityAssociations = []types.AddonPodIdentityAssociations{}
		}
		if had.Role.Get() != "" {
			in.ServiceAccountRoleArn = new(a.Role.Get())
		}
		err = updateEKS(ctx, c, eks.DescribeUpdateInput{AddonName: &listed.Name}, func(ctx context.Context) (*types.Update, error) {
			started, err := service(c).UpdateAddon(ctx, in)
			return awsapi.OrZero(started).Update, err
		})
	}
	if err == nil {
		err = retagEKS(ctx, c, current.Out.arn, current.Name, current.Spec.Tags, a.Tags)
	}
	if err != nil {
		return current, err
	}
	return settled(ctx, rereadAddon(c, listed.Name))
}

// Delete implements engine.Kind.
func (a Addon) Delete(ctx context.Context, c *aws.Client, object eksAddonObject) error {
	return removeEKS(ctx, a.Progress, func(ctx context.Context) error {
		_, err := service(c).DeleteAddon(ctx, &eks.DeleteAddonInput{ClusterName: &c.Cluster, AddonName: &object.Name})
		return err
	}, rereadAddon(c, object.Name))
}

// Review implements engine.Reviewer.
func (Addon) Review(p engine.Proposal[Addon, AddonStatus]) (verdict engine.Verdict) {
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
func (choice AddonChoice) Resolve(ctx context.Context, c *aws.Client) (string, error) {
	in := &eks.DescribeAddonVersionsInput{AddonName: &choice.Name, KubernetesVersion: &choice.Kubernetes}
	found, err := awsapi.Pages(ctx, service(c).DescribeAddonVersions, in, &in.NextToken, func(page *eks.DescribeAddonVersionsOutput) (all []types.AddonVersionInfo, _ *string) {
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
	installed, err := service(c).DescribeAddon(ctx, &eks.DescribeAddonInput{ClusterName: &c.Cluster, AddonName: &choice.Name})
	for _, preferred := range []func(types.AddonVersionInfo) bool{
		func(v types.AddonVersionInfo) bool {
			return !choice.Afresh && *v.AddonVersion == sdk.ToString(awsapi.OrZero(awsapi.OrZero(installed).Addon).AddonVersion)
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

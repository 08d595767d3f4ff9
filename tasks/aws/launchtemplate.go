package aws

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/files"
)

// A LaunchTemplate is what a group's new machines start from. A change makes a new version, whose number is its output.
type LaunchTemplate struct {
	Machine `plan:",update"`
	Tags    Tags `plan:"tags,update,detail"`
	// Running says that its group has machines.
	Running engine.Value[bool] `plan:"-"`
	// Firewall is the one of its SecurityGroups through which machines reach each other.
	Firewall engine.Value[engine.ID[SecurityGroup]] `plan:"-"`
	// Managed says that it is for a group whose machines EKS replaces.
	Managed bool `plan:"-"`
}

// fewTemplates are read one by one. More are read with all the account's, 200 to a request.
const fewTemplates = 8

type templateObject = engine.Object[LaunchTemplate, int64]

// Kind implements engine.Kind.
func (LaunchTemplate) Kind() string { return "aws.LaunchTemplate" }

func (c *Client) launchTemplates(ctx context.Context) ([]types.LaunchTemplate, error) {
	in := &ec2.DescribeLaunchTemplatesInput{Filters: c.ownedFilter(), MaxResults: sdk.Int32(200)}
	return awsapi.Pages(ctx, c.ec2().DescribeLaunchTemplates, in, &in.NextToken,
		func(page *ec2.DescribeLaunchTemplatesOutput) ([]types.LaunchTemplate, *string) {
			return page.LaunchTemplates, page.NextToken
		})
}

// List implements engine.Kind.
func (LaunchTemplate) List(ctx context.Context, c *Client) ([]templateObject, error) {
	templates, err := c.launchTemplates(ctx)
	objects, err := Collect(c, templates, err, func(template types.LaunchTemplate) (templateObject, AllTags) {
		tags := ec2Tags(template.Tags)
		return templateObject{ID: awsapi.IDOf[LaunchTemplate](template.LaunchTemplateId), Spec: LaunchTemplate{Tags: tags.Wanted()}}, tags
	})
	latest := map[string]types.LaunchTemplateVersion{}
	if len(objects) > fewTemplates {
		err = c.readLatest(ctx, nil, latest)
	}
	return objects, cmp.Or(err, forEach(objects, func(object *templateObject) (err error) {
		id, versions := string(object.ID), latest
		if _, found := latest[id]; !found {
			versions = map[string]types.LaunchTemplateVersion{}
			err = c.readLatest(ctx, &id, versions)
		}
		version, found := versions[id]
		if !found {
			return cmp.Or(err, engine.Transient(fmt.Errorf("%s has no version yet", id)))
		}
		object.Spec.Machine, object.Out = readMachine(version), *version.VersionNumber
		return nil
	}))
}

// readLatest adds a template's latest version or, for nil, every template's.
func (c *Client) readLatest(ctx context.Context, id *string, byID map[string]types.LaunchTemplateVersion) error {
	in := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: id, Versions: []string{"$Latest"}}
	versions, err := awsapi.Pages(ctx, c.ec2().DescribeLaunchTemplateVersions, in, &in.NextToken,
		func(page *ec2.DescribeLaunchTemplateVersionsOutput) ([]types.LaunchTemplateVersion, *string) {
			return page.LaunchTemplateVersions, page.NextToken
		})
	for _, version := range versions {
		byID[*version.LaunchTemplateId] = version
	}
	return err
}

// Create implements engine.Kind.
func (t LaunchTemplate) Create(ctx context.Context, c *Client, request engine.Request) (templateObject, error) {
	_, err := c.ec2().CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: new(c.Long(request.Name)), LaunchTemplateData: t.data(c, request.Name), VersionDescription: t.description(),
		TagSpecifications: c.TagsFor(request.Name, t.Tags).on(types.ResourceTypeLaunchTemplate),
	})
	return CreatedByName(ctx, c, t, request.Name, "", err, "InvalidLaunchTemplateName.AlreadyExistsException")
}

// Update implements engine.Updater.
func (t LaunchTemplate) Update(ctx context.Context, c *Client, current templateObject) (templateObject, error) {
	updated, err := updateEC2(ctx, c, current, t, current.Spec.Tags, t.Tags)
	if err == nil && !t.Managed && !maps.Equal(current.Spec.MachineTags, t.MachineTags) {
		err = c.retagMachines(ctx, current.Name, t.MachineTags)
	}
	if err != nil {
		return current, err
	}
	in := &ec2.CreateLaunchTemplateVersionInput{LaunchTemplateId: new(string(current.ID)), LaunchTemplateData: t.data(c, current.Name), VersionDescription: t.description()}
	request, err := json.Marshal(in)
	if err != nil {
		return current, err
	}
	// With the present version in it, going back to earlier settings is no replay.
	in.ClientToken = new(files.Hash(strconv.AppendInt(request, current.Out, 10)))
	made, err := c.ec2().CreateLaunchTemplateVersion(ctx, in)
	if err != nil {
		return current, err
	}
	updated.Out = *made.LaunchTemplateVersion.VersionNumber
	return updated, nil
}

// retagMachines changes the tags of a group's running machines in place.
func (c *Client) retagMachines(ctx context.Context, group string, wanted Tags) error {
	instances, err := awsapi.Instances(ctx, c.Config, c.Cluster, awsapi.Filter("tag:"+awsapi.GroupTag, group))
	for _, instance := range instances {
		if stale := awsapi.Without(slices.Collect(maps.Keys(ec2Tags(instance.Tags).Wanted())), slices.Collect(maps.Keys(wanted))); err == nil && len(stale) > 0 {
			err = awsapi.UnlessMissing(c.untagEC2(ctx, *instance.InstanceId, stale))
		}
		tags := AllTags{tagsMark: markOf(maps.Keys(wanted))}
		if maps.Copy(tags, wanted); err == nil {
			err = awsapi.UnlessMissing(c.tagEC2(ctx, *instance.InstanceId, tags))
		}
	}
	return err
}

// Delete implements engine.Kind.
func (LaunchTemplate) Delete(ctx context.Context, c *Client, object templateObject) error {
	_, err := c.ec2().DeleteLaunchTemplate(ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: new(string(object.ID))})
	return awsapi.UnlessMissing(err)
}

// Review implements engine.Reviewer.
func (t LaunchTemplate) Review(p engine.Proposal[LaunchTemplate, int64]) (verdict engine.Verdict) {
	if p.Action != engine.Update || t.Managed {
		return verdict
	}
	if t.Running.IsKnown() && t.Running.Get() && t.strands(p.Current.Spec) {
		verdict.Blocker = "its running machines would lose their role or their security group; put it back, or add a group with the new one and remove this"
	}
	return verdict
}

func (t LaunchTemplate) strands(had LaunchTemplate) bool {
	// One that is not known yet is planner's own, which may only be made again.
	return (t.Profile.IsKnown() && t.Profile.Get() != had.Profile.Get()) ||
		(t.Firewall.IsKnown() && t.Firewall.Get() != "" && !slices.Contains(awsapi.Texts(had.SecurityGroups), string(t.Firewall.Get())))
}

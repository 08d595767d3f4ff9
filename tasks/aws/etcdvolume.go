package aws

import (
	"context"
	"errors"
	"fmt"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/loss"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/tasks"
)

// An EtcdVolume holds one member's data, and outlives its machines. Its task has the member's name.
type EtcdVolume struct {
	Zone engine.Value[string] `plan:"zone,immutable"`
	// Size is in GiB, and can only grow.
	Size       int32  `plan:"size,update"`
	Type       string `plan:"type,update"`
	IOPS       int32  `plan:"iops,update,default"`
	Throughput int32  `plan:"throughput,update,default"`
	// KMSKey is kept in a tag, since EC2 gives back neither an alias nor a bare ID.
	KMSKey string `plan:"kmsKey,immutable"`
	Tags   Tags   `plan:"tags,update,detail"`
	// AllLost says that the cluster has no volume left, and is neither new nor being restored.
	AllLost engine.Value[bool] `plan:"-"`
	// Restore is set on one of a cluster's volumes, whose change then describes the whole restore.
	Restore engine.Value[Restore] `plan:"-"`
}

const kmsKeyTag = "planner/kms-key"

// VolumeStatus is an EtcdVolume's output.
type VolumeStatus struct{ cloudOnly bool }

type volumeObject = engine.Object[EtcdVolume, VolumeStatus]

// Kind implements engine.Kind.
func (EtcdVolume) Kind() string { return "aws.EtcdVolume" }

// List leaves out the volumes that a restore discards.
func (EtcdVolume) List(ctx context.Context, c *Client) ([]volumeObject, error) {
	kept, _, err := c.sortVolumes(ctx)
	return kept, err
}

func (c *Client) allVolumes(ctx context.Context) ([]volumeObject, error) {
	volumes, err := awsapi.Volumes(ctx, c.Config, c.Cluster, awsapi.Filter("tag-key", awsapi.NameTag))
	return Collect(c, volumes, err, c.readEtcdVolume)
}

func (c *Client) readEtcdVolume(volume types.Volume) (volumeObject, AllTags) {
	tags := ec2Tags(volume.Tags)
	// The store must not forget the cluster or its keys while its data exists.
	uses := []engine.Reference{engine.ID[tasks.Cluster](c.Cluster), engine.ID[tasks.Keyset](pki.Encryption)}
	for _, name := range pki.ControlPlaneKeysets {
		uses = append(uses, engine.ID[tasks.Keyset](name))
	}
	return volumeObject{
		ID: awsapi.IDOf[EtcdVolume](volume.VolumeId),
		Spec: EtcdVolume{
			Zone:       engine.Known(*volume.AvailabilityZone),
			Size:       *volume.Size,
			Type:       string(volume.VolumeType),
			IOPS:       sdk.ToInt32(volume.Iops),
			Throughput: sdk.ToInt32(volume.Throughput),
			KMSKey:     tags[kmsKeyTag],
			Tags:       tags.Wanted(),
		},
		Out:  VolumeStatus{cloudOnly: c.CloudOnly},
		Uses: uses,
	}, tags
}

// Create implements engine.Kind.
func (v EtcdVolume) Create(ctx context.Context, c *Client, request engine.Request) (volumeObject, error) {
	if err := c.clearIfRestoring(ctx); err != nil {
		return volumeObject{}, err
	}
	tags := c.TagsFor(request.Name, v.Tags)
	if v.KMSKey != "" {
		tags[kmsKeyTag] = v.KMSKey
	}
	made, err := c.ec2().CreateVolume(ctx, &ec2.CreateVolumeInput{
		ClientToken:       c.token(request),
		AvailabilityZone:  awsapi.Text(v.Zone),
		Size:              &v.Size,
		VolumeType:        types.VolumeType(v.Type),
		Iops:              awsapi.Optional(v.IOPS),
		Throughput:        awsapi.Optional(v.Throughput),
		Encrypted:         new(true),
		KmsKeyId:          awsapi.Optional(v.KMSKey),
		TagSpecifications: tags.on(types.ResourceTypeVolume),
	})
	if err != nil || made.State == types.VolumeStateDeleting || made.State == types.VolumeStateDeleted {
		return createdByToken(ctx, c, v, request.Name, "", err)
	}
	id := *made.VolumeId
	object, err := createdByToken(ctx, c, v, request.Name, id, nil)
	if !errors.Is(err, engine.ErrTokenSpent) {
		return object, err
	}
	if v.KMSKey != "" && time.Since(sdk.ToTime(made.CreateTime)) < 2*c.lag() {
		return object, fmt.Errorf("%s vanished as it was made, as it does when the KMS key %s cannot be used", id, v.KMSKey)
	}
	return object, c.spentUnlessRecent(id, made.CreateTime)
}

// Update implements engine.Updater.
func (v EtcdVolume) Update(ctx context.Context, c *Client, current volumeObject) (volumeObject, error) {
	had := current.Spec
	sameSpeed := (v.IOPS == 0 || v.IOPS == had.IOPS) && (v.Throughput == 0 || v.Throughput == had.Throughput)
	if v.Size != had.Size || v.Type != had.Type || !sameSpeed {
		_, err := c.ec2().ModifyVolume(ctx, &ec2.ModifyVolumeInput{
			VolumeId:   new(string(current.ID)),
			Size:       &v.Size,
			VolumeType: types.VolumeType(v.Type),
			Iops:       awsapi.Optional(v.IOPS),
			Throughput: awsapi.Optional(v.Throughput),
		})
		if err != nil {
			return current, err
		}
	}
	return updateEC2(ctx, c, current, v, had.Tags, v.Tags)
}

// Delete first takes the member out of etcd. Its group has usually done so, unless someone deleted the group by hand.
func (EtcdVolume) Delete(ctx context.Context, c *Client, object volumeObject) error {
	if !c.Destroying {
		if err := c.leaveEtcd(ctx, object.Name); err != nil {
			return err
		}
	}
	return c.deleteVolume(ctx, string(object.ID))
}

func (c *Client) deleteVolume(ctx context.Context, id string) error {
	_, err := c.ec2().DeleteVolume(ctx, &ec2.DeleteVolumeInput{VolumeId: &id})
	return awsapi.UnlessMissing(err)
}

// Review implements engine.Reviewer.
func (v EtcdVolume) Review(p engine.Proposal[EtcdVolume, VolumeStatus]) (verdict engine.Verdict) {
	removesMember := p.Action == engine.Delete && !p.Destroy
	switch {
	case removesMember && p.Current.Out.cloudOnly:
		verdict.Refusal = "its member must leave etcd before it goes, which --cloud-only cannot see to"
	case removesMember:
		verdict.Losses = []engine.Loss{loss.EtcdVolume(p.Name)}
		verdict.Notes = []string{"takes its member out of etcd first, by the vote of the others"}
	case p.Action == engine.Create && v.Restore.IsKnown() && v.Restore.Get().Snapshot != "":
		verdict = v.Restore.Get().verdict()
	case p.Action == engine.Create && v.AllLost.IsKnown() && v.AllLost.Get():
		verdict.Refusal = "the cluster has been initialised, and all its etcd volumes are gone; " +
			"an empty cluster is never started in its place. `planner restore` rebuilds the control plane from a snapshot"
	case p.Action == engine.Update && v.Size < p.Current.Spec.Size:
		verdict.Refusal = fmt.Sprintf("a volume cannot shrink; give at least %d", p.Current.Spec.Size)
	case p.Action == engine.Update && v.Size > p.Current.Spec.Size:
		verdict.Notes = []string{"its file system grows when its machine is next replaced"}
	}
	return verdict
}

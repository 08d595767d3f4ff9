package aws

import (
	"cmp"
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
	Size int32  `plan:"size,update"`
	Type string `plan:"type,update"`
	// IOPS and Throughput are zero for what the type has by default. [EtcdVolume.WithoutDefaults] sees to that.
	IOPS       int32 `plan:"iops,update,omitempty"`
	Throughput int32 `plan:"throughput,update,omitempty"`
	// KMSKey is kept in a tag, since EC2 gives back neither an alias nor a bare ID.
	KMSKey string `plan:"kmsKey,immutable"`
	Tags   Tags   `plan:"tags,update,detail"`
	// AllLost says that the cluster has no volume left, and is neither new nor being restored.
	AllLost engine.Value[bool] `plan:"-"`
	// Restore is set on one of a cluster's volumes, whose change then describes the whole restore.
	Restore engine.Value[Restore] `plan:"-"`
}

const kmsKeyTag = "planner/kms-key"

// goesWithMachineWork is the work on a volume that someone has told EC2 to delete along with its machine.
const goesWithMachineWork = "deleteOnTermination"

// VolumeStatus is an EtcdVolume's output.
type VolumeStatus struct {
	cloudOnly bool
	created   time.Time
	// source is the snapshot or the volume that it is a copy of, and instance the machine that has it. Either may be empty.
	source, instance string
	device           string
	// duplicates are blank volumes that have its name.
	duplicates []string
}

// These are what a gp3 volume has unless it asks for more.
const (
	gp3IOPS       = 3000
	gp3Throughput = 125
)

// WithoutDefaults clears the speeds that follow from the volume's type, so that a spec which leaves one out compares equal only to those.
func (v EtcdVolume) WithoutDefaults() EtcdVolume {
	isGP3 := v.Type == string(types.VolumeTypeGp3)
	takesIOPS := isGP3 || v.Type == string(types.VolumeTypeIo1) || v.Type == string(types.VolumeTypeIo2)
	if !takesIOPS || (isGP3 && v.IOPS == gp3IOPS) {
		v.IOPS = 0
	}
	if !isGP3 || v.Throughput == gp3Throughput {
		v.Throughput = 0
	}
	return v
}

type volumeObject = engine.Object[EtcdVolume, VolumeStatus]

// Kind implements engine.Kind.
func (EtcdVolume) Kind() string { return "aws.EtcdVolume" }

// List leaves out the volumes that a restore discards. It fails if a member has two that may hold data.
func (EtcdVolume) List(ctx context.Context, c *Client) ([]volumeObject, error) {
	kept, discarded, err := c.sortVolumes(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.refuseTwinVolumes(discarded); err != nil {
		return nil, err
	}
	return c.oneVolumeEach(ctx, kept)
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
	status := VolumeStatus{
		cloudOnly: c.CloudOnly,
		created:   sdk.ToTime(volume.CreateTime),
		source:    cmp.Or(sdk.ToString(volume.SnapshotId), sdk.ToString(volume.SourceVolumeId)),
	}
	var work []engine.Work
	for _, attachment := range volume.Attachments {
		status.instance = sdk.ToString(attachment.InstanceId)
		status.device = sdk.ToString(attachment.Device)
		if sdk.ToBool(attachment.DeleteOnTermination) {
			work = append(work, engine.NeedsUpdate(goesWithMachineWork, true))
		}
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
		}.WithoutDefaults(),
		Out:        status,
		Uses:       uses,
		Unfinished: work,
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
	for _, id := range current.Out.duplicates {
		if err := c.deleteVolume(ctx, id); err != nil {
			return current, err
		}
	}
	if current.HasUnfinished(goesWithMachineWork) {
		if err := current.Out.outliveMachine(ctx, c); err != nil {
			return current, err
		}
	}
	if v.Size != had.Size || v.Type != had.Type || v.IOPS != had.IOPS || v.Throughput != had.Throughput {
		if err := v.modify(ctx, c, string(current.ID)); err != nil {
			return current, err
		}
	}
	current.Unfinished = nil
	return updateEC2(ctx, c, current, v, had.Tags, v.Tags)
}

func (s VolumeStatus) outliveMachine(ctx context.Context, c *Client) error {
	kept := &types.EbsInstanceBlockDeviceSpecification{DeleteOnTermination: new(false)}
	_, err := c.ec2().ModifyInstanceAttribute(ctx, &ec2.ModifyInstanceAttributeInput{
		InstanceId:          &s.instance,
		BlockDeviceMappings: []types.InstanceBlockDeviceMappingSpecification{{DeviceName: &s.device, Ebs: kept}},
	})
	return err
}

// modify names the defaults too, since EC2 keeps a speed that a request leaves out.
func (v EtcdVolume) modify(ctx context.Context, c *Client, id string) error {
	if v.Type == string(types.VolumeTypeGp3) {
		v.IOPS = cmp.Or(v.IOPS, gp3IOPS)
		v.Throughput = cmp.Or(v.Throughput, gp3Throughput)
	}
	_, err := c.ec2().ModifyVolume(ctx, &ec2.ModifyVolumeInput{
		VolumeId:   &id,
		Size:       &v.Size,
		VolumeType: types.VolumeType(v.Type),
		Iops:       awsapi.Optional(v.IOPS),
		Throughput: awsapi.Optional(v.Throughput),
	})
	return err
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
	case p.Action == engine.Replace && v.Zone.IsKnown() && v.Zone.Get() != p.Current.Spec.Zone.Get():
		verdict.Refusal = fmt.Sprintf("its zone cannot change, since a volume cannot leave %s; keep that among the group's zones, "+
			"or first add a control-plane group in other zones and then remove this one", p.Current.Spec.Zone.Get())
	case p.Action == engine.Update && v.Size < p.Current.Spec.Size:
		verdict.Refusal = fmt.Sprintf("a volume cannot shrink; give at least %d", p.Current.Spec.Size)
	case p.Action == engine.Update && v.Size > p.Current.Spec.Size:
		verdict.Notes = []string{"its file system grows when its machine is next replaced"}
	}
	if p.Action == engine.Update {
		for _, id := range p.Current.Out.duplicates {
			verdict.Losses = append(verdict.Losses, loss.DuplicateVolume(id))
		}
	}
	return verdict
}

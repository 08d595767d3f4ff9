package ec2node

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/state/environment"
)

const (
	// nvmePrefix starts the path of a volume's disk on instance types that ignore the device name.
	nvmePrefix = "/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_"
	// volumeLimit lets the machine that had the volume shut down.
	volumeLimit = 15 * time.Minute
)

// An Instance is the EC2 instance that the process is on. It implements nodeup.Instance.
// Open asks the metadata service which instance this is.
// ID returns the instance's ID, which is also the name of its Node.
type Instance struct {
	config            aws.Config
	cluster           string
	id, zone, account string
}

// Open asks the metadata service who this is.
func Open(ctx context.Context, region, cluster string) (*Instance, error) {
	config, err := awsapi.Load(ctx, environment.Variables{}, region)
	if err != nil {
		return nil, err
	}
	identity, err := imds.NewFromConfig(config).GetInstanceIdentityDocument(ctx, nil)
	if err != nil {
		return nil, err
	}
	return &Instance{
		config:  config,
		cluster: cluster,
		id:      identity.InstanceID,
		zone:    identity.AvailabilityZone,
		account: identity.AccountID,
	}, nil
}

// ID is also the name of the instance's Node.
func (i *Instance) ID() string { return i.id }

// ProviderID returns how the cloud controller finds the instance.
func (i *Instance) ProviderID() string { return "aws:///" + i.zone + "/" + i.id }

func (i *Instance) find(ctx context.Context, id string) ([]types.Instance, error) {
	return awsapi.Instances(ctx, i.config, i.cluster, awsapi.Filter("instance-id", id))
}

// Member returns a control plane's name in etcd.
func (i *Instance) Member(ctx context.Context) (string, error) {
	found, err := i.find(ctx, i.id)
	if err != nil {
		return "", err
	}
	if len(found) == 0 || awsapi.EC2Tags(found[0].Tags)[awsapi.MemberTag] == "" {
		return "", fmt.Errorf("%s does not have the tag %s yet", i.id, awsapi.MemberTag)
	}
	return awsapi.EC2Tags(found[0].Tags)[awsapi.MemberTag], nil
}

// IsGone reports whether another instance has been terminated. One that EC2 does not list counts as gone, since EC2 forgets
// a terminated instance after an hour. It cannot merely be too new, because an instance finds itself in the list before it makes a claim.
func (i *Instance) IsGone(ctx context.Context, id string) (bool, error) {
	input := &ec2.DescribeInstancesInput{Filters: []types.Filter{awsapi.Filter("instance-id", id)}}
	found, err := awsapi.Pages(ctx, ec2.NewFromConfig(i.config).DescribeInstances, input, new(*string),
		func(page *ec2.DescribeInstancesOutput) ([]types.Reservation, *string) { return page.Reservations, nil })
	if err != nil {
		return false, err
	}
	return len(found) == 0 || found[0].Instances[0].State.Name == types.InstanceStateNameTerminated, nil
}

// ControlPlanes returns the address of each member of etcd: that of the instance which has its volume.
func (i *Instance) ControlPlanes(ctx context.Context) (map[string]netip.Addr, error) {
	volumes, err := awsapi.Volumes(ctx, i.config, i.cluster, awsapi.Filter("tag-key", awsapi.NameTag))
	if err != nil {
		return nil, err
	}
	instances, err := awsapi.Instances(ctx, i.config, i.cluster, awsapi.Filter("tag-key", awsapi.MemberTag))
	if err != nil {
		return nil, err
	}
	addresses := map[string]netip.Addr{}
	for _, volume := range volumes {
		for _, instance := range instances {
			address, err := netip.ParseAddr(aws.ToString(instance.PrivateIpAddress))
			if err == nil && attachment(volume, *instance.InstanceId) != "" {
				addresses[awsapi.EC2Tags(volume.Tags)[awsapi.NameTag]] = address
			}
		}
	}
	return addresses, nil
}

func attachment(volume types.Volume, instance string) types.VolumeAttachmentState {
	for _, a := range volume.Attachments {
		if aws.ToString(a.InstanceId) == instance {
			return a.State
		}
	}
	return ""
}

// AttachVolume attaches a member's etcd volume, and returns the paths at which its disk may appear.
func (i *Instance) AttachVolume(ctx context.Context, member string) (devices []string, err error) {
	err = engine.Wait(ctx, "the etcd volume of "+member, volumeLimit, func(ctx context.Context) error {
		volumes, err := awsapi.Volumes(ctx, i.config, i.cluster, awsapi.Filter("tag:"+awsapi.NameTag, member))
		if err != nil {
			return err
		}
		if len(volumes) != 1 {
			return fmt.Errorf("%s has %d etcd volumes, and needs one; `planner plan` shows the repair", member, len(volumes))
		}
		volume := volumes[0]
		devices = []string{nvmePrefix + strings.Replace(*volume.VolumeId, "-", "", 1), awsapi.EtcdDevice}
		if attachment(volume, i.id) == types.VolumeAttachmentStateAttached {
			return nil
		}
		if volume.State == types.VolumeStateAvailable {
			input := &ec2.AttachVolumeInput{VolumeId: volume.VolumeId, InstanceId: &i.id, Device: new(awsapi.EtcdDevice)}
			if _, err := ec2.NewFromConfig(i.config).AttachVolume(ctx, input); err != nil {
				return err
			}
		}
		return engine.Transient(fmt.Errorf("%s is %s", *volume.VolumeId, volume.State))
	})
	return devices, err
}

package aws

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/etcd"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/controlplane"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
)

// Etcd returns the cluster's etcd, which is reached through its API server. A host is a member, whichever machine has its volume.
func (c *Client) Etcd() controlplane.Etcd {
	return controlplane.Etcd{Store: c.Store, Hosts: c.members, Dial: c.dialEtcd}
}

func (c *Client) members(ctx context.Context) (hosts []controlplane.Host, _ error) {
	volumes, err := c.allVolumes(ctx)
	for _, volume := range volumes {
		hosts = append(hosts, controlplane.Host{Name: volume.Name, Role: nodeconfig.ControlPlane, PeerURL: etcd.PeerURL(volume.Name)})
	}
	return hosts, err
}

// dialEtcd fails for a member whose own API server is not ready, since the next control plane must not go before that.
func (c *Client) dialEtcd(ctx context.Context, member string) (net.Conn, error) {
	// This goes by the group's state and not by EC2's, because a machine that is being terminated runs on for a while.
	groups, err := c.describeGroup(ctx, c.Long(member))
	var instances []types.Instance
	for _, group := range groups {
		instances = slices.DeleteFunc(group.Instances, func(i types.Instance) bool {
			return i.LifecycleState != types.LifecycleStateInService
		})
	}
	config, configErr := c.APIConfig(ctx)
	if err := errors.Join(err, configErr); err != nil {
		return nil, err
	}
	api, err := kubeapi.Connect(config)
	if err != nil {
		return nil, err
	}
	err = errors.New("it has no running machine")
	for _, instance := range instances {
		if err = api.SystemPodReady(ctx, "kube-apiserver-"+*instance.InstanceId); err == nil {
			return kubeapi.DialSystemPod(ctx, config, "etcd-"+*instance.InstanceId, etcd.ClientPort)
		}
	}
	return nil, err
}

func (c *Client) leaveEtcd(ctx context.Context, member string) error {
	serving, err := c.initialised(ctx)
	if !serving {
		return err
	}
	return engine.Wait(ctx, member+" to leave etcd", goneLimit, func(ctx context.Context) error {
		return c.Etcd().RemoveMember(ctx, member)
	})
}

// awaitAddons waits, once every control plane has a version, until they have moved kube-proxy and CoreDNS to it.
func (c *Client) awaitAddons(ctx context.Context, version string) error {
	groups, err := ScalingGroups(ctx, c)
	isBehind := func(m rollout.Machine) bool { return m.Version != version }
	for _, group := range groups {
		if group.Spec.Role == nodeconfig.ControlPlane && slices.ContainsFunc(group.Out.Machines(), isBehind) {
			return nil
		}
	}
	api, apiErr := c.API(ctx)
	if err := errors.Join(err, apiErr); err != nil {
		return err
	}
	return engine.Wait(ctx, "kube-proxy and CoreDNS to follow", joinLimit, func(ctx context.Context) error {
		image, err := api.ProxyImage(ctx)
		if err == nil && image != "" && image.Tag() != "v"+version {
			return engine.Transient(fmt.Errorf("kube-proxy is still %s", image))
		}
		return err
	})
}

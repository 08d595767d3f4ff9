package aws

import (
	"context"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/tasks"
)

// The ports at which the internal and the public balancer serve the API, and their tasks' names.
const (
	APIPort       = 6443
	PublicAPIPort = 443

	InternalAPI = "api-internal"
	PublicAPI   = "api-public"
)

// An Alias is what a DNS record needs to lead to a balancer.
type Alias struct {
	Host string `json:"host"`
	Zone string `json:"zone"`
}

// An Endpoint is where a LoadBalancer is reached.
type Endpoint struct {
	Alias
	public bool
	// listeners are ARNs, by port.
	listeners map[int32]string
}

// Address implements tasks.HasAddress.
func (e Endpoint) Address(service tasks.Service) string {
	if service != tasks.APIServer || e.Host == "" {
		return ""
	} else if e.public {
		return net.JoinHostPort(e.Host, strconv.Itoa(PublicAPIPort))
	}
	return net.JoinHostPort(e.Host, strconv.Itoa(APIPort))
}

// LongestAddress implements tasks.HasAddress.
func (Endpoint) LongestAddress() string {
	return strings.Repeat("x", maxELBName) + "-0123456789abcdef.elb.cn-northwest-1.amazonaws.com.cn:6443"
}

func readListeners(ctx context.Context, c *Client, object *balancerObject) error {
	in := &elb.DescribeListenersInput{LoadBalancerArn: new(string(object.ID))}
	listeners, err := awsapi.Pages(ctx, c.elb().DescribeListeners, in, &in.Marker,
		func(page *elb.DescribeListenersOutput) ([]types.Listener, *string) {
			return page.Listeners, page.NextMarker
		})
	object.Spec.Listeners, object.Out.listeners = map[int32]engine.Value[engine.ID[TargetGroup]]{}, map[int32]string{}
	for _, listener := range listeners {
		object.Out.listeners[*listener.Port] = *listener.ListenerArn
		for _, action := range listener.DefaultActions {
			object.Spec.Listeners[*listener.Port] = awsapi.Known[TargetGroup](action.TargetGroupArn)
		}
	}
	return err
}

func (b LoadBalancer) setListeners(ctx context.Context, c *Client, current balancerObject) (err error) {
	for _, port := range slices.Sorted(maps.Keys(b.Listeners)) {
		actions := []types.Action{{Type: types.ActionTypeEnumForward, TargetGroupArn: awsapi.Text(b.Listeners[port])}}
		if arn := current.Out.listeners[port]; arn == "" {
			// AWS takes a repeat of this for the same listener.
			_, err = c.elb().CreateListener(ctx, &elb.CreateListenerInput{LoadBalancerArn: new(string(current.ID)), Protocol: types.ProtocolEnumTcp, Port: &port, DefaultActions: actions})
		} else if b.Listeners[port].Get() != current.Spec.Listeners[port].Get() {
			_, err = c.elb().ModifyListener(ctx, &elb.ModifyListenerInput{ListenerArn: &arn, DefaultActions: actions})
		}
		if err != nil {
			return err
		}
	}
	for port, arn := range current.Out.listeners {
		if _, wanted := b.Listeners[port]; !wanted && err == nil {
			_, err = c.elb().DeleteListener(ctx, &elb.DeleteListenerInput{ListenerArn: &arn})
			err = awsapi.UnlessMissing(err)
		}
	}
	return err
}

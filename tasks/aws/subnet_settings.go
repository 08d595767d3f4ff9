package aws

import (
	"context"
	"maps"
	"slices"
	"strconv"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/aws/awsapi"
)

const (
	ipv6Setting     = "AssignIpv6AddressOnCreation"
	dns64Setting    = "EnableDns64"
	hostnameSetting = "PrivateDnsHostnameTypeOnLaunch"
)

// subnetSettings are EC2's defaults for the addresses and the names that machines get.
var subnetSettings = settings{ipv6Setting: "false", dns64Setting: "false", hostnameSetting: string(types.HostnameTypeIpName)}

func subnetDrift(subnet types.Subnet) []engine.Work {
	return subnetSettings.drift(settings{
		ipv6Setting:     strconv.FormatBool(sdk.ToBool(subnet.AssignIpv6AddressOnCreation)),
		dns64Setting:    strconv.FormatBool(sdk.ToBool(subnet.EnableDns64)),
		hostnameSetting: string(awsapi.OrZero(subnet.PrivateDnsNameOptionsOnLaunch).HostnameType),
	})
}

// undoSubnetDrift makes a request for each setting, since EC2 takes one at a time.
func undoSubnetDrift(ctx context.Context, c *Client, current subnetObject) error {
	off := &types.AttributeBooleanValue{Value: new(false)}
	requests := map[string]ec2.ModifySubnetAttributeInput{
		ipv6Setting:     {AssignIpv6AddressOnCreation: off},
		dns64Setting:    {EnableDns64: off},
		hostnameSetting: {PrivateDnsHostnameTypeOnLaunch: types.HostnameTypeIpName},
	}
	for _, setting := range slices.Sorted(maps.Keys(subnetSettings.toRestore(current.Unfinished))) {
		in := requests[setting]
		in.SubnetId = new(string(current.ID))
		if _, err := c.ec2().ModifySubnetAttribute(ctx, &in); err != nil {
			return err
		}
	}
	return nil
}

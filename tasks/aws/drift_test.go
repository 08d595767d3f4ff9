package aws

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/testing/testrig"
)

// The conformance suite has every other drift. The emulator cannot make these.
func TestDriftThatOnlyAWSCanHave(t *testing.T) {
	matching := func(codes string) []engine.Work {
		found := elbtypes.TargetGroup{HealthCheckProtocol: elbtypes.ProtocolEnumHttps, Matcher: &elbtypes.Matcher{HttpCode: &codes}}
		return TargetGroup{HealthPath: "/readyz"}.healthSettings().drift(readHealthCheck(found))
	}
	subnet := types.Subnet{
		EnableDns64:                   new(true),
		PrivateDnsNameOptionsOnLaunch: &types.PrivateDnsNameOptionsOnLaunch{HostnameType: types.HostnameTypeResourceName},
	}
	balancer := readBalancer(elbtypes.LoadBalancer{EnforceSecurityGroupInboundRulesOnPrivateLinkTraffic: new("off")}, nil)
	testrig.Equal(t, "the default matcher", strays(matching("200-399"), settingsPath), nil)
	testrig.Equal(t, "a matcher that takes errors", strays(matching("200-599"), settingsPath), []string{"Matcher"})
	testrig.Equal(t, "a subnet", strays(subnetDrift(subnet), settingsPath), []string{dns64Setting, hostnameSetting})
	testrig.Equal(t, "a balancer", strays(balancer.Unfinished, settingsPath), []string{privateLinkSetting})
}

func TestRoutesThatAreForOthersToKeep(t *testing.T) {
	table, _ := new(Client).readRouteTable(types.RouteTable{Routes: []types.Route{
		{DestinationCidrBlock: new("10.8.0.0/16"), GatewayId: new("vgw-1"), Origin: types.RouteOriginEnableVgwRoutePropagation},
		{DestinationCidrBlock: new(anywhere), TransitGatewayId: new("tgw-1"), Origin: types.RouteOriginCreateRoute},
		{DestinationCidrBlock: new("10.7.0.0/16"), GatewayId: new("vpce-1"), Origin: types.RouteOriginCreateRoute},
		{DestinationCidrBlock: new("10.9.0.0/16"), InstanceId: new("i-1"), Origin: types.RouteOriginCreateRoute},
	}})
	testrig.Equal(t, "the routes that go", strays(table.Unfinished, addedRoutes), []string{"10.7.0.0/16", "10.9.0.0/16"})
}

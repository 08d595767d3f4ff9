//go:build e2e && linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/testing/testrig"
)

const driftingCluster = `apiVersion: planner/v1
kind: Cluster
metadata: {name: drifting}
spec:
  provider:
    aws:
      region: eu-west-1
      zones: [eu-west-1a]
  network: {apiAccess: [203.0.113.0/24]}
  kubernetes: {version: 1.34.3}
  nodeGroups:
    - {name: control, role: control-plane, machineType: m7i.large, image: ` + awsrig.Image + `}
    - {name: web, machineType: m7i.large, image: ` + awsrig.Image + `}
    - {name: burst, manager: karpenter, max: 2, machineType: m7i.large, image: ` + awsrig.Image + `}
`

// A plainCluster is on moto itself, with nothing of the rig between the two.
type plainCluster struct {
	*awsCluster
	config sdk.Config
}

func newPlainCluster(t *testing.T) plainCluster {
	endpoint := awsrig.Start(t).URL()
	c := &awsCluster{cluster: &cluster{t: t, name: "drifting", dir: t.TempDir()}, flags: []string{"--cloud-only"}}
	c.write("cluster.yaml", driftingCluster)
	c.wrapper = append([]string{
		"env", "PLANNER_STORE=s3://store", "AWS_ENDPOINT_URL=" + endpoint, "AWS_REGION=" + awsrig.Region,
		"AWS_ACCESS_KEY_ID=test", "AWS_SECRET_ACCESS_KEY=test", "AWS_EC2_METADATA_DISABLED=true",
	}, awsrig.StartInternet(t, sites(t)).Environment()...)
	c.smallNodeup()
	c.ok("store", "create", "s3://store")
	login := credentials.NewStaticCredentialsProvider("test", "test", "")
	return plainCluster{c, sdk.Config{Region: awsrig.Region, BaseEndpoint: &endpoint, Credentials: login}}
}

func (c plainCluster) converge(flags ...string) string {
	c.t.Helper()
	plan := c.ok(append(c.args("apply", "--yes"), flags...)...)
	testrig.Contains(c.t, c.ok(c.args("plan", "--detailed-exitcode")...), "No changes")
	return plan
}

func (c plainCluster) ec2() *ec2.Client { return ec2.NewFromConfig(c.config) }

func ofTask(name string) []ec2types.Filter {
	return []ec2types.Filter{awsapi.Filter("tag:"+awsapi.NameTag, name)}
}

func (c plainCluster) securityGroup(name string) ec2types.SecurityGroup {
	found, err := c.ec2().DescribeSecurityGroups(c.t.Context(), &ec2.DescribeSecurityGroupsInput{Filters: ofTask(name)})
	testrig.Must(c.t, err)
	return found.SecurityGroups[0]
}

func (c plainCluster) routeTable(name string) ec2types.RouteTable {
	found, err := c.ec2().DescribeRouteTables(c.t.Context(), &ec2.DescribeRouteTablesInput{Filters: ofTask(name)})
	testrig.Must(c.t, err)
	return found.RouteTables[0]
}

func (c plainCluster) open(group string, port int32, source, description string) {
	_, err := c.ec2().AuthorizeSecurityGroupIngress(c.t.Context(), &ec2.AuthorizeSecurityGroupIngressInput{
		GroupId: c.securityGroup(group).GroupId,
		IpPermissions: []ec2types.IpPermission{{
			IpProtocol: new("tcp"), FromPort: &port, ToPort: &port,
			IpRanges: []ec2types.IpRange{{CidrIp: &source, Description: &description}},
		}},
	})
	testrig.Must(c.t, err)
}

// openPorts returns those that a group lets a range reach.
func (c plainCluster) openPorts(group, source string) (ports []int32) {
	for _, permission := range c.securityGroup(group).IpPermissions {
		if slices.ContainsFunc(permission.IpRanges, func(r ec2types.IpRange) bool { return *r.CidrIp == source }) {
			ports = append(ports, *permission.FromPort)
		}
	}
	return ports
}

// routeToGateway gives the private subnet a route to the internet gateway, and returns that.
func (c plainCluster) routeToGateway(destination string) string {
	found, err := c.ec2().DescribeInternetGateways(c.t.Context(), &ec2.DescribeInternetGatewaysInput{Filters: ofTask("main")})
	testrig.Must(c.t, err)
	gateway := found.InternetGateways[0].InternetGatewayId
	table := c.routeTable(privateSubnet).RouteTableId
	in := &ec2.CreateRouteInput{RouteTableId: table, DestinationCidrBlock: &destination, GatewayId: gateway}
	_, err = c.ec2().CreateRoute(c.t.Context(), in)
	testrig.Must(c.t, err)
	return *gateway
}

func (c plainCluster) hasRoute(destination string) bool {
	routes := c.routeTable(privateSubnet).Routes
	return slices.ContainsFunc(routes, func(r ec2types.Route) bool { return *r.DestinationCidrBlock == destination })
}

const (
	privateSubnet = "private-eu-west-1a"
	wholeInternet = "0.0.0.0/0"
)

func (c plainCluster) allowWorkersEverything() {
	client := iam.NewFromConfig(c.config)
	found, err := client.ListRoles(c.t.Context(), nil)
	testrig.Must(c.t, err)
	for _, role := range found.Roles {
		if strings.HasSuffix(*role.RoleName, "-worker") {
			_, err := client.PutRolePolicy(c.t.Context(), &iam.PutRolePolicyInput{
				RoleName:       role.RoleName,
				PolicyName:     new("everything"),
				PolicyDocument: new(`{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}`),
			})
			testrig.Must(c.t, err)
		}
	}
}

func (c plainCluster) openQueues() {
	const open = `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": "*", "Action": "sqs:*", "Resource": "*"}]}`
	client := sqs.NewFromConfig(c.config)
	found, err := client.ListQueues(c.t.Context(), nil)
	testrig.Must(c.t, err)
	for _, url := range found.QueueUrls {
		in := &sqs.SetQueueAttributesInput{QueueUrl: &url, Attributes: map[string]string{"Policy": open}}
		_, err := client.SetQueueAttributes(c.t.Context(), in)
		testrig.Must(c.t, err)
	}
}

func (c plainCluster) slowHealthChecks() {
	client := elb.NewFromConfig(c.config)
	found, err := client.DescribeTargetGroups(c.t.Context(), nil)
	testrig.Must(c.t, err)
	for _, group := range found.TargetGroups {
		in := &elb.ModifyTargetGroupInput{TargetGroupArn: group.TargetGroupArn, HealthCheckIntervalSeconds: new(int32(300))}
		_, err := client.ModifyTargetGroup(c.t.Context(), in)
		testrig.Must(c.t, err)
	}
}

func TestDriftIsRepairedOnAPlainMoto(t *testing.T) {
	t.Parallel()
	c := newPlainCluster(t)
	c.converge()

	c.step("what was changed is put back, with no consent", func(t *testing.T) {
		workers := c.securityGroup("worker")
		in := &ec2.RevokeSecurityGroupEgressInput{GroupId: workers.GroupId, IpPermissions: workers.IpPermissionsEgress}
		_, err := c.ec2().RevokeSecurityGroupEgress(t.Context(), in)
		testrig.Must(t, err)
		c.openQueues()
		c.slowHealthChecks()
		testrig.Contains(t, c.converge(), "~ aws.SecurityGroup/worker", "restricted instead of open",
			"~ aws.Queue/karpenter", "sqs:*", "~ aws.TargetGroup/api-internal", "300 instead of 10")
		testrig.Equal(t, "the workers' egress", len(c.securityGroup("worker").IpPermissionsEgress), 1)
	})

	c.step("what was added goes with consent, unless a controller added it or the spec now has it", func(t *testing.T) {
		const vpn = "10.9.0.0/16"
		c.open("control-plane", 22, wholeInternet, "debugging")
		c.open("api-public", 443, wholeInternet, "debugging")
		c.open("worker", 30080, wholeInternet, "kubernetes.io/rule/nlb/client=a7a67774ec364454892df58fd6be9775")
		c.open("worker", 9100, vpn, "metrics")
		c.allowWorkersEverything()
		c.routeToGateway("0.0.0.0/1")
		gateway := c.routeToGateway(vpn)
		testrig.Contains(t, c.refused(c.args("apply", "--yes")...), "--allow-delete", "worker-tcp-9100-from-"+vpn)
		testrig.Equal(t, "the control planes' open ports", c.openPorts("control-plane", wholeInternet), []int32{22})

		c.edit("      zones:", "      ingress: [{port: 9100, from: ["+vpn+"]}]\n      zones:")
		c.edit("      zones:", "      routes: [{cidr: "+vpn+", target: "+gateway+"}]\n      zones:")
		plan := c.converge("--allow-delete")
		testrig.Contains(t, plan, "Destructive: 4.", "control-plane-tcp-22-from-0.0.0.0/0", "api-public-tcp-443-from-0.0.0.0/0",
			"Policy/worker/everything", "Route/"+privateSubnet+"/0.0.0.0/1", "~ aws.SecurityGroupRule/worker-tcp-9100-from-"+vpn)
		testrig.Equal(t, "the control planes' open ports", c.openPorts("control-plane", wholeInternet), nil)
		testrig.Equal(t, "the balancer's open ports", c.openPorts("api-public", wholeInternet), nil)
		testrig.Equal(t, "the workers' open ports", c.openPorts("worker", wholeInternet), []int32{30080})
		testrig.Equal(t, "the VPN's ports", c.openPorts("worker", vpn), []int32{9100})
		testrig.Equal(t, "the routes", []bool{c.hasRoute("0.0.0.0/1"), c.hasRoute(vpn)}, []bool{false, true})
	})
}

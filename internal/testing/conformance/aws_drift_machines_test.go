//go:build e2e && linux

package conformance_test

import (
	"github.com/planner/planner/tasks/aws"
)

// machineDrifts are those of the VPC, and of the kinds that machines are made of.
func machineDrifts() awsDriftTable {
	return awsDriftTable{
		aws.VPC{}.Kind(): {List: []awsDrift{{
			Name: "DNS host names are turned off",
			Path: "dnsHostnames",
			Change: func(w *awsWorld, id string) {
				w.Do("", "ec2:ModifyVpcAttribute", "VpcId", id, "EnableDnsHostnames.Value", "false")
			},
		}}},
	}
}

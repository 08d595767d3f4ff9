package awsapi

import (
	"strconv"
	"strings"
	"testing"
)

// A running cluster's resources are found by these names. Each hash is the start of a SHA-256, of REGION/CLUSTER or of the task's name.
func TestNames(t *testing.T) {
	demo := Names{Region: "eu-west-1", Cluster: "demo"}
	long := Names{Region: "eu-west-1", Cluster: strings.Repeat("c", 200)}
	for _, test := range []struct{ what, got, want string }{
		{"a name that fits", demo.Short("api-internal", 32), "planner-971fece8-api-internal"},
		{"one that just fits", demo.Short("api-internal", 29), "planner-971fece8-api-internal"},
		{"one that is changed", demo.Short("a.b", 32), "planner-971fece8-a-b-2e7336dc"},
		{"one that is cut", demo.Short("control-plane-eu-west-1a", 32), "planner-971fece8-contro-cdea60bc"},
		{"one that is cut at a dash", demo.Short("control-plane-eu-west-1a", 34), "planner-971fece8-control-cdea60bc"},
		{"a long name", demo.Long("workers"), "planner-971fece8-workers.demo"},
		{"the length of the longest", strconv.Itoa(len(long.Long("workers"))), "128"},
		{"the usual partition", demo.Partition(), "aws"},
		{"China's", Names{Region: "cn-north-1"}.Partition(), "aws-cn"},
		{"GovCloud's", Names{Region: "us-gov-west-1"}.Partition(), "aws-us-gov"},
	} {
		if test.got != test.want {
			t.Errorf("%s is %s, want %s", test.what, test.got, test.want)
		}
	}
}

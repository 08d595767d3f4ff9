//go:build e2e && linux

package e2e

import (
	"regexp"
	"strings"
	"time"

	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/testing/testrig"
)

// planAsAReader goes through examples/ci, with a change both to the cloud and inside the cluster.
func (c *awsCluster) planAsAReader() {
	t := c.t
	c.plane.Run("apply", "-f", testrig.Root("examples", "ci", "plan-rbac.yaml"))
	c.write("reader", c.ok("kubeconfig", "--user", "ci-plan"))
	c.write("direct", regexp.MustCompile(`server: .*`).ReplaceAllString(c.read("reader"), "server: "+c.plane.Config.Host))
	reader := testrig.NewKubectl(t, c.path("direct"))
	// The server takes a moment to load a policy.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Second) {
		answer, _ := reader.Try("annotate", "--overwrite", "namespace", "default", "at="+time.Now().Format(time.RFC3339))
		if strings.Contains(answer, "may only make dry runs") {
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("the reader's write is not denied: %s", answer)
		}
	}
	for _, args := range [][]string{
		{"create", "clusterrolebinding", "more", "--clusterrole=cluster-admin", "--user=ci-plan"},
		{"create", "token", "default"},
		{"patch", "validatingadmissionpolicybinding", "ci-plan", "--type=merge", "-p", `{"spec": {"validationActions": ["Audit"]}}`},
		{"get", "--raw", "/api/v1/nodes/any/proxy/pods"},
	} {
		answer, _ := reader.Try(args...)
		if !regexp.MustCompile("(?i)forbidden|may only make dry runs").MatchString(answer) {
			t.Errorf("kubectl %v: %s", args, answer)
		}
	}

	c.edit("    aws:\n", "    aws:\n      iam: {worker: {statements: [{Effect: Allow, Action: sns:Publish, Resource: '*'}]}}\n")
	c.edit("  nodeGroups:", "  addons: [{name: aws-ebs-csi-driver, values: {controller: {replicaCount: 1}}}]\n  nodeGroups:")
	c.write("cluster.yaml", c.read("cluster.yaml")+"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: reviewed}, data: {a: b}}\n")
	c.with(func() {
		testrig.Contains(t, c.refused("kubeconfig"), "secrets/kubernetes-ca", "AccessDenied")
		testrig.Contains(t, c.refused(c.args("apply", "--yes")...), "AccessDenied")
		testrig.Contains(t, c.ok("output"), "role.worker.arn")
		plan := c.ok(c.args("plan", "--kubeconfig", "reader", "-o", "markdown", "--out", "next.plan")...)
		testrig.Contains(t, plan, "aws.Role/worker", "replicaCount", "Object/ConfigMap/default/reviewed")
	}, "AWS_ACCESS_KEY_ID="+awsrig.ReaderKey)
	c.ok(c.args("plan", "--out", "merged.plan")...)
	testrig.Equal(t, "the plan of a job that has the keys", c.read("merged.plan"), c.read("next.plan"))
	c.ok("apply", "next.plan")
	c.expectNoChanges()
}

//go:build e2e && linux

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	apiv1 "github.com/planner/planner/internal/controller/api/v1"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/testing/testrig"
)

// TestTheControllerPlansOnAWSWithARole has a cluster with a store and keys, whose machines do not run.
func TestTheControllerPlansOnAWSWithARole(t *testing.T) {
	testrig.Soak(t)
	moto := awsrig.Start(t)
	c := newAWSCluster(t, moto, smallOnAWS, "--cloud-only")
	c.smallNodeup()
	c.converge()
	taken := time.Now().Add(-3 * time.Hour).UTC().Truncate(time.Second)
	testrig.Must(t, c.keys().Put(t.Context(), rollout.SnapshotKey(taken.Format("20060102T150405Z")), []byte("a snapshot")))

	n := newTenant(t, startManagementPlane(t))
	signers := logSigners(t, moto, c.account)
	role := "arn:aws:iam::" + c.account.ID + ":role/planner"
	own := []string{"env", "AWS_ENDPOINT_URL=" + signers.url, "AWS_ACCESS_KEY_ID=controller", "AWS_SECRET_ACCESS_KEY=test"}
	n.wrapper = slices.Concat(own, c.internet.Environment())
	r := n.startReplica("--allow-role="+n.name+"="+role, "--nodeup="+c.path("builds"))
	n.setSpec("shop", c.read("cluster.yaml")+"  store: s3://"+c.bucket+"\n")
	n.add("shop", "credentials: {secretRefs: [], role: "+role+"}")

	seen := n.await("shop", apiv1.AwaitingApprovalReason)
	signers.expect(t, "role", "controller assumes "+role+" ", "role s3", "role ec2")
	testrig.Equal(t, "the last snapshot", seen.Status.LastSnapshotAt.UTC(), taken)
	testrig.Equal(t, "whether the certificates last", seen.Status.CertificatesExpireAt.After(time.Now().AddDate(0, 11, 0)), true)
	labels := fmt.Sprintf(`{name="shop",namespace=%q} `, n.name)
	page := r.awaitMetric("planner_cluster_snapshot_age_seconds" + labels + "1")
	testrig.Contains(t, page, fmt.Sprint("expiry_timestamp_seconds", labels, float64(seen.Status.CertificatesExpireAt.Unix())))

	again := n.replan("shop")
	testrig.Equal(t, "the next plan", again.Status.Plan, seen.Status.Plan)
	testrig.Lacks(t, n.published()+r.log(), "PRIVATE KEY", "ASIA")
}

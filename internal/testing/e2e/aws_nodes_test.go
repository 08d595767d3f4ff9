//go:build e2e && linux

package e2e

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/testrig"
)

// firstApply stands in for the machines, which the emulator does not run.
// Once the apply has launched a control plane, a real API server with the store's keys appears behind the balancers.
func (c *awsCluster) firstApply() (plan string) {
	t := c.t
	t.Helper()
	var stdout, stderr bytes.Buffer
	apply := c.command(c.args("apply", "--yes")...)
	apply.Stdout, apply.Stderr = &stdout, &stderr
	testrig.Must(t, apply.Start())
	ended := make(chan error, 1)
	go func() { ended <- apply.Wait() }()
	defer func() { _ = apply.Process.Kill() }()
	for !c.hasControlPlane() {
		select {
		case err := <-ended:
			t.Fatalf("the apply launched no control plane: %v\n%s%s", err, &stdout, &stderr)
		case <-time.After(time.Second):
		}
	}
	c.initialise()
	if err := <-ended; err != nil {
		t.Fatalf("planner apply: %v\n%s%s", err, &stdout, &stderr)
	}
	c.transcript.WriteString(stdout.String() + stderr.String())
	testrig.Lacks(t, stderr.String(), "Planning again")
	c.expectNoChanges()
	return stdout.String()
}

func (c *awsCluster) hasControlPlane() bool {
	return len(c.account.Do("//instanceId", "ec2:DescribeInstances", "Filter.1.Name", "tag-key", "Filter.1.Value.1", "planner/member")) > 0
}

// startPlaneWith starts an API server that has a store's keys.
func startPlaneWith(t *testing.T, keys *store.Store, flags ...string) *testrig.ControlPlane {
	ca, err := pki.LoadSigner(t.Context(), keys, pki.ClusterCA)
	testrig.Must(t, err)
	signer, err := pki.LoadSigner(t.Context(), keys, pki.ServiceAccount)
	testrig.Must(t, err)
	certificate, key, err := ca.IssueServer("kubernetes", time.Now(), time.Hour)
	testrig.Must(t, err)
	dir := testrig.WriteFiles(t, t.TempDir(), map[string]string{"ca": ca.Bundle, "certificate": certificate, "key": key})
	flags = append(flags, "--client-ca-file="+filepath.Join(dir, "ca"), "--disable-admission-plugins=ServiceAccount",
		"--tls-sni-cert-key="+filepath.Join(dir, "certificate")+","+filepath.Join(dir, "key")+":kubernetes")
	return testrig.StartAPIServer(t, signer.Key, flags...)
}

func (c *awsCluster) initialise() {
	t, keys, instances := c.t, c.keys(), c.account.Instances()
	first := slices.IndexFunc(instances, func(i awsrig.Instance) bool { return i.Member != "" })
	config, err := c.bootConfig(t.Context(), instances[first])
	testrig.Must(t, err)
	c.plane = startPlaneWith(t, keys, "--service-cluster-ip-range="+config.Network.Services.String())
	c.plane.InstallKubeadmAddons(config)
	c.internet.Balancers.Store(new(strings.TrimPrefix(c.plane.Config.Host, "https://")))

	founder := rollout.Candidate{Store: keys, Machine: "control", Instance: "i-founder"}
	testrig.Must(t, founder.Claim(t.Context()))
	testrig.Must(t, founder.Finish(t.Context()))

	c.playNodes(func(instance string) string { return instance })
}

// playNodes gives each instance a Ready Node, and each workload its pods, until the test ends.
func (c *awsCluster) playNodes(nameOf func(instance string) string) {
	t := c.t
	kube, ended := kubernetes.NewForConfigOrDie(c.plane.Config), make(chan struct{})
	t.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		for registered := map[string]bool{}; t.Context().Err() == nil; time.Sleep(time.Second) {
			c.registerNodes(t.Context(), kube, registered, nameOf)
			reportRunning(t.Context(), kube)
		}
	}()
}

func (c *awsCluster) registerNodes(ctx context.Context, kube kubernetes.Interface, registered map[string]bool, nameOf func(string) string) {
	ids := c.account.Do("//Instances/member/InstanceId", "autoscaling:DescribeAutoScalingGroups")
	ids = slices.DeleteFunc(ids, func(id string) bool { return registered[id] })
	if len(ids) == 0 {
		return
	}
	for _, i := range c.account.Instances() {
		node := &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: nameOf(i.ID)},
			Spec:       corev1.NodeSpec{ProviderID: "aws:///" + awsrig.Region + "a/" + i.ID},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		}
		if slices.Contains(ids, i.ID) && c.markAsBooted(ctx, i, node) == nil {
			_, err := kube.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
			registered[i.ID] = err == nil
		}
	}
}

// reportRunning gives each workload the status of one whose pods run. What fails is done on the next pass.
func reportRunning(ctx context.Context, kube kubernetes.Interface) {
	if list, err := kube.AppsV1().Deployments("").List(ctx, metav1.ListOptions{}); err == nil {
		for _, d := range list.Items {
			if d.Status.ObservedGeneration != d.Generation {
				n := *d.Spec.Replicas
				d.Status = appsv1.DeploymentStatus{
					ObservedGeneration: d.Generation,
					Replicas:           n,
					UpdatedReplicas:    n,
					ReadyReplicas:      n,
					AvailableReplicas:  n,
					Conditions: []appsv1.DeploymentCondition{
						{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue},
						{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
					},
				}
				_, _ = kube.AppsV1().Deployments(d.Namespace).UpdateStatus(ctx, &d, metav1.UpdateOptions{})
			}
		}
	}
	if list, err := kube.AppsV1().DaemonSets("").List(ctx, metav1.ListOptions{}); err == nil {
		for _, d := range list.Items {
			if d.Status.ObservedGeneration != d.Generation {
				d.Status = appsv1.DaemonSetStatus{ObservedGeneration: d.Generation}
				_, _ = kube.AppsV1().DaemonSets(d.Namespace).UpdateStatus(ctx, &d, metav1.UpdateOptions{})
			}
		}
	}
}

//go:build e2e && linux

package e2e

import (
	"context"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/userdata"
	"github.com/planner/planner/internal/providers/aws/awsrig"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/testrig"
)

func (c *awsCluster) keys() *store.Store {
	return store.Address{Bucket: c.bucket, Prefix: c.name, Region: awsrig.Region, Endpoint: c.account.URL}.Open()
}

var (
	configHash = regexp.MustCompile(`"sha256": *"(\w{64})"`)
	labelsFlag = regexp.MustCompile(`--node-labels=([^\s"']+)`)
	taintsFlag = regexp.MustCompile(`--register-with-taints=([^\s"']+)`)
)

// bootConfig returns what an instance's user data tells its kubelet: a stored config on aws, and two flags on eks.
func (c *awsCluster) bootConfig(ctx context.Context, i awsrig.Instance) (config nodeconfig.Config, err error) {
	document, _ := userdata.Expand(i.UserData)
	if hash := configHash.FindStringSubmatch(document); hash != nil {
		data, err := c.keys().Get(ctx, nodeconfig.Key(i.Group, hash[1]))
		if err != nil {
			return config, err
		}
		return nodeconfig.Parse[nodeconfig.Config](data)
	}
	if flag := taintsFlag.FindStringSubmatch(document); flag != nil {
		config.Taints = strings.Split(flag[1], ",")
	}
	if flag := labelsFlag.FindStringSubmatch(document); flag != nil {
		config.Labels, err = labels.ConvertSelectorToLabelsMap(flag[1])
	}
	return config, err
}

// markAsBooted gives a Node the labels and taints that its instance would register it with.
func (c *awsCluster) markAsBooted(ctx context.Context, i awsrig.Instance, node *corev1.Node) error {
	config, err := c.bootConfig(ctx, i)
	node.Labels = config.Labels
	if config.Role == nodeconfig.ControlPlane {
		node.Labels = labels.Merge(node.Labels, labels.Set{nodeconfig.ControlPlaneTaint.Key: "", corev1.LabelNodeExcludeBalancers: ""})
		node.Spec.Taints = append(node.Spec.Taints, nodeconfig.ControlPlaneTaint)
	}
	for _, text := range config.Taints {
		taint, _ := nodeconfig.ParseTaint(text) // loading has checked it
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
	return err
}

// expectNodeReadBack takes a declared label off an instance's Node, and then has its kubelet fall silent.
func (c *awsCluster) expectNodeReadBack(node, label, remedy string) {
	t := c.t
	c.plane.Run("label", "node", node, label+"-")
	testrig.Contains(t, c.ok(c.args("plan", "--cloud-only")...), "No changes")
	testrig.Contains(t, c.converge(), "~ Nodes/", node, label, "0 to create, 1 to update")
	testrig.Contains(t, c.plane.Run("get", "node", node, "--show-labels"), label+"=")

	setReady(c.plane.Kubectl, node, "Unknown")
	testrig.Contains(t, c.stderrOf(c.args("plan")...), "the Node "+node+" is NotReady: its kubelet does not report", remedy)
	outcome := c.stderrOf(c.args("apply", "--yes")...)
	testrig.Contains(t, outcome, "is not ready: the Node "+node)
	testrig.Lacks(t, outcome, "is ready")
	setReady(c.plane.Kubectl, node, "True")
}

// expectManagedNodeReadBack plays EKS, which the rig leaves without machines: it launches one for a group, with a Node that has no labels.
func (c *awsCluster) expectManagedNodeReadBack(group string) {
	parameters := append(awsrig.Tagged("instance", "kubernetes.io/cluster/"+c.name, "owned", "eks:nodegroup-name", group),
		"ImageId", awsrig.Image, "MinCount", "1", "MaxCount", "1", "SubnetId", c.managedGroups()[group].Subnets[0])
	id := c.account.Do("//instanceId", "ec2:RunInstances", parameters...)[0]
	testrig.Contains(c.t, c.stderrOf("plan", "--detailed-exitcode"), "the Node "+id+" is still to join")
	c.write("node.yaml", "{apiVersion: v1, kind: Node, metadata: {name: managed}, spec: {providerID: 'aws:///a/"+id+"'}}")
	c.plane.Run("create", "-f", c.path("node.yaml"))
	setReady(c.plane.Kubectl, "managed", "True")
	testrig.Contains(c.t, c.converge(), "~ Nodes/"+group, `managed.labels["alpha.eksctl.io/nodegroup-name"]`)
	c.account.Do("", "ec2:TerminateInstances", "InstanceId.1", id)
	c.plane.Run("delete", "node", "managed")
}

// expectAnotherClusterRefused takes a kubeconfig whose server has a CA of its own.
func (c *awsCluster) expectAnotherClusterRefused() {
	other := httptest.NewTLSServer(http.NotFoundHandler())
	defer other.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: other.Certificate().Raw})
	kubeconfig, err := kubeapi.WriteKubeconfig("other", "user",
		&clientapi.Cluster{Server: other.URL, CertificateAuthorityData: authority}, &clientapi.AuthInfo{Token: "token"})
	testrig.Must(c.t, err)
	c.write("other", string(kubeconfig))
	testrig.Contains(c.t, c.refused(c.args("plan", "--kubeconfig", "other")...), "cannot be taken for the cluster "+c.name)
}

package eks

import (
	"context"
	"fmt"
	"slices"
	"time"

	ekssdk "github.com/aws/aws-sdk-go-v2/service/eks"
	corev1 "k8s.io/api/core/v1"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/tasks/aws"
)

const (
	// drainingTag is on a group whose Nodes may be cordoned, so that they are put back if the group stays after all.
	drainingTag  = "planner/draining"
	drainingWork = "draining"
	// leavingTaint keeps pods off any node that the group still launches, and tells an autoscaler that such a node is of no use.
	leavingTaint = "planner/leaving:NoSchedule"

	readyLimit = 20 * time.Minute
)

// drainNodes takes some of a group's Nodes out of their Services' balancers, and empties them.
func drainNodes(ctx context.Context, c *aws.Client, kube *kubeapi.Client, group nodeGroupObject, nodes []corev1.Node) error {
	if len(nodes) == 0 {
		return nil
	}
	var instances []string
	for _, node := range nodes {
		instances = append(instances, kubeapi.InstanceOf(&node))
	}
	drainer := rollout.Drainer{API: kube, Force: c.Run.ForceDrain, Survey: group.Out.survey, LeaveBalancers: c.LeavingServices(instances)}
	return drainer.Drain(ctx, namesOf(nodes))
}

// nodesIn returns the Nodes that a group has now.
func nodesIn(ctx context.Context, kube *kubeapi.Client, group engine.ID[NodeGroup]) ([]corev1.Node, error) {
	// No Node has this name, so no pods are read.
	survey, err := kube.Survey(ctx, "-")
	return slices.DeleteFunc(survey.Nodes, func(node corev1.Node) bool { return node.Labels[nodeGroupLabel] != string(group) }), err
}

func namesOf(nodes []corev1.Node) (names []string) {
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	return names
}

// onMachines returns those of some Nodes that are on one of some instances.
func onMachines(nodes []corev1.Node, ids []string) []corev1.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node corev1.Node) bool { return !slices.Contains(ids, kubeapi.InstanceOf(&node)) })
}

// usable returns the names of the Nodes that can take pods.
func usable(nodes []corev1.Node) []string {
	return namesOf(slices.DeleteFunc(nodes, func(node corev1.Node) bool {
		return node.Spec.Unschedulable || kubeapi.NotReady(&node) != nil
	}))
}

// drainGroup empties a group that is to be deleted. EKS would evict all its pods at once, and ignore their budgets after a few minutes.
func drainGroup(ctx context.Context, c *aws.Client, group nodeGroupObject) error {
	kube, err := c.API(ctx)
	if err != nil {
		return err
	}
	nodes, err := nodesIn(ctx, kube, group.ID)
	if err != nil || len(nodes) == 0 {
		return err
	}
	if err := awaitSuccessor(ctx, c, kube, group, len(nodes)); err != nil {
		return err
	}
	if err := addTags(ctx, c, group.Out.arn, aws.AllTags{drainingTag: "true"}); err != nil {
		return err
	}
	if err := stopGrowth(ctx, c, group); err != nil {
		return err
	}
	// The Nodes are read again after each pass, since a machine may have been on its way.
	var drained []string
	for {
		nodes, err := nodesIn(ctx, kube, group.ID)
		left := slices.DeleteFunc(nodes, func(node corev1.Node) bool { return slices.Contains(drained, node.Name) })
		if err != nil || len(left) == 0 {
			return err
		}
		if err := drainNodes(ctx, c, kube, group, left); err != nil {
			return err
		}
		drained = append(drained, namesOf(left)...)
	}
}

// awaitSuccessor waits until the group that takes this one's place, if there is one, has its nodes Ready.
func awaitSuccessor(ctx context.Context, c *aws.Client, kube *kubeapi.Client, group nodeGroupObject, most int) error {
	return engine.Wait(ctx, "the new group's nodes to be Ready", readyLimit, func(ctx context.Context) error {
		groups, err := listNodeGroups(ctx, c)
		if err != nil {
			return err
		}
		var lacking error
		for _, other := range groups {
			if other.Name != group.Name || other.ID == group.ID || other.Out.failure != "" || other.HasUnfinished(drainingWork) {
				continue
			}
			nodes, err := nodesIn(ctx, kube, other.ID)
			ready, needed := len(usable(nodes)), min(most, int(other.Out.size))
			if err != nil || ready >= needed {
				return err
			}
			lacking = fmt.Errorf("%s has %d of %d", other.ID, ready, needed)
		}
		return engine.Transient(lacking)
	})
}

// stopGrowth keeps an autoscaler and EKS's repair from filling a group again. An update undoes it, as it would any other drift.
func stopGrowth(ctx context.Context, c *aws.Client, group nodeGroupObject) error {
	if group.Out.failure != "" { // EKS takes no update of a group that has failed.
		return nil
	}
	current, err := awaitIdle(ctx, c, readNodeGroup, group.ID)
	if err != nil {
		return err
	}
	closed := current.Spec
	closed.MaxSize = max(current.Out.size, 1)
	closed.Repair = false
	if !slices.Contains(closed.Taints, leavingTaint) {
		closed.Taints = append(slices.Clone(closed.Taints), leavingTaint)
	}
	err = closed.updateSettings(ctx, c, current)
	// EKS refuses updates of a group with some issues, for which replacing the group is the remedy.
	if len(current.Out.issues) > 0 && awsapi.Code(err) == "InvalidRequestException" {
		engine.ReportProgress(ctx, "EKS will not stop the group from growing, so any new node is drained too: "+err.Error())
		return nil
	}
	return err
}

// abandonDrain lets pods back on the Nodes of a group whose drain was cut short, and which is not being deleted.
func abandonDrain(ctx context.Context, c *aws.Client, group nodeGroupObject) error {
	if c.CloudOnly {
		return fmt.Errorf("an earlier run has cordoned the nodes of %s; apply without --cloud-only", group.ID)
	}
	kube, err := c.API(ctx)
	if err != nil {
		return err
	}
	nodes, err := nodesIn(ctx, kube, group.ID)
	if err != nil {
		return err
	}
	for _, name := range namesOf(nodes) {
		if err := kube.Cordon(ctx, name, false); err != nil {
			return err
		}
	}
	return removeTags(ctx, c, group.Out.arn, drainingTag)
}

// Delete drains the group first, unless the whole cluster is going.
func (NodeGroup) Delete(ctx context.Context, c *aws.Client, object nodeGroupObject) error {
	if !c.Destroying && !c.CloudOnly && object.Out.failure != deleting {
		if err := drainGroup(ctx, c, object); err != nil {
			return awsapi.UnlessMissing(err)
		}
	}
	return deleteAndWait(ctx, c, readNodeGroup, object, func(ctx context.Context) error {
		_, err := api(c).DeleteNodegroup(ctx, &ekssdk.DeleteNodegroupInput{ClusterName: &c.Cluster, NodegroupName: new(string(object.ID))})
		return err
	})
}

package system

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/kubeaddons"
	"github.com/planner/planner/internal/kube/kubeapi"
)

// joinTime is as long as a machine may take from its launch to its Node.
const joinTime = 10 * time.Minute

// A Survey is how a cluster departs from a working one. The zero Survey finds nothing amiss.
type Survey struct {
	// Nodes and Addons are what planner can repair: by group, and by add-on.
	Nodes  map[string]Drift[NodeState]
	Addons map[kubeaddons.Name]Drift[kubeaddons.Fields]
	// Evictions are what the repair of each group's Nodes destroys.
	Evictions map[string][]engine.Loss
	// PlainSecrets says that Secrets from before encryption was turned on are yet to be stored again.
	PlainSecrets bool
	// Problems are what it cannot repair.
	Problems []Problem
	// IsForecast says that there is no cluster yet.
	IsForecast bool
}

// A Drift holds the things that differ, by name.
type Drift[T any] struct{ Found, Wanted map[string]T }

func (d Drift[T]) with(name string, found, wanted T) Drift[T] {
	if d.Found == nil {
		d = Drift[T]{map[string]T{}, map[string]T{}}
	}
	d.Found[name], d.Wanted[name] = found, wanted
	return d
}

// A Problem is something that keeps a cluster from being ready.
type Problem struct {
	// Text names the subject, the cause and any remedy.
	Text string
	// Awaited problems should pass by themselves, so an apply waits for that.
	Awaited bool
}

// Drifted returns the names of the Nodes and add-ons that an apply would repair.
func (s Survey) Drifted() (names []string) {
	for _, drift := range s.Nodes {
		names = slices.AppendSeq(names, maps.Keys(drift.Found))
	}
	for addon := range s.Addons {
		names = append(names, string(addon))
	}
	if s.PlainSecrets {
		names = append(names, "the stored Secrets")
	}
	slices.Sort(names)
	return names
}

// Survey reads the Nodes and the add-ons. An error that may pass is Transient.
func (c *Cluster) Survey(ctx context.Context, config *rest.Config, machines []Machine) (Survey, error) {
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return Survey{}, err
	}
	nodes, err := kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return Survey{}, kubeapi.Classify(err)
	}
	survey := Survey{
		Nodes:     map[string]Drift[NodeState]{},
		Addons:    map[kubeaddons.Name]Drift[kubeaddons.Fields]{},
		Evictions: map[string][]engine.Loss{},
	}
	c.surveyNodes(&survey, nodes.Items, machines)
	for group, drift := range survey.Nodes {
		if survey.Evictions[group], err = evictions(ctx, kube, drift.Wanted); err != nil {
			return Survey{}, err
		}
	}
	if err := c.surveyAddons(ctx, &survey, kube); err != nil {
		return Survey{}, err
	}
	if err := c.surveySecrets(ctx, &survey, config); err != nil {
		return Survey{}, err
	}
	if err := c.surveyPods(ctx, &survey, kube, len(nodes.Items) > 0); err != nil {
		return Survey{}, err
	}
	return survey, nil
}

func (c *Cluster) surveyNodes(survey *Survey, nodes []corev1.Node, machines []Machine) {
	byMachine := map[string]*corev1.Node{}
	for i := range nodes {
		node := &nodes[i]
		byMachine[node.Name] = node
		byMachine[kubeapi.InstanceOf(node)] = node
	}
	var problems nodeProblems
	known := map[*corev1.Node]bool{}
	for _, machine := range machines {
		node := byMachine[machine.Name]
		known[node] = true
		if marks, declared := c.Groups[machine.Group]; declared && machine.Stays {
			c.surveyMachine(survey, &problems, machine, node, marks)
		}
	}
	for i := range nodes {
		if cause := kubeapi.NotReady(&nodes[i]); cause != nil && !known[&nodes[i]] {
			problems.add(nodes[i].Name, Problem{Text: notReady(cause)})
		}
	}
	survey.Problems = append(survey.Problems, problems.merged()...)
}

// surveyMachine records what is wrong with a machine's Node. node is nil for a machine that has none.
func (c *Cluster) surveyMachine(survey *Survey, problems *nodeProblems, machine Machine, node *corev1.Node, marks kubeapi.LabelsAndTaints) {
	name, status := machine.Name, statusOf(node)
	if node != nil {
		name = node.Name
	}
	found, wanted := NodeState{}, NodeState{}
	switch {
	case !machine.Running: // its group starts it
	case status != Running && c.RestartKubelet != nil:
		found.Status, wanted.Status = status, Running
	case status == Missing && time.Since(machine.Launched) < joinTime:
		problems.add(name, Problem{Text: "still to join"})
	case status != Running:
		problems.add(name, Problem{Text: string(status) + "; " + machine.Remedy})
	case kubeapi.NotReady(node) == nil:
	case !c.HasPodNetwork:
		problems.add(name, Problem{Text: notReady(kubeapi.NotReady(node)) + "; spec.network.cni is none, so install a pod network"})
	default:
		// Where a cloud adds and removes machines by itself, there may always be one that is not Ready yet.
		problems.add(name, Problem{Text: notReady(kubeapi.NotReady(node)) + "; " + machine.Remedy, Awaited: c.RestartKubelet != nil})
	}
	if !machine.Outdated && (node != nil || found.Status != "") {
		found.LabelsAndTaints, wanted.LabelsAndTaints = marks.Compare(node)
		found.addUnwanted(node, c.Unwanted[machine.Group])
	}
	if wanted.Status != "" || wanted.hasLabelsOrTaints() || found.hasLabelsOrTaints() {
		survey.Nodes[machine.Group] = survey.Nodes[machine.Group].with(name, found, wanted)
	}
}

func notReady(cause error) string { return "NotReady (" + strings.TrimSuffix(cause.Error(), ".") + ")" }

// nodeProblems puts the Nodes that have the same problem in one sentence.
type nodeProblems struct{ nodes map[Problem][]string }

func (t *nodeProblems) add(node string, problem Problem) {
	if t.nodes == nil {
		t.nodes = map[Problem][]string{}
	}
	t.nodes[problem] = append(t.nodes[problem], node)
}

func (t *nodeProblems) merged() (problems []Problem) {
	for problem, nodes := range t.nodes {
		slices.Sort(nodes)
		subject := "the Node " + nodes[0] + " is"
		if len(nodes) > 1 {
			subject = "the Nodes " + strings.Join(nodes, ", ") + " are"
		}
		problems = append(problems, Problem{Text: fmt.Sprintf("%s %s", subject, problem.Text), Awaited: problem.Awaited})
	}
	slices.SortFunc(problems, func(a, b Problem) int { return strings.Compare(a.Text, b.Text) })
	return problems
}

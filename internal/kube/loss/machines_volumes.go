package loss

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/planner/planner/internal/kube/kubeapi"
)

// nodeKey matches the labels by which a volume is pinned to one machine, such as kubernetes.io/hostname,
// topology.topolvm.io/node and openebs.io/nodeid. The label of a zone or a location does not match.
var nodeKey = regexp.MustCompile(`(?i)(^|[/._-])(host|node)[._-]?(name|id)?$`)

// places says where the volumes of a survey keep their data.
type places struct {
	nodes map[string]*corev1.Node
	// users are the Nodes of the pods that mount each claim.
	users map[string][]string
	// scratch are the claims of ephemeral volumes, which last only as long as their pod, as an emptyDir does.
	scratch map[string]bool
}

func newPlaces(survey kubeapi.Survey) places {
	p := places{nodes: map[string]*corev1.Node{}, users: map[string][]string{}, scratch: map[string]bool{}}
	for i, node := range survey.Nodes {
		p.nodes[node.Name] = &survey.Nodes[i]
	}
	for _, pod := range survey.Pods {
		for _, volume := range pod.Spec.Volumes {
			if volume.Ephemeral != nil {
				p.scratch[pod.Namespace+"/"+pod.Name+"-"+volume.Name] = true
			}
			if volume.PersistentVolumeClaim != nil && pod.Spec.NodeName != "" {
				claim := pod.Namespace + "/" + volume.PersistentVolumeClaim.ClaimName
				p.users[claim] = append(p.users[claim], pod.Spec.NodeName)
			}
		}
	}
	return p
}

// node stands in for a Node that has been deleted, since its machine may still have data.
func (p places) node(name string) *corev1.Node {
	if node := p.nodes[name]; node != nil {
		return node
	}
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}}}
}

// holders returns the Nodes, among the given ones, that have or may have a volume's data.
func (p places) holders(volume corev1.PersistentVolume, nodes []string) []string {
	var holders []string
	for _, name := range nodes {
		if p.holds(p.node(name), volume) {
			holders = append(holders, name)
		}
	}
	return holders
}

func (p places) holds(node *corev1.Node, volume corev1.PersistentVolume) bool {
	onDisk := volume.Spec.Local != nil || volume.Spec.HostPath != nil
	hasDriver := volume.Spec.CSI != nil || volume.Spec.FlexVolume != nil
	if (!onDisk && !hasDriver) || p.scratch[claimOf(volume)] {
		return false
	}
	terms := termsOf(volume)
	for _, term := range terms {
		if len(pinsWith(term, node)) > 0 {
			return true
		}
	}
	if !onDisk {
		return false
	}
	// A folder may have data on every Node that could mount it, since its pods may have been there before.
	if fits(volume, node) || slices.Contains(p.users[claimOf(volume)], node.Name) {
		return true
	}
	if !slices.ContainsFunc(terms, namesNoMachine) {
		return false
	}
	// Labels change. If this Node's are unknown, or no Node has the volume's any more, nothing says where its data is.
	return p.nodes[node.Name] == nil || !p.anyFits(volume)
}

func fits(volume corev1.PersistentVolume, node *corev1.Node) bool {
	if len(termsOf(volume)) == 0 {
		return true
	}
	// The API server has checked the selector.
	matches, _ := nodeaffinity.NewLazyErrorNodeSelector(volume.Spec.NodeAffinity.Required).Match(node)
	return matches
}

func (p places) anyFits(volume corev1.PersistentVolume) bool {
	for _, node := range p.nodes {
		if fits(volume, node) {
			return true
		}
	}
	return false
}

func namesMachines(requirement corev1.NodeSelectorRequirement) bool {
	isName := requirement.Key == metav1.ObjectNameField || nodeKey.MatchString(requirement.Key)
	return isName && requirement.Operator == corev1.NodeSelectorOpIn
}

func namesNoMachine(term corev1.NodeSelectorTerm) bool {
	return !slices.ContainsFunc(slices.Concat(term.MatchFields, term.MatchExpressions), namesMachines)
}

func termsOf(volume corev1.PersistentVolume) []corev1.NodeSelectorTerm {
	if volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
		return nil
	}
	return volume.Spec.NodeAffinity.Required.NodeSelectorTerms
}

// pinsWith returns the machines that a term names, if the Node is among them.
func pinsWith(term corev1.NodeSelectorTerm, node *corev1.Node) []string {
	for _, requirement := range slices.Concat(term.MatchFields, term.MatchExpressions) {
		if !namesMachines(requirement) {
			continue
		}
		label, hasLabel := node.Labels[requirement.Key]
		if slices.Contains(requirement.Values, node.Name) || (hasLabel && slices.Contains(requirement.Values, label)) {
			return requirement.Values
		}
	}
	return nil
}

func claimOf(volume corev1.PersistentVolume) string {
	if volume.Spec.ClaimRef == nil {
		return ""
	}
	return volume.Spec.ClaimRef.Namespace + "/" + volume.Spec.ClaimRef.Name
}

// BoundOnlyTo returns the names of the bound volumes that have all their data on one Node.
// A new machine with its name would serve their claims from an empty folder.
func BoundOnlyTo(survey kubeapi.Survey, name string) []string {
	places := newPlaces(survey)
	node := places.node(name)
	allowsOthers := func(term corev1.NodeSelectorTerm) bool { return len(pinsWith(term, node)) != 1 }
	var volumes []string
	for _, volume := range survey.Volumes {
		isBound := volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.UID != "" && volume.Status.Phase == corev1.VolumeBound
		terms := termsOf(volume)
		if isBound && places.holds(node, volume) && len(terms) > 0 && !slices.ContainsFunc(terms, allowsOthers) {
			volumes = append(volumes, volume.Name)
		}
	}
	return volumes
}

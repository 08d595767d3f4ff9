package helm

import (
	"context"
	"path"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/planner/planner/internal/kube/objects"
)

// Kind stands for Helm releases in a cluster's inventory.
var Kind = schema.GroupKind{Group: "helm.sh", Kind: "Release"}

// A Release is a name in a cluster, whether or not anything is installed under it.
type Release struct {
	// Client and Run are nil while there is no cluster to ask.
	Client *objects.Client
	Run    *Run

	Namespace, Name string
	// Adopt lets it take over objects that nothing manages.
	Adopt bool
	// DeleteData lets it delete Namespaces, definitions, volume claims and the workloads of Kustomizations.
	DeleteData bool
	// Timeout bounds each wait.
	Timeout time.Duration
}

// Path gives the namespace and the name.
func (r Release) Path() string { return r.Namespace + "/" + r.Name }

// Settings are everything that a revision is made from.
type Settings struct {
	Origin
	Source *Chart
	Values
	// StandIns says that the secret values are not the real ones.
	StandIns bool
	// Skipped are patterns for the names of the objects in crds/ that planner leaves alone.
	Skipped []string
	// KubeVersion, if set, is the range of Kubernetes's versions that the chart needs, in place of the one that it declares.
	KubeVersion string
	Surroundings
}

func (s Settings) skips(key objects.Key) bool {
	return slices.ContainsFunc(s.Skipped, func(pattern string) bool {
		matches, _ := path.Match(pattern, key.Name) // Loading has checked the pattern.
		return matches
	})
}

// Surroundings are what the rest of the input puts in the cluster.
type Surroundings struct {
	// Input has all the input's objects. Ahead are the ones that are applied before the release.
	Input objects.Set
	Ahead []*objects.Object
	// Releases names all the spec's releases. After are the ones that are applied before this one.
	Releases, After []string
	// Unsettled says that something that comes before it has a change pending.
	Unsettled bool
	// Kubernetes is the version to render for while there is no cluster. It may be empty.
	Kubernetes string
}

// A Run is what the releases of one walk of the graph know of each other. The zero Run is ready to use.
type Run struct {
	mutex           sync.Mutex
	plans           map[string]*Plan
	definitionLocks sync.Map // of *sync.Mutex, by objects.Key
}

// Owned returns the cluster's releases.
func Owned(ctx context.Context, client *objects.Client) ([]Release, error) {
	if !client.Tracks(objects.Key{GroupKind: Kind}) {
		return nil, nil
	}
	revisions, err := client.SecretNames(ctx, metav1.NamespaceAll, "owner=helm,"+client.Selector())
	if err != nil {
		return nil, err
	}
	var releases []Release
	for _, revision := range revisions {
		r := Release{Client: client, Namespace: revision.Namespace, Name: revision.Labels["name"]}
		if !slices.Contains(releases, r) {
			releases = append(releases, r)
		}
	}
	return releases, nil
}

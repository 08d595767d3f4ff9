package cli

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/afero"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/kube/kubeaddons"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/testrig"
)

// A storedServer stands in for the API server of testdata/state-v1. It has kubeadm's add-ons, which run, and nothing else.
type storedServer struct {
	objects sync.Map // of *unstructured.Unstructured, by path
}

func (s *storedServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	reply := json.NewEncoder(w)
	stored, found := s.objects.Load(r.URL.Path)
	switch {
	case r.Method == http.MethodPost:
		object := &unstructured.Unstructured{}
		_ = json.NewDecoder(r.Body).Decode(object)
		_ = unstructured.SetNestedField(object.Object, int64(1), "status", "availableReplicas")
		_ = unstructured.SetNestedField(object.Object, int64(1), "status", "observedGeneration")
		s.objects.Store(path.Join(r.URL.Path, object.GetName()), object)
		_ = reply.Encode(object)
	case r.URL.Path == "/apis/rbac.authorization.k8s.io/v1":
		_ = reply.Encode(metav1.APIResourceList{APIResources: []metav1.APIResource{
			{Name: "clusterroles", Kind: "ClusterRole"},
			{Name: "clusterrolebindings", Kind: "ClusterRoleBinding"},
		}})
	case r.URL.Path == "/apis/storage.k8s.io/v1":
		_ = reply.Encode(metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: "storageclasses", Kind: "StorageClass"}}})
	case strings.Contains(r.URL.Path, "/storageclasses/") && r.Method == http.MethodGet:
		http.NotFound(w, r)
	case r.Method == http.MethodPatch && !found && r.URL.Query().Has("dryRun"): // An apply would create the object as it is.
		object, _ := io.ReadAll(r.Body) // The server closes the body once the reply has begun.
		_, _ = w.Write(object)
	case found:
		_ = reply.Encode(stored)
	case r.Method != http.MethodDelete && (strings.Contains(r.URL.Path, "/namespaces/") || strings.Contains(r.URL.Path, "/rbac.")):
		http.NotFound(w, r)
	default: // an empty list, or an empty version
		_ = reply.Encode(struct{}{})
	}
}

// publishCA lets planner see that the server is the stored cluster's.
func (s *storedServer) publishCA(t *testing.T) {
	from := store.Open(afero.NewOsFs(), testrig.Root("testdata", "state-v1", "store", "demo"))
	keyset, _, err := pki.Keysets.Row(pki.ClusterCA).Read(t.Context(), from)
	testrig.Must(t, err)
	bundle, err := keyset.Bundle()
	testrig.Must(t, err)
	published := &unstructured.Unstructured{}
	published.SetAPIVersion("v1")
	published.SetKind("ConfigMap")
	testrig.Must(t, unstructured.SetNestedField(published.Object, bundle, "data", "ca.crt"))
	s.objects.Store("/api/v1/namespaces/kube-system/configmaps/kube-root-ca.crt", published)
}

// storedLogin returns the way to a storedServer.
func storedLogin(t *testing.T) *rest.Config {
	stored := &storedServer{}
	stored.publishCA(t)
	server := httptest.NewServer(stored)
	t.Cleanup(server.Close)
	login := &rest.Config{Host: server.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}}

	fsys := afero.NewOsFs()
	paths, err := afero.Glob(fsys, testrig.Root("testdata", "state-v1", "store", "demo", nodeconfig.Key("control", "*")))
	testrig.Must(t, err)
	data, err := afero.ReadFile(fsys, paths[0])
	testrig.Must(t, err)
	config, err := nodeconfig.Parse[nodeconfig.Config](data)
	testrig.Must(t, err)
	for _, name := range []kubeaddons.Name{kubeaddons.CoreDNS, kubeaddons.KubeProxy} {
		addon := kubeaddons.Addon{Name: name, Kube: kubernetes.NewForConfigOrDie(login), Settings: kubeaddons.SettingsOf(config)}
		missing, err := addon.Compare(t.Context())
		testrig.Must(t, err)
		testrig.Must(t, addon.Repair(t.Context(), slices.Collect(maps.Keys(missing))))
	}
	return login
}

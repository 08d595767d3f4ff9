//go:build e2e && linux

package conformance_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/helm"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/testing/conformance"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/tasks/kube"
)

// TestKubeKinds runs against a real API server.
func TestKubeKinds(t *testing.T) {
	plane := testrig.StartControlPlane(t)
	world := func(t *testing.T) *kubeWorld { return newKubeWorld(t, plane) }
	object := func(kind string, base, changed kube.Document, fixed ...string) conformance.Entry[*kubeWorld, kube.Object] {
		return conformance.Entry[*kubeWorld, kube.Object]{
			World:   world,
			Base:    kube.Object{Document: base},
			Changed: kube.Object{Document: changed},
			Fixed:   append(fixed, "Late", "LateMetadata"),
			Declare: func(w *kubeWorld, o kube.Object) {
				document, key := w.document(kind, o.Document)
				engine.Add(w.scope, key.String(), kube.Object{Document: document})
			},
		}
	}
	conformance.Run(t, object("Secret",
		kube.Document{Manifest: []byte(`{"apiVersion": "v1"}`), Data: []byte(`{"data": {"a": "YQ=="}}`)},
		kube.Document{Data: []byte(`{"metadata": {"labels": {"a": ""}}, "data": {"b": "Yg=="}}`)}, "Manifest", "Schema"))

	const definition = `{"apiVersion": "apiextensions.k8s.io/v1",
		"spec": {"group": "WORLD.test", "scope": "Cluster", "names": {"kind": "Thing", "plural": "things"}}}`
	const versions = `{"spec": {"versions": [{"name": "v1", "served": true, "storage": true,
		"schema": {"openAPIV3Schema": {"type": "object", "description": "%s"}}}]}}`
	conformance.Run(t, object(objects.Definition.Kind,
		kube.Document{Manifest: []byte(definition), Schema: fmt.Appendf(nil, versions, "one")},
		kube.Document{Schema: fmt.Appendf(nil, versions, "two")}, "Manifest", "Data"))

	kustomization := func(prune bool, path string) kube.Kustomization {
		const manifest = `{"apiVersion": "kustomize.toolkit.fluxcd.io/v1",
			"spec": {"interval": "1h", "prune": %t, "sourceRef": {"kind": "Bucket", "name": "a"}}}`
		return kube.Kustomization{Document: kube.Document{
			LateMetadata: kube.LateMetadata{Annotations: map[string]engine.Value[string]{"example.test/path": engine.Known(path)}},
			Late:         map[string]engine.Value[json.RawMessage]{"path": engine.Known(json.RawMessage(strconv.Quote(path)))},
			Manifest:     fmt.Appendf(nil, manifest, prune),
		}}
	}
	conformance.Run(t, conformance.Entry[*kubeWorld, kube.Kustomization]{
		World: world, Base: kustomization(true, "./one"), Changed: kustomization(false, "./two"), Fixed: []string{"Schema", "Data"},
		Declare: func(w *kubeWorld, k kube.Kustomization) {
			document, key := w.document(objects.Kustomization.Kind, k.Document)
			document.Late, document.LateMetadata = k.Late, k.LateMetadata
			engine.Add(w.scope, key.Path(), kube.Kustomization{Document: document})
		},
	})

	chart, _, err := helm.OpenLocal(afero.NewOsFs(), testrig.WriteFiles(t, t.TempDir(), map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: subject, version: 1.0.0}",
		// A new value renames the object, so an upgrade that is cut short has something to leak.
		"templates/subject.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Values.name }}\n",
	}))
	testrig.Must(t, err)
	conformance.Run(t, conformance.Entry[*kubeWorld, kube.Addon]{
		World: world,
		Base: kube.Addon{
			Chart:   "one",
			Version: "1.0.0",
			Digest:  "1",
			Values:  engine.Known(json.RawMessage(`{"name":"one"}`)),
			Source:  chart,
		},
		Changed: kube.Addon{
			Chart: "two", Version: "2.0.0", Digest: "2", Values: engine.Known(json.RawMessage(`{"name":"two"}`)), Needs: []string{"a/b"},
			SecretValues: map[string]engine.Value[string]{"auth.key": engine.Known("secret")},
			Patches:      helm.Patches{"ConfigMap/one": json.RawMessage(`{"data":{"patched":"yes"}}`)},
		},
		Declare: func(w *kubeWorld, a kube.Addon) { engine.Add(w.scope, w.name+"/subject", a) },
	})
}

// A kubeWorld is a namespace, and an owner of the same name.
type kubeWorld struct {
	t      *testing.T
	name   string
	fuse   testrig.Fuse
	fused  *rest.Config
	direct *objects.Client
	scope  *engine.Scope[*kube.Client]
}

func newKubeWorld(t *testing.T, plane *testrig.ControlPlane) *kubeWorld {
	w := &kubeWorld{t: t, name: "kinds-" + strings.ToLower(rand.Text()[:6]), fused: rest.CopyConfig(plane.Config)}
	w.fused.Wrap(w.fuse.Transport)
	var err error
	w.direct, err = objects.Connect(t.Context(), plane.Config, objects.Home{Owner: w.name, Namespace: "kube-system"})
	testrig.Must(t, err)
	testrig.Must(t, w.direct.EnsureNamespace(t.Context(), w.name))
	return w
}

func (w *kubeWorld) definitionName() string { return "things." + w.name + ".test" }

// document puts an object together again from its fields.
func (w *kubeWorld) document(kind string, fields kube.Document) (kube.Document, objects.Key) {
	merged, err := helm.Merge(bytes.ReplaceAll(fields.Manifest, []byte("WORLD"), []byte(w.name)), fields.Schema, nil)
	if err == nil && fields.Data != nil {
		merged, err = helm.Merge(merged, fields.Data, nil)
	}
	o := &objects.Object{}
	testrig.Must(w.t, errors.Join(err, utiljson.Unmarshal(merged, &o.Object)))
	o.SetKind(kind)
	if kind == objects.Definition.Kind {
		o.SetName(w.definitionName())
	} else {
		o.SetName("subject")
		o.SetNamespace(w.name)
	}
	return kube.NewDocument(o, kube.Source{}), objects.KeyOf(o)
}

func (w *kubeWorld) Fuse() *testrig.Fuse { return &w.fuse }

func (w *kubeWorld) Start(bool) *engine.Graph {
	g := engine.NewGraph(w.name)
	definition := kube.AddressOf(objects.Key{GroupKind: objects.Definition, Name: w.definitionName()})
	policy := kube.Policy{Timeout: time.Minute, Cascade: []engine.Address{definition}}
	w.scope = engine.NewScope(g, "kubernetes", engine.Lookup(engine.NewScope(g, "server", engine.Known(w.fused)), "client",
		func(ctx context.Context, config *rest.Config) (*kube.Client, error) {
			client, err := objects.Connect(ctx, config, w.direct.Home)
			return &kube.Client{Objects: client, Policy: policy}, err
		}))
	kube.Manage(w.scope)
	return g
}

func (w *kubeWorld) Leaks() (leaks []string) {
	for _, kind := range []schema.GroupKind{objects.Secret, objects.ConfigMap, objects.Kustomization, objects.Definition} {
		all, err := w.direct.List(w.t.Context(), kind, "")
		testrig.Must(w.t, err)
		for _, o := range all {
			if (o.GetNamespace() == w.name && o.GetName() != "kube-root-ca.crt") || o.GetName() == w.definitionName() {
				leaks = append(leaks, objects.KeyOf(o).String())
			}
		}
	}
	testrig.Must(w.t, w.direct.DeleteInventory(w.t.Context()))
	return leaks
}

package kustomize

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/planner/planner/internal/text/decode"
)

// library lets one build run at a time, since the library keeps its OpenAPI schema in variables of its package.
var library sync.Mutex

// An Object is one that a kustomization has built.
type Object struct {
	// Document has the positions of the object's source.
	*decode.Document
	// Generated says that a generator made it.
	Generated bool
}

// Build returns the objects of a tree that Open found no problem in.
func (t *Tree) Build() ([]Object, decode.Problems) {
	built, err := t.run()
	if err != nil {
		return nil, decode.Problems{t.explain(err)}
	}
	var objects []Object
	for _, r := range built.Resources() {
		objects = append(objects, t.object(r))
	}
	return objects, t.problems
}

func (t *Tree) run() (_ resmap.ResMap, err error) {
	library.Lock()
	defer library.Unlock()
	for _, k := range t.kustomizations {
		if len(k.OpenAPI) > 0 {
			defer openapi.ResetOpenAPI() // The next build would otherwise go by this one's schema.
			openapi.ResetOpenAPI()
			break
		}
	}
	// The library panics on some mistakes, such as a bad schema.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(treeFS{filesys.MakeFsInMemory(), t}, t.Dir)
}

func (t *Tree) object(r *resource.Resource) Object {
	top := t.kustomizations[t.Dir]
	origin, _ := r.GetOrigin() // A patch may have removed it.
	if origin == nil {
		origin = &resource.Origin{}
	}
	if !slices.Contains(top.BuildMetadata, types.OriginAnnotations) {
		_ = r.SetOrigin(nil) // The library has just written these annotations.
	}
	kind, name, root := r.GetKind(), r.GetName(), r.YNode()
	isClean := t.secrets.restore(root)
	// Words such as yes and no are text to kustomize.
	eachScalar(root, func(scalar *yaml.Node) {
		if scalar.ShortTag() == "!!str" {
			scalar.Style = yaml.DoubleQuotedStyle
		}
	})

	object := Object{Generated: origin.ConfiguredIn != ""}
	if source := t.sourceOf(origin.Path, kind, name); source != nil {
		object.Document = decode.Built(root, source)
	} else {
		object.Document = decode.BuiltAt(root, t.generatorOf(origin, name).position())
	}
	if !isClean {
		const copied = "a Secret's value from fromEnv or fromFile has been copied into this %s, and only a Secret can take one"
		t.errorf(place{document: object.Document}, copied, kind)
	}
	return object
}

// sourceOf returns the document of a file that an object was built from, or nil. The object's name may have gained a prefix or a suffix.
func (t *Tree) sourceOf(file, kind, name string) (source *decode.Document) {
	if file == "" {
		return nil
	}
	longest := -1
	for _, document := range t.documents[RealPath(t.files.FS, filepath.Join(t.Dir, file))] {
		if length := matchLength(name, document.Text("metadata", "name")); length > longest && document.Text("kind") == kind {
			source = document
			longest = length
		}
	}
	return source
}

// matchLength returns how much of a built name is an original one, which is 0 if that is no part of it.
func matchLength(built, original string) int {
	if !strings.Contains(built, original) {
		return 0
	}
	return len(original)
}

// generatorOf returns the place that generated an object, or else the nearest that is known.
func (t *Tree) generatorOf(origin *resource.Origin, name string) place {
	if origin.Path != "" {
		return place{file: t.files.Name(filepath.Join(t.Dir, origin.Path))}
	}
	k := t.kustomizations[RealPath(t.files.FS, filepath.Join(t.Dir, filepath.Dir(origin.ConfiguredIn)))]
	if k == nil {
		k = t.kustomizations[t.Dir]
	}
	found, longest := place{document: k.document}, 0
	consider := func(p place, generator types.GeneratorArgs) {
		if length := matchLength(name, generator.Name); length > longest {
			found = p
			longest = length
		}
	}
	switch origin.ConfiguredBy.Kind {
	case "ConfigMapGenerator":
		each(found, "configMapGenerator", k.ConfigMapGenerator, func(p place, g types.ConfigMapArgs) { consider(p, g.GeneratorArgs) })
	case "SecretGenerator":
		each(found, "secretGenerator", k.SecretGenerator, func(p place, g types.SecretArgs) { consider(p, g.GeneratorArgs) })
	}
	return found
}

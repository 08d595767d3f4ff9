// Package kustomize builds a kustomization with kustomize's library, from local files alone.
//
// The library fetches URLs and runs git, and has no switch for either. So Open reads every file that a kustomization names, and
// refuses whatever is remote. The library is then given those copies and nothing else.
package kustomize

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/afero"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/planner/planner/internal/text/decode"
)

// Files are where a kustomization is read from. Each path is absolute.
type Files struct {
	FS afero.Fs
	// Read returns a file. Its error names the file.
	Read func(path string) ([]byte, error)
	// Name returns what messages call a file or a folder.
	Name func(path string) string
}

// A Tree is a kustomization with all that it names.
type Tree struct {
	// Dir is the kustomization's folder, with no link in its path.
	Dir string
	// Warnings are about files in which objects may have been lost.
	Warnings []string

	files Files
	// kustomizations has this one and those below it, by folder.
	kustomizations map[string]*kustomization
	// contents are what the library is given, by path.
	contents map[string][]byte
	// documents are those of the YAML files, by path. inOrder has them as they were read, with the patches written in place.
	documents map[string][]*decode.Document
	inOrder   []placed
	secrets   secrets
	copyings  []copying
	problems  decode.Problems
}

// placed is a document with the place that messages give for it.
type placed struct {
	*decode.Document
	place place
}

// A kustomization is one folder's.
type kustomization struct {
	types.Kustomization
	document *decode.Document
	// isOpen is set while its bases are read.
	isOpen bool
}

// IsFileName reports whether a file of this name makes its folder a kustomization.
func IsFileName(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), name)
}

// Open reads the kustomization in a folder, whose path is absolute and has no link in it.
func Open(files Files, dir string) (*Tree, decode.Problems) {
	t := &Tree{
		Dir:            dir,
		files:          files,
		kustomizations: map[string]*kustomization{},
		contents:       map[string][]byte{},
		documents:      map[string][]*decode.Document{},
	}
	t.readFolder(place{file: files.Name(dir)}, dir)
	t.checkCopyings()
	return t, t.problems
}

// IsComponent reports whether this is only a part of other kustomizations, which cannot be built alone.
func (t *Tree) IsComponent() bool { return t.kustomizations[t.Dir].Kind == types.ComponentKind }

// Uses reports whether another tree's kustomization is a base or a component of this one, at any depth.
func (t *Tree) Uses(other *Tree) bool {
	return other.Dir != t.Dir && t.kustomizations[other.Dir] != nil
}

// Name returns what messages call the kustomization's file.
func (t *Tree) Name() string { return t.kustomizations[t.Dir].document.Position("").File }

// A place is a field of a document, or else a whole file.
type place struct {
	document *decode.Document
	path     string
	file     string
	// dir is the folder that a path there starts from.
	dir string
}

func (p place) at(format string, args ...any) place {
	p.path = strings.TrimPrefix(p.path+"."+fmt.Sprintf(format, args...), ".")
	return p
}

func (p place) position() decode.Position {
	if p.document == nil {
		return decode.Position{File: p.file}
	}
	return p.document.Position(p.path)
}

func (t *Tree) errorf(p place, format string, args ...any) {
	t.problems = append(t.problems, decode.Problem{Position: p.position(), Message: fmt.Sprintf(format, args...)})
}

// readFolder reads the kustomization in a folder, and all that it names.
func (t *Tree) readFolder(from place, dir string) {
	if known := t.kustomizations[dir]; known != nil {
		if known.isOpen {
			t.errorf(from, "%s uses this kustomization in turn, which makes a cycle", t.files.Name(dir))
		}
		return
	}
	names := slices.DeleteFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool {
		exists, _ := afero.Exists(t.files.FS, filepath.Join(dir, name))
		return !exists
	})
	if len(names) != 1 {
		t.errorf(from, "the folder %s must have one kustomization.yaml, and it has %d", t.files.Name(dir), len(names))
		return
	}
	from.dir = dir
	path, data, ok := t.read(from, names[0])
	if !ok {
		return
	}
	k := t.parse(t.files.Name(path), data)
	if k == nil {
		return
	}
	t.kustomizations[dir] = k
	k.isOpen = true
	t.readFields(place{document: k.document, dir: dir}, &k.Kustomization)
	k.isOpen = false
	t.contents[path] = forLibrary(k.Kustomization)
}

var (
	unknownField     = regexp.MustCompile(`unknown field "([^"]*)"`)
	generatesSecrets = regexp.MustCompile(`(?i)secretGenerator`)
)

// parse returns nil for a kustomization with a mistake.
func (t *Tree) parse(file string, data []byte) *kustomization {
	documents, problems := decode.Split(file, data)
	t.problems = append(t.problems, problems...)
	switch {
	case len(problems) > 0:
		return nil
	case len(documents) == 0:
		t.errorf(place{file: file}, "the kustomization is empty")
		return nil
	case len(documents) > 1:
		t.errorf(place{document: documents[1]}, "kustomize would ignore this second document; move it to a file of its own")
		return nil
	}
	k := &kustomization{document: documents[0]}
	text, _ := decode.PlainText(file, data) // Split has found no problem in it.
	if generatesSecrets.Match(text) {
		k.document.Conceal()
	}
	encoded := k.document.JSONInAnyCase(reflect.TypeFor[types.Kustomization]())
	if encoded == nil {
		t.problems = append(t.problems, k.document.Problems()...)
		return nil
	}
	err := k.Unmarshal(encoded)
	if err == nil {
		return k
	}
	top := place{document: k.document}
	match := unknownField.FindStringSubmatch(err.Error())
	switch {
	case match == nil:
		t.errorf(top, "this is not a kustomization; expected a mapping with fields such as resources")
	case k.document.Concealed():
		t.errorf(top.at("%s", match[1]), "the kustomization has a field that kustomize does not know; check the names and the indent")
	default:
		t.errorf(top.at("%s", match[1]), "kustomize knows no field %q here; check its spelling and its indent", match[1])
	}
	return nil
}

// forLibrary returns a kustomization that also records where each object came from.
// The library prints a line on stderr for each older field, so those that have an exact equal are renamed.
func forLibrary(k types.Kustomization) []byte {
	k.FixKustomization()
	if len(k.CommonLabels) > 0 {
		k.Labels = append(slices.Clip(k.Labels), types.Label{Pairs: k.CommonLabels, IncludeSelectors: true})
	}
	k.CommonLabels = nil
	k.BuildMetadata = append(slices.Clip(k.BuildMetadata), types.OriginAnnotations)
	data, _ := json.Marshal(k) // It was decoded from JSON.
	return data
}

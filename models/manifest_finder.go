package models

import (
	"bytes"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/planner/planner/internal/kube/kustomize"
	"github.com/planner/planner/internal/text/decode"
)

// GoldenJSON is the file that `planner test` writes beside a spec.
const GoldenJSON = "plan.json"

// A finder looks for the files and the kustomizations under the paths of spec.manifests.
type finder struct {
	named *namedFiles
	spec  sourced
	// otherUses has the real paths of what the spec has another use for, such as its values files and its charts.
	otherUses sets.Set[string]
	// given has the real paths of the sources that hold only objects, which are in the input already.
	given sets.Set[string]
}

func newFinder(named *namedFiles, spec sourced, cluster *Cluster, sources []Source, given []manifest) finder {
	f := finder{named: named, spec: spec, otherUses: sets.New[string](), given: sets.New[string]()}
	others := slices.Concat(named.seen.UnsortedList(), cluster.foldersInUse())
	others = append(others, cluster.Path(GoldenJSON))
	for _, addon := range cluster.Spec.Addons {
		for _, secret := range addon.SecretValues {
			if secret.FromFile != "" {
				others = append(others, cluster.Path(secret.FromFile))
			}
		}
	}
	withObjects := sets.New[string]()
	for _, m := range given {
		withObjects.Insert(m.from.source.Name)
	}
	withObjects.Delete(spec.source.Name)
	for _, source := range sources {
		if withObjects.Has(source.Name) {
			f.given.Insert(f.realPath(source.location()))
		} else {
			others = append(others, source.location())
		}
	}
	for _, path := range others {
		f.otherUses.Insert(f.realPath(path))
	}
	return f
}

func (f finder) realPath(path string) string {
	return kustomize.RealPath(f.named.fs, decode.Absolute(path))
}

// findings are what lies under the path of one item.
type findings struct {
	finder
	// path is the item's place in the spec.
	path string
	item ManifestPath

	files []Source
	trees []*kustomize.Tree
	// isKustomization says that the item names a kustomization itself.
	isKustomization bool
	// hasOthers says that objects lie here which come into the input by another way.
	hasOthers bool
	hasFailed bool
	// visited has real paths, so that nothing is read twice through links, and a loop of links ends.
	visited sets.Set[string]
}

func (f *findings) errorf(format string, args ...any) {
	f.hasFailed = true
	f.spec.Errorf(f.path+".path", format, args...)
}

func (f *findings) report(problems decode.Problems) {
	f.hasFailed = f.hasFailed || len(problems) > 0
	f.named.problems = append(f.named.problems, problems...)
}

func (f finder) find(path string, item ManifestPath) *findings {
	found := &findings{finder: f, path: path, item: item, visited: sets.New[string]()}
	if f.spec.Has(path + ".namespace") {
		Validator{Document: f.spec.Document}.CheckNamespace(path+".namespace", item.Namespace)
	}
	switch {
	case item.Path == "":
		found.errorf("the path of a file or a folder is required")
	case strings.Contains(item.Path, "://"):
		found.errorf("planner downloads no manifests, since they could change between a plan and its apply; copy them into the repository")
	case kustomize.IsFileName(filepath.Base(item.Path)) && found.stat(item.Path) != nil:
		found.visit(filepath.Dir(item.Path), true)
	default:
		found.visit(item.Path, true)
	}
	return found
}

func (f *findings) location(path string) string {
	return decode.Absolute(resolve(f.spec.source.Dir, path))
}

// stat follows links. It reports what is not there, and returns nil for it.
func (f *findings) stat(path string) fs.FileInfo {
	info, err := f.named.fs.Stat(f.location(path))
	if err != nil {
		f.errorf("%v", fileError(f.spec.source.nameOf(path), err))
		return nil
	}
	return info
}

// visit takes a path that starts at the spec's folder. isNamed says that it is the item's own.
func (f *findings) visit(path string, isNamed bool) {
	target := f.realPath(f.location(path))
	if f.visited.Has(target) || (f.otherUses.Has(target) && !isNamed) {
		return
	}
	info := f.stat(path)
	switch {
	case info == nil:
	case info.IsDir():
		f.visited.Insert(target)
		f.visitFolder(path, isNamed)
	case isNamed || hasInputExtension(path):
		f.visited.Insert(target)
		f.visitFile(path, target)
	}
}

func (f *findings) visitFile(path, target string) {
	if f.given.Has(target) {
		f.hasOthers = true
		if f.item.Namespace != "" {
			f.errorf("%s is given with -f too, where it would not get this item's namespace; leave out that -f", f.spec.source.nameOf(path))
		}
		return
	}
	source, err := f.named.read(f.spec.source, path)
	if err != nil {
		f.errorf("%v", err)
		return
	}
	if len(bytes.TrimSpace(source.Data)) == 0 {
		f.named.warnings = append(f.named.warnings, fmt.Sprintf(blankFile, source.Name))
	}
	f.files = append(f.files, source)
}

func (f *findings) visitFolder(path string, isNamed bool) {
	name := f.spec.source.nameOf(path)
	entries, err := afero.ReadDir(f.named.fs, f.location(path))
	switch {
	case err != nil:
		f.errorf("%v", fileError(name, err))
	case slices.ContainsFunc(entries, func(entry fs.FileInfo) bool { return kustomize.IsFileName(entry.Name()) }):
		f.isKustomization = isNamed
		f.open(f.realPath(f.location(path)))
	case slices.ContainsFunc(entries, func(entry fs.FileInfo) bool { return entry.Name() == "Chart.yaml" }):
		f.errorf("%s is a Helm chart; list it under spec.addons, or move it", name)
	case len(entries) == 0 && !isNamed:
		f.named.warnings = append(f.named.warnings, "the folder "+name+" is empty, as a Git submodule is until it is checked out")
	default:
		for _, entry := range entries {
			if !isHidden(entry) {
				f.visit(filepath.Join(path, entry.Name()), false)
			}
		}
	}
}

// open reads a kustomization, and names its files as the spec's own are named.
func (f *findings) open(dir string) {
	holder := Source{Name: f.spec.source.Name, Dir: f.realPath(f.spec.source.Dir)}
	fromSpec := func(path string) string {
		relative, err := filepath.Rel(holder.Dir, path)
		if err != nil || filepath.IsAbs(f.item.Path) {
			return path
		}
		return relative
	}
	tree, problems := kustomize.Open(kustomize.Files{
		FS:   f.named.fs,
		Name: func(path string) string { return holder.nameOf(fromSpec(path)) },
		Read: func(path string) ([]byte, error) {
			source, err := f.named.read(holder, fromSpec(path))
			return source.Data, err
		},
	}, dir)
	f.report(problems)
	if len(problems) == 0 {
		f.named.warnings = append(f.named.warnings, tree.Warnings...)
		f.trees = append(f.trees, tree)
	}
}

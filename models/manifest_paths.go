package models

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/planner/planner/internal/kube/kustomize"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/text/decode"
)

const manifestsPath = "spec.manifests"

// ListsManifests reports whether the spec among the sources has spec.manifests, whatever its mistakes.
func (l Loader) ListsManifests(sources []Source) bool {
	l.named = newNamedFiles(l.FS)
	documents, _ := splitSources(sources)
	documents, _ = l.extend(documents)
	return slices.ContainsFunc(documents, func(d sourced) bool { return d.isSpec() && d.HasMember("spec", "manifests") })
}

// readManifestPaths returns the objects under spec.manifests. given are those of the sources themselves.
func (l Loader) readManifestPaths(spec sourced, cluster *Cluster, sources []Source, given []manifest) (all []manifest) {
	if len(cluster.Spec.Manifests) == 0 {
		return nil
	}
	finder := newFinder(l.named, spec, cluster, sources, given)
	var found []*findings
	var trees []*kustomize.Tree
	for i, item := range cluster.Spec.Manifests {
		f := finder.find(ItemPath(manifestsPath, i), item)
		found = append(found, f)
		trees = append(trees, f.trees...)
	}
	for _, f := range found {
		f.dropBases(trees)
		all = append(all, f.read()...)
	}
	return all
}

// dropBases leaves the kustomizations that were found in subfolders to the overlays that use them.
// Two overlays of one base are most often two environments, which must not both go into this cluster unasked.
func (f *findings) dropBases(all []*kustomize.Tree) {
	if f.isKustomization {
		return
	}
	var bases, tops []*kustomize.Tree
	for _, tree := range f.trees {
		switch {
		case tree.IsComponent():
		case slices.ContainsFunc(all, func(other *kustomize.Tree) bool { return other.Uses(tree) }):
			bases = append(bases, tree)
		default:
			tops = append(tops, tree)
		}
	}
	f.trees = tops
	f.hasOthers = f.hasOthers || len(bases) > 0
	for _, base := range bases {
		users := slices.DeleteFunc(slices.Clone(tops), func(top *kustomize.Tree) bool { return !top.Uses(base) })
		if len(users) > 1 {
			f.errorf("%s and %s are both overlays of %s; name the folder of the one that this cluster takes, or list each",
				users[0].Name(), users[1].Name(), base.Name())
			f.trees = nil
			return
		}
	}
}

// read returns the objects of one item. An item that gives none is refused, since all that it gave before would be deleted.
func (f *findings) read() []manifest {
	var read []manifest
	count := 0
	for _, file := range sideBySide(f.files, f.readFile) {
		f.report(file.problems)
		for _, document := range file.documents {
			f.named.keep(document.Document, "")
		}
		count += len(file.documents)
		read = append(read, file.objects...)
	}
	for _, tree := range f.trees {
		built, problems := tree.Build()
		f.report(problems)
		count += len(built)
		for _, object := range built {
			source := Source{Name: tree.Name(), Dir: tree.Dir}
			f.named.keep(object.Document, tree.Name())
			read = append(read, f.readObject(sourced{object.Document, source}, object.Generated)...)
		}
	}
	if count == 0 && !f.hasOthers && !f.hasFailed {
		f.errorf("%s has no object; if its objects are to be deleted, remove this item", f.spec.source.nameOf(f.item.Path))
	}
	f.checkNamespaceIsUsed(read)
	return read
}

// A manifestFile is what one file holds. Its problems are those of its syntax; the documents have their own.
type manifestFile struct {
	documents []sourced
	objects   []manifest
	problems  decode.Problems
}

// readFile changes nothing that other files share.
func (f *findings) readFile(source Source) manifestFile {
	var file manifestFile
	file.documents, file.problems = splitSources([]Source{source})
	for _, document := range file.documents {
		file.objects = append(file.objects, f.readObject(document, false)...)
	}
	return file
}

func (f *findings) readObject(document sourced, generated bool) []manifest {
	if document.isSpec() {
		document.Errorf("", "this is a spec, and %s at %s takes it for an object; move it, or name another folder",
			f.path, f.spec.Position(f.path))
		return nil
	}
	m, ok := readManifest(document)
	if !ok {
		return nil
	}
	m.item = f.path
	m.namespace = f.item.Namespace
	m.generated = generated
	return []manifest{m}
}

// checkNamespaceIsUsed refuses a namespace that every object overrides, which would seem to move them and would not.
func (f *findings) checkNamespaceIsUsed(read []manifest) {
	if f.item.Namespace == "" {
		return
	}
	var elsewhere *manifest
	for _, m := range read {
		namespaced, _ := objects.Set{}.IsNamespaced(m.GroupVersionKind().GroupKind())
		switch {
		case !namespaced:
		case cmp.Or(m.GetNamespace(), f.item.Namespace) == f.item.Namespace:
			return
		case elsewhere == nil:
			elsewhere = &m
		}
	}
	if elsewhere != nil {
		f.spec.Errorf(f.path+".namespace", "this would do nothing, since each object has another namespace, as the one at %s has %s; "+
			"remove either", elsewhere.position(""), elsewhere.GetNamespace())
	}
}

// clusterWideName matches the names that kinds without a namespace have by convention, such as ClusterIssuer and GatewayClass.
var clusterWideName = regexp.MustCompile(`^Cluster[A-Z]|Class$`)

// guessNamespace gives its item's namespace to an object of a custom kind whose scope only the server knows.
// If the guess is wrong the server refuses the object, and the object's own namespace, even an empty one, then settles it.
func (m manifest) guessNamespace() {
	if m.namespace != "" && !m.from.HasMember("metadata", "namespace") && !clusterWideName.MatchString(m.GetKind()) {
		m.SetNamespace(m.namespace)
	}
}

// place says where an object is, and by which item of spec.manifests it has come, if by any.
func (m manifest) place() string {
	if m.item == "" {
		return m.position("")
	}
	return fmt.Sprintf("%s, by way of %s", m.position(""), m.item)
}

package fleet

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/cluster/folders"
	"github.com/planner/planner/models"
)

// A candidate is a folder with a spec, which may turn out to be no member.
type candidate struct {
	*Member
	dir     string
	heading models.Heading
}

// Open reads the spec in each folder under root. It reaches no store and no cloud.
// A mistake in one folder is no error: it is in that member's Err.
func Open(root string, options Options) (*Fleet, error) {
	found, err := folders.Find(options.Cluster.FS, root)
	if err != nil {
		return nil, err
	}
	f := &Fleet{Warnings: found.Warnings, options: options}
	// Bases and twins are looked for among all the folders, so that a selector cannot hide one.
	candidates := sideBySide(f, found.Specs, func(dir string) candidate { return f.openFolder(root, dir) })
	// A base counts as a twin too. An overlay that forgets its name would otherwise be applied to the base's cluster.
	refuseTwins(candidates)
	candidates, err = f.withoutBases(candidates)
	if err != nil {
		return nil, err
	}

	for _, c := range candidates {
		if f.selects(c) {
			f.Members = append(f.Members, c.Member)
		}
	}
	if len(f.Members) == 0 {
		return nil, f.emptyError(root, len(candidates))
	}
	slices.SortFunc(f.Members, func(a, b *Member) int { return strings.Compare(a.Folder, b.Folder) })
	f.labelMembers()
	return f, nil
}

func (f *Fleet) openFolder(root, dir string) candidate {
	folder, _ := filepath.Rel(root, dir) // It was found under that.
	c := candidate{Member: &Member{Folder: filepath.ToSlash(folder)}, dir: dir}
	options := f.optionsOf(c.Member)
	sources, err := folders.ReadSpec(options.FS, dir)
	if err == nil {
		c.Cluster, err = cluster.Open(sources, options)
	}
	if err != nil {
		c.Err = err
		c.heading = options.Loader("").ReadHeading(sources)
	} else {
		c.heading = c.Cluster.Spec.Heading()
		c.warnings, c.Err = folders.CheckUnread(options.FS, dir, c.Cluster.Spec)
	}
	c.Metadata = c.heading.Metadata
	c.Wave = c.Labels[f.options.Waves.label()]
	return c
}

// selects takes a folder whose labels cannot be read to match, so that a mistake never drops a cluster from a run.
func (f *Fleet) selects(c candidate) bool {
	if f.options.Selector == nil || !c.heading.IsSure || f.options.Selector.Matches(labels.Set(c.Labels)) {
		return true
	}
	if c.Err != nil {
		f.Warnings = append(f.Warnings, filepath.ToSlash(c.dir)+" has a mistake, but the selector leaves it out")
	}
	return false
}

func (f *Fleet) emptyError(root string, candidates int) error {
	if candidates == 0 {
		return fmt.Errorf("each spec under %s is a base of another", root)
	}
	message := fmt.Sprintf("the selector %q matches no cluster under %s", f.options.Selector, root)
	return errors.New(strings.Join(append([]string{message}, f.Warnings...), "\n"))
}

// refuseTwins puts an error on each folder that names the same cluster as another. Each would undo the other's work.
func refuseTwins(candidates []candidate) {
	byName := map[string][]candidate{}
	for _, c := range candidates {
		if c.Err == nil {
			byName[c.Name] = append(byName[c.Name], c)
		}
	}
	for name, namesakes := range byName {
		if len(namesakes) == 1 {
			continue
		}
		byPlace := map[string][]candidate{}
		for _, c := range namesakes {
			for _, place := range c.Cluster.Places() {
				byPlace[place] = append(byPlace[place], c)
			}
		}
		for _, place := range slices.Sorted(maps.Keys(byPlace)) {
			if twins := byPlace[place]; len(twins) > 1 {
				refuse(twins, name, place)
			}
		}
	}
}

func refuse(twins []candidate, name, place string) {
	var names []string
	for _, twin := range twins {
		names = append(names, twin.Folder)
	}
	err := twinsError(names, name, place)
	for _, twin := range twins {
		twin.Cluster, twin.Err = nil, err
	}
}

func twinsError(folders []string, name, place string) error {
	const message = "the folders %s name the same cluster, %s, at %s; remove one, or give it a name of its own"
	return fmt.Errorf(message, strings.Join(folders, " and "), name, place)
}

package fleet

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/planner/planner/internal/kube/kustomize"
	"github.com/planner/planner/models"
)

// withoutBases leaves out each folder whose cluster.yaml is a part of another's input: a base, a manifest or a chart's template.
// A base that has a name may be a cluster too, and nothing in the files tells. It is one only if the options say so.
func (f *Fleet) withoutBases(candidates []candidate) ([]candidate, error) {
	included, err := f.includedBases(candidates)
	if err != nil {
		return nil, err
	}
	// Only a spec that nothing extends counts as a reader. Specs in a cycle so stay, and report it.
	all := f.readersOf(candidates)
	readers := f.readersOf(those(candidates, func(c candidate) bool { return all[f.specOf(c.dir)] == "" }))
	var rest []candidate
	for _, c := range candidates {
		reader, isRead := readers[f.specOf(c.dir)]
		switch {
		case included[f.realPath(c.dir)]:
			rest = append(rest, c)
		case isRead && c.Name != "":
			const warning = "%s is left out, since %s extends it; if it is a cluster too, pass --include-base %[1]s"
			f.Warnings = append(f.Warnings, fmt.Sprintf(warning, filepath.ToSlash(c.dir), filepath.ToSlash(reader)))
		case isRead || (c.Err != nil && isInAChart(c, candidates)):
			// It could not be a cluster, so nobody misses it.
		default:
			rest = append(rest, c)
		}
	}
	return rest, nil
}

// includedBases returns the real paths of the folders that the options name.
func (f *Fleet) includedBases(candidates []candidate) (map[string]bool, error) {
	included := map[string]bool{}
	for _, base := range f.options.Bases {
		wanted := f.realPath(base)
		if !slices.ContainsFunc(candidates, func(c candidate) bool { return f.realPath(c.dir) == wanted }) {
			return nil, fmt.Errorf("--include-base: %s is not one of the fleet's folders with a %s", base, models.DefaultFile)
		}
		included[wanted] = true
	}
	return included, nil
}

// readersOf returns, by the real path of each file that a spec names, one of the folders that do so.
func (f *Fleet) readersOf(candidates []candidate) map[string]string {
	readers := map[string]string{}
	isSeen := map[string]bool{}
	for _, c := range candidates {
		for _, file := range c.heading.Files {
			if !isSeen[file] {
				isSeen[file] = true
				readers[f.realPath(file)] = c.dir
			}
		}
	}
	return readers
}

func isInAChart(c candidate, candidates []candidate) bool {
	dir, _ := filepath.Abs(c.dir) // It fails only without a working folder.
	return slices.ContainsFunc(candidates, func(other candidate) bool {
		return slices.ContainsFunc(other.heading.Charts, func(chart string) bool { return kustomize.IsWithin(chart, dir) })
	})
}

func (f *Fleet) specOf(dir string) string { return f.realPath(filepath.Join(dir, models.DefaultFile)) }

func (f *Fleet) realPath(path string) string {
	path, _ = filepath.Abs(path) // It fails only without a working folder.
	return kustomize.RealPath(f.options.Cluster.FS, path)
}

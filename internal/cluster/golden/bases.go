package golden

import (
	"path/filepath"
	"slices"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/cluster/folders"
	"github.com/planner/planner/models"
)

// WithoutPartialBases leaves out each folder whose spec is not whole by itself, and that another of the cases extends.
// One that has a golden plan was whole once, so it stays, and fails.
func WithoutPartialBases(cases []string, options cluster.Options) []string {
	return slices.DeleteFunc(slices.Clone(cases), func(dir string) bool {
		hasPlan, _ := afero.Exists(options.FS, filepath.Join(dir, textFile))
		if hasPlan || specOf(dir, options) != nil {
			return false
		}
		return slices.ContainsFunc(cases, func(other string) bool {
			spec := specOf(other, options)
			return spec != nil && spec.HasRead(filepath.Join(dir, models.DefaultFile))
		})
	})
}

// specOf returns nil for a case that cannot be read, which Check then reports.
func specOf(dir string, options cluster.Options) *models.Cluster {
	sources, err := folders.Read(dir, options)
	if err != nil {
		return nil
	}
	spec, _ := options.Loader("").Load(sources)
	return spec
}

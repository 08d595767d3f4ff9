// Package golden compares plans with the files that are kept beside their specs.
package golden

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/cluster/folders"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/models"
	"github.com/planner/planner/targets/dryrun"
)

const (
	textFile = "plan.txt"
	jsonFile = models.GoldenJSON
	// maxJSONDiff keeps plan.json's lines from burying those of plan.txt, which says most of the same.
	maxJSONDiff = 40
)

// A Result is what Check has to say besides its error.
type Result struct {
	// Updated says that a golden file was written or removed.
	Updated bool
	// Warnings name what lies beside the case's input and was not read. They are no part of the golden files.
	Warnings []string
}

// Check plans the case in a folder, and returns how its golden files differ as an error. With update it rewrites them instead.
func Check(ctx context.Context, dir string, options cluster.Options, update bool) (result Result, _ error) {
	sources, err := folders.Read(dir, options)
	if err != nil {
		return result, err
	}
	c, err := cluster.Open(sources, options)
	if err != nil {
		return result, err
	}
	plan, err := c.Plan(ctx)
	if err != nil {
		return result, err
	}
	result.Warnings = c.Spec.Unread(sources)
	plan.Warnings = slices.DeleteFunc(plan.Warnings, func(warning string) bool { return slices.Contains(result.Warnings, warning) })

	wanted, err := render(plan, c.Spec.Spec.NodeGroups)
	if err != nil {
		return result, err
	}
	if err := addObsolete(options.FS, dir, wanted); err != nil {
		return result, err
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		updated, err := checkFile(options.FS, filepath.Join(dir, name), wanted[name], update)
		result.Updated = result.Updated || updated
		errs = append(errs, err)
	}
	return result, errors.Join(errs...)
}

// render returns what a case's files should hold, by name.
func render(plan *cluster.Plan, groups []models.NodeGroup) (map[string]string, error) {
	var text, encoded strings.Builder
	errs := []error{plan.WriteText(&text, dryrun.TextOptions{}), plan.WriteJSON(&encoded)}
	wanted := map[string]string{textFile: text.String(), jsonFile: encoded.String()}
	for _, group := range groups {
		if group.HasOwnUserData() {
			userData, _, err := plan.Render(engine.Address("UserData/" + group.Name))
			wanted["userdata-"+group.Name+".txt"] = userData
			errs = append(errs, err)
		}
	}
	return wanted, errors.Join(errs...)
}

// addObsolete wants the files of the groups that have gone to be empty, which stands for absent.
func addObsolete(fsys afero.Fs, dir string, wanted map[string]string) error {
	entries, err := afero.ReadDir(fsys, dir)
	for _, entry := range entries {
		isUserData, _ := filepath.Match("userdata-*.txt", entry.Name())
		if _, isWanted := wanted[entry.Name()]; isUserData && !isWanted {
			wanted[entry.Name()] = ""
		}
	}
	return err
}

func checkFile(fsys afero.Fs, file, wanted string, update bool) (updated bool, _ error) {
	data, err := afero.ReadFile(fsys, file)
	isMissing := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isMissing {
		return false, err
	}
	// git may have changed the line endings.
	have := strings.ReplaceAll(string(data), "\r\n", "\n")
	want := strings.ReplaceAll(wanted, "\r\n", "\n")

	name := filepath.Base(file)
	switch {
	case !isMissing && have == want:
		return false, nil
	case update && want == "":
		return true, fsys.Remove(file)
	case update:
		return true, files.WriteOutput(fsys, file, []byte(wanted), 0o644)
	case isMissing:
		return false, errors.New(name + " is missing")
	case want == "":
		return false, errors.New(name + " is of no group with user data")
	}
	diff := udiff.Unified(name, name+", as planned now", have, want)
	if name == jsonFile && strings.Count(diff, "\n") > maxJSONDiff {
		return false, errors.New(name + " differs")
	}
	return false, errors.New(strings.TrimSpace(diff))
}

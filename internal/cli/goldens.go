package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/afero"
	"github.com/spf13/cobra"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/text/terminal"
	"github.com/planner/planner/models"
	"github.com/planner/planner/targets/dryrun"
)

// manifestsFolder is the rest of a case's input.
const manifestsFolder = "manifests"

func (a *app) testCommand() *cobra.Command {
	in := input{offline: true, hermetic: true}
	cmd := &cobra.Command{
		Use:   "test DIR",
		Short: "Compare offline plans with the golden files beside each spec",
		Long: "test plans each folder under DIR that has a " + defaultSpecFile + ", with its " + manifestsFolder + " folder if it has one. It compares the result with\n" +
			"plan.txt, plan.json and, for each group with user data of its own, userdata-GROUP.txt. It needs no network, store or root.",
		Example: "  planner test clusters --update\n  planner test clusters",
		Args:    cobra.ExactArgs(1),
	}
	in.unsupportedFlag(cmd)
	update := cmd.Flags().Bool("update", false, "write the golden files; read their diff before you commit them")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return a.testCases(cmd.Context(), args[0], in, *update) }
	return cmd
}

// findCases follows links, but not back into one of the folders above.
func (a *app) findCases(dir string, above ...fs.FileInfo) (cases []string, err error) {
	info, err := a.fs.Stat(dir)
	if err != nil || slices.ContainsFunc(above, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
		return nil, err
	}
	entries, err := afero.ReadDir(a.fs, dir) // which has a broken link too
	isCase := slices.ContainsFunc(entries, func(entry fs.FileInfo) bool { return entry.Name() == defaultSpecFile })
	if isCase {
		cases = append(cases, dir)
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if isDir, _ := afero.IsDir(a.fs, path); isDir && !strings.HasPrefix(entry.Name(), ".") && (!isCase || entry.Name() != manifestsFolder) {
			more, moreErr := a.findCases(path, append(above, info)...)
			cases, err = append(cases, more...), errors.Join(err, moreErr)
		}
	}
	return cases, err
}

func (a *app) testCases(ctx context.Context, root string, in input, update bool) error {
	cases, err := a.findCases(filepath.Clean(root))
	if err != nil {
		return err
	} else if len(cases) == 0 {
		return fmt.Errorf("no folder under %s has a %s", root, defaultSpecFile)
	}
	failed := 0
	for _, dir := range cases {
		wanted, err := a.goldensOf(ctx, dir, in)
		verdict := "ok  "
		if err == nil {
			verdict, err = a.compareGoldens(dir, wanted, update)
		}
		if err != nil {
			failed++
			fmt.Fprintf(a.stdout, "FAIL  %s\n  %s\n", terminal.Printable(dir), strings.ReplaceAll(terminal.Lines(strings.TrimSpace(err.Error())), "\n", "\n  "))
		} else {
			fmt.Fprintf(a.stdout, "%s  %s\n", verdict, terminal.Printable(dir))
		}
	}
	if failed > 0 && update {
		return fmt.Errorf("%d of %d cases could not be updated", failed, len(cases))
	} else if failed > 0 {
		return fmt.Errorf("%d of %d cases failed; --update accepts a difference that is meant", failed, len(cases))
	}
	return nil
}

// goldensOf returns what a case's files should hold, by name.
func (a *app) goldensOf(ctx context.Context, dir string, in input) (goldens map[string]string, err error) {
	paths := []string{filepath.Join(dir, defaultSpecFile)}
	if exists, _ := afero.DirExists(a.fs, filepath.Join(dir, manifestsFolder)); exists {
		paths = append(paths, filepath.Join(dir, manifestsFolder))
	}
	if in.Sources, err = models.ReadSources(a.fs, paths, nil); err != nil {
		return nil, err
	}
	for i, source := range in.Sources { // so that no golden depends on the working folder
		if name, err := filepath.Rel(dir, source.Name); err == nil {
			in.Sources[i].Name = filepath.ToSlash(name)
		}
	}
	c, planned, err := a.openAndPlan(ctx, &in)
	if err != nil {
		return nil, err
	}
	// What lies beside a case's input is named on every run, and is no part of its golden files.
	unread := c.Unread(in.Sources)
	for _, warning := range unread {
		a.warn(dir + ": " + warning)
	}
	planned.Warnings = slices.DeleteFunc(planned.Warnings, func(warning string) bool { return slices.Contains(unread, warning) })
	goldens = map[string]string{}
	for name, output := range map[string]format{"plan.txt": textFormat, "plan.json": jsonFormat} {
		var text strings.Builder
		err = errors.Join(err, planned.write(&text, output, dryrun.TextOptions{}))
		goldens[name] = text.String()
	}
	for _, group := range c.Spec.NodeGroups {
		if len(group.UserData)+len(group.Bottlerocket) > 0 {
			text, _, renderErr := planned.render(engine.Address("UserData/" + group.Name))
			goldens["userdata-"+group.Name+".txt"], err = text, errors.Join(err, renderErr)
		}
	}
	return goldens, err
}

func (a *app) compareGoldens(dir string, wanted map[string]string, update bool) (verdict string, problems error) {
	entries, err := afero.ReadDir(a.fs, dir)
	for _, entry := range entries {
		if isUserData, _ := filepath.Match("userdata-*.txt", entry.Name()); isUserData && wanted[entry.Name()] == "" {
			wanted[entry.Name()] = "" // its group has gone
		}
	}
	verdict, problems = "ok  ", err
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		path := filepath.Join(dir, name)
		data, err := afero.ReadFile(a.fs, path)
		// git may have changed the line endings.
		have, want := strings.ReplaceAll(string(data), "\r\n", "\n"), strings.ReplaceAll(wanted[name], "\r\n", "\n")
		switch {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
		case err == nil && have == want:
		case update && want == "":
			verdict, err = "new ", a.fs.Remove(path)
		case update:
			verdict, err = "new ", files.WriteOutput(a.fs, path, []byte(wanted[name]), 0o644)
		case err != nil:
			err = errors.New(name + " is missing")
		case want == "":
			err = errors.New(name + " is of no group with user data")
		case name == "plan.json" && strings.Count(udiff.Unified("", "", have, want), "\n") > maxJSONDiff:
			err = errors.New(name + " differs")
		default:
			err = errors.New(strings.TrimSpace(udiff.Unified(name, name+", as planned now", have, want)))
		}
		problems = errors.Join(problems, err)
	}
	return verdict, problems
}

// maxJSONDiff keeps plan.json's lines from burying those of plan.txt, which says most of the same.
const maxJSONDiff = 40

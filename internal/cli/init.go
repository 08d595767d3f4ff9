package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/models"
)

// defaultProvider is the one whose starter is taken if none is chosen.
func defaultProvider() string { return cluster.StarterNames(providers())[0] }

func (a *app) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "init [NAME]",
		Short:   "Write a spec to start from",
		Example: "  planner init dev\n  planner init shop --provider eks",
		Args:    cobra.MaximumNArgs(1),
	}
	file := cmd.Flags().String("out", models.DefaultFile, "where to write it, or - for stdout")
	choices := cluster.StarterNames(providers())
	provider := cmd.Flags().String("provider", defaultProvider(), "where the cluster runs: "+strings.Join(choices, ", "))
	completions := cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc("provider", completions) // It fails only for a flag that does not exist.
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		starter, err := cluster.FindStarter(providers(), *provider)
		if err != nil {
			return err
		}
		if len(args) == 1 {
			starter = starter.Named(args[0])
		}
		if _, err := cluster.Open([]models.Source{{Name: *file, Data: []byte(starter.Spec)}}, a.optionsOf(&input{})); err != nil {
			return err
		}
		if *file == "-" {
			_, err := fmt.Fprint(a.stdout, starter.Spec)
			return err
		}
		return a.writeStarter(*file, starter)
	}
	return cmd
}

func (a *app) writeStarter(path string, starter cluster.Starter) error {
	var schema bytes.Buffer
	if err := printJSON(&schema, models.Schema()); err != nil {
		return err
	}
	err := a.writeNew(path, []byte("# yaml-language-server: $schema="+schemaFile+"\n"+starter.Spec))
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; choose another name with --out", path)
	}
	if err != nil {
		return err
	}
	err = a.writeNew(filepath.Join(filepath.Dir(path), schemaFile), schema.Bytes())
	switch {
	case errors.Is(err, fs.ErrExist): // Another spec in the folder links to it.
		fmt.Fprintf(a.stderr, "Wrote %s. Next:\n", path)
	case err != nil:
		return err
	default:
		fmt.Fprintf(a.stderr, "Wrote %s, and %s for your editor. Next:\n", path, schemaFile)
	}
	for i, step := range starter.Steps {
		fmt.Fprintf(a.stderr, "  %d. %s\n", i+1, step)
	}
	if filepath.Clean(path) != models.DefaultFile {
		fmt.Fprintf(a.stderr, "Add -f %s to each command that reads the spec.\n", path)
	}
	return nil
}

// writeNew fails if anything has the path, even a link that leads nowhere.
func (a *app) writeNew(path string, data []byte) error {
	out, err := a.fs.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = out.Write(data)
	if err := errors.Join(err, out.Close()); err != nil {
		return errors.Join(err, files.Remove(a.fs, path))
	}
	return nil
}

package cli

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/models"
)

//go:embed starter.yaml
var starterSpec string

func (a *app) initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "init [NAME]",
		Short:   "Write a spec to start from",
		Example: "  planner init dev",
		Args:    cobra.MaximumNArgs(1),
	}
	file := cmd.Flags().String("out", models.DefaultFile, "where to write it, or - for stdout")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		spec := starterSpec
		if len(args) == 1 {
			spec = strings.Replace(spec, "name: dev", "name: "+strconv.Quote(args[0]), 1)
		}
		if _, err := cluster.Open([]models.Source{{Name: *file, Data: []byte(spec)}}, a.optionsOf(&input{})); err != nil {
			return err
		}
		if *file == "-" {
			_, err := fmt.Fprint(a.stdout, spec)
			return err
		}

		if err := a.writeNewSpec(*file, spec); err != nil {
			return err
		}
		if err := a.writeSchema(filepath.Join(filepath.Dir(*file), schemaFile)); err != nil {
			return err
		}
		const message = "Wrote %[1]s, and %s for your editor. See what it makes with `planner plan --offline -f %[1]s`.\n"
		fmt.Fprintf(a.stderr, message, *file, schemaFile)
		return nil
	}
	return cmd
}

func (a *app) writeNewSpec(path, spec string) error {
	out, err := a.fs.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already; choose another name with --out", path)
	}
	if err != nil {
		return err
	}
	_, err = out.WriteString("# yaml-language-server: $schema=" + schemaFile + "\n" + spec)
	return errors.Join(err, out.Close())
}

func (a *app) writeSchema(path string) error {
	var text bytes.Buffer
	if err := printJSON(&text, models.Schema()); err != nil {
		return err
	}
	return files.WriteOutput(a.fs, path, text.Bytes(), 0o644)
}

package cli

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/text/decode"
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
	file := cmd.Flags().String("out", defaultSpecFile, "where to write it, or - for stdout")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		spec := starterSpec
		if len(args) == 1 {
			spec = strings.Replace(spec, "name: dev", "name: "+strconv.Quote(args[0]), 1)
		}
		if _, err := specLoader().Load([]models.Source{{Name: *file, Data: []byte(spec)}}); err != nil {
			return err
		}
		if *file == "-" {
			_, err := fmt.Fprint(a.stdout, spec)
			return err
		}
		out, err := a.fs.OpenFile(*file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s exists already; choose another name with --out", *file)
		} else if err != nil {
			return err
		}
		_, err = out.WriteString("# yaml-language-server: $schema=" + schemaFile + "\n" + spec)
		var schema bytes.Buffer
		if err = errors.Join(err, out.Close(), printJSON(&schema, decode.SchemaOf[models.Cluster]())); err == nil {
			err = files.WriteOutput(a.fs, filepath.Join(filepath.Dir(*file), schemaFile), schema.Bytes(), 0o644)
		}
		if err == nil {
			fmt.Fprintf(a.stderr, "Wrote %[1]s, and %s for your editor. See what it makes with `planner plan --offline -f %[1]s`.\n", *file, schemaFile)
		}
		return err
	}
	return cmd
}

func (a *app) validateCommand() *cobra.Command {
	in := input{offline: true}
	cmd := &cobra.Command{
		Use:     "validate",
		Short:   "Check a spec, and list every mistake in it",
		Example: "  planner validate -f cluster.yaml",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			spec, err := a.open(cmd.Context(), &in)
			if err == nil {
				err = spec.tryOffline(cmd.Context())
			}
			if err != nil {
				return err
			}
			a.warn(spec.Warnings...)
			_, err = fmt.Fprintf(a.stdout, "The spec of %s is valid.\n", spec.Metadata.Name)
			return err
		},
	}
	in.specFlag(cmd)
	return cmd
}

// tryOffline finds what only a model can: a chart on this host that is missing, or user data that is too large.
func (c *cluster) tryOffline(ctx context.Context) error {
	model, err := c.model()
	if err == nil {
		_, err = c.plan(ctx, model)
	}
	return err
}

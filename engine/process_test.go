//go:build linux

package engine_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/targets/dryrun"
)

const (
	resources = 1000
	// folderVariable makes this test binary the process that plans.
	folderVariable = "ENGINE_BENCH_FOLDER"
)

// A cellFile is one resource on disk.
type cellFile struct{ A, B, C engine.ID[cell] }

func init() {
	if dir := os.Getenv(folderVariable); dir != "" {
		if err := planFromDisk(dir); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

func planFromDisk(dir string) error {
	entries, err := os.ReadDir(dir)
	world := make([]cellObject, len(entries))
	for i, entry := range entries {
		var file cellFile
		data, readErr := os.ReadFile(filepath.Join(dir, entry.Name()))
		err = cmp.Or(err, readErr, json.Unmarshal(data, &file))
		spec := cell{A: engine.Known(file.A), B: engine.Known(file.B), C: engine.Known(file.C)}
		world[i] = cellObject{ID: engine.ID[cell](entry.Name()), Name: entry.Name(), Spec: spec}
	}
	g := engine.NewGraph("bench")
	s := engine.NewScope(g, "disk", engine.Known(world))
	layered(resources, func(i int, c cell) engine.Value[engine.ID[cell]] { return engine.Add(s, strconv.Itoa(i), c).ID() })
	plan, _, planErr := dryrun.Plan(context.Background(), g, engine.Options{})
	if len(plan.Changes) > 0 {
		return fmt.Errorf("%d changes", len(plan.Changes))
	}
	return cmp.Or(err, planErr, dryrun.Report{Cluster: "bench", Plan: plan}.WriteText(os.Stdout, dryrun.TextOptions{}))
}

// BenchmarkWholeProcess plans the same graph, with nothing to change, with this engine and with OpenTofu.
func BenchmarkWholeProcess(b *testing.B) {
	files, module := b.TempDir(), b.TempDir()
	var config strings.Builder
	layered(resources, func(i int, c cell) engine.Value[engine.ID[cell]] {
		data, _ := json.Marshal(cellFile{c.A.Get(), c.B.Get(), c.C.Get()})
		if err := os.WriteFile(filepath.Join(files, strconv.Itoa(i)), data, 0o600); err != nil {
			b.Fatal(err)
		}
		var inputs string
		if in := inputsOf(i); i >= layerWidth {
			inputs = fmt.Sprintf("terraform_data.c%d.id, terraform_data.c%d.id, terraform_data.c%d.id", in[0], in[1], in[2])
		}
		fmt.Fprintf(&config, "resource \"terraform_data\" \"c%d\" { triggers_replace = [%s] }\n", i, inputs)
		return engine.Known(engine.ID[cell](strconv.Itoa(i)))
	})
	run := func(b *testing.B, program string, args ...string) time.Duration {
		cmd := exec.Command(program, args...)
		cmd.Env = append(os.Environ(), folderVariable+"="+files)
		if output, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%s: %v\n%s", program, err, output)
		}
		return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	measure := func(b *testing.B, program string, args ...string) {
		var cpu time.Duration
		for b.Loop() {
			cpu += run(b, program, args...)
		}
		b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
	}
	b.Run("planner", func(b *testing.B) { measure(b, os.Args[0]) })
	b.Run("OpenTofu", func(b *testing.B) {
		if _, err := exec.LookPath("tofu"); err != nil {
			b.Skip("tofu is not installed")
		}
		if err := os.WriteFile(filepath.Join(module, "main.tf"), []byte(config.String()), 0o600); err != nil {
			b.Fatal(err)
		}
		run(b, "tofu", "-chdir="+module, "apply", "-auto-approve")
		measure(b, "tofu", "-chdir="+module, "plan", "-detailed-exitcode")
	})
}

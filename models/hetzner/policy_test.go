package hetzner_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
	hetznermodel "github.com/planner/planner/models/hetzner"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/targets/dryrun"
	"github.com/planner/planner/tasks"
)

// programWith returns a program for amd64 that holds only a constant.
func programWith(t *testing.T, constant string) []byte {
	const headerSize, sectionSize = 64, 64
	data := "\x00.rodata\x00" + constant // The section's name comes first.
	header := elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(elf.EM_X86_64), Version: 1,
		Shoff: headerSize, Shentsize: sectionSize, Shnum: 2, Shstrndx: 1,
	}
	sections := []elf.Section64{{}, {Name: 1, Type: uint32(elf.SHT_STRTAB), Off: headerSize + 2*sectionSize, Size: uint64(len(data))}}
	var program bytes.Buffer
	testrig.Must(t, binary.Write(&program, binary.LittleEndian, header))
	testrig.Must(t, binary.Write(&program, binary.LittleEndian, sections))
	program.WriteString(data)
	return program.Bytes()
}

func warningsOf(t *testing.T, model models.Model) string {
	_, result, err := dryrun.Plan(t.Context(), model.Graph, engine.Options{})
	testrig.Must(t, err)
	warnings, _, err := engine.Peek(result, model.Warnings)
	testrig.Must(t, err)
	return strings.Join(warnings, "\n")
}

func TestPlansSayWhereAnOldNodeupEnforcesNoPolicy(t *testing.T) {
	w := newWorld(t, "", "{name: web, machineType: cx33}")
	warnings := func() string {
		_, model := w.start()
		return warningsOf(t, model)
	}
	testrig.Must(t, afero.WriteFile(w.fs, "amd64", programWith(t, "an older planner"), 0o755))
	w.converge()

	testrig.Must(t, afero.WriteFile(w.fs, "amd64", programWith(t, nodeconfig.PolicyUnit), 0o755))
	testrig.Equal(t, "a newer planner's plan", w.plan(), "No changes for edge.\n")
	testrig.Contains(t, warnings(), "NetworkPolicy is not enforced in this cluster", "machines of control, web have", "apply --upgrade")

	w.edit("{name: web,", "{name: fresh, machineType: cx33}, {name: web,")
	w.converge()
	testrig.Contains(t, warnings(), "machines of control, web have", "apply --upgrade")

	// With no pins, each is taken afresh, as with --upgrade.
	testrig.Must(t, tasks.Pins{}.Delete(t.Context(), w.store, engine.Object[tasks.Pins, struct{}]{Name: tasks.PinsName}))
	w.runOptions = rollout.RunOptions{Only: []string{"control"}}
	w.converge()
	testrig.Contains(t, warnings(), "not enforced on some nodes", "machines of web have", "holds back")

	w.runOptions = rollout.RunOptions{}
	w.converge()
	w.runOptions = rollout.RunOptions{NoRollout: true}
	testrig.Lacks(t, warnings(), "NetworkPolicy")
}

func TestAPolicyThatFlannelWouldIgnoreIsNamed(t *testing.T) {
	w := newWorld(t, "", "{name: web, machineType: cx33}")
	w.edit("network: {", "network: {cni: flannel, ")
	w.spec += "\n---\n{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}}}"
	warnings := func() string {
		model, err := hetznermodel.Build(w.load(), hetznermodel.Options{Host: nodes.Host{FS: w.fs}})
		testrig.Must(t, err)
		return warningsOf(t, model)
	}
	testrig.Contains(t, warnings(), "c.yaml:11", "Flannel by itself enforces no NetworkPolicy")
	w.edit("version: 1.34.3", "version: 1.34.3, distribution: k3s")
	testrig.Lacks(t, warnings(), "NetworkPolicy")
}

package machines

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/store"
)

const machineRecords store.Table[Machine] = "machines"

// A Machine is a set of namespaces with systemd as its first process, and a disk that outlives it.
type Machine struct {
	Name  string          `json:"name"`
	Group string          `json:"group"`
	Role  nodeconfig.Role `json:"role"`
	// Instance tells this machine from any other that had, or will have, its name.
	Instance string        `json:"instance"`
	Phase    rollout.Phase `json:"phase"`
	// Image and UserData are the IDs of what it was made from.
	Image    string `json:"image"`
	UserData string `json:"userData"`

	// Version is the version of Kubernetes.
	Version string       `json:"version,omitempty"`
	Created time.Time    `json:"created,omitzero"`
	Slot    int          `json:"slot"`
	Address netip.Addr   `json:"address"`
	Pods    netip.Prefix `json:"pods"`
	// HostKey is in the form of authorized_keys.
	HostKey string `json:"hostKey"`

	Running bool `json:"-"`
	// Stopping says that a shutdown has begun on it, and has not ended.
	Stopping bool `json:"-"`
	// PID is that of a running machine's init.
	PID int `json:"-"`
}

// A Seed is what a new machine gets, as it would from a cloud's metadata service.
type Seed struct {
	UserData string
	// AuthorizedKeys may log in as root.
	AuthorizedKeys string
}

// RoleAndPhase implements nodes.Machine.
func (m Machine) RoleAndPhase() (nodeconfig.Role, rollout.Phase) { return m.Role, m.Phase }

// ToRollout returns the machine as a rollout sees it.
func (m Machine) ToRollout() rollout.Machine {
	return rollout.Machine{
		Name:        m.Name,
		Instance:    m.Instance,
		Fingerprint: Fingerprint(m.Image, m.UserData),
		Phase:       m.Phase,
		Running:     m.Running,
		Version:     m.Version,
		Created:     m.Created,
	}
}

// Fingerprint returns the fingerprint of a machine that is made from an image and user data with these IDs.
func Fingerprint(image, userData string) string { return image + "/" + userData }

// A machine's name ends in a number, so it cannot be that of another process.
func (m Machine) process() string { return m.Name }

// Machines returns every machine, sorted by name.
func (h *Host) Machines(ctx context.Context) ([]Machine, error) {
	records, err := machineRecords.ReadAll(ctx, h.Records)
	if err != nil {
		return nil, err
	}
	var all []Machine
	for _, name := range slices.Sorted(maps.Keys(records)) {
		m, err := h.observe(ctx, records[name])
		if err != nil {
			return nil, err
		}
		all = append(all, m)
	}
	return all, nil
}

// Machine returns the machine with a name.
func (h *Host) Machine(ctx context.Context, name string) (Machine, error) {
	m, found, err := machineRecords.Row(name).Read(ctx, h.Records)
	if err != nil {
		return m, err
	}
	if !found {
		return m, fmt.Errorf("there is no machine %s", name)
	}
	return h.observe(ctx, m)
}

func (h *Host) observe(ctx context.Context, m Machine) (_ Machine, err error) {
	m.PID, err = h.pid(ctx, m.process())
	m.Running = m.PID != 0
	if err == nil && !m.Running {
		m.Stopping, err = h.stopping(ctx, m.process())
	}
	return m, err
}

// CreateMachine makes a machine from m's name, group, role, image and user data. It is left stopped, in phase Booting.
func (h *Host) CreateMachine(ctx context.Context, m Machine, ranges nodeconfig.Network, seed Seed) error {
	privateKey, publicKey, err := newHostKey()
	if err != nil {
		return err
	}
	m.Instance = "i-" + strings.ToLower(rand.Text())
	m.Phase = rollout.Creating
	m.HostKey = publicKey
	m.Created = time.Now().UTC().Truncate(time.Second)
	if err := h.reserveSlot(ctx, &m, ranges); err != nil {
		return err
	}
	if err := h.prepareDisk(m, seed, privateKey); err != nil {
		return err
	}
	if err := h.preinstall(ctx, m); err != nil {
		return err
	}
	return h.SetPhase(ctx, m.Name, rollout.Booting)
}

func (h *Host) reserveSlot(ctx context.Context, m *Machine, ranges nodeconfig.Network) error {
	h.slots.Lock()
	defer h.slots.Unlock()
	others, err := machineRecords.ReadAll(ctx, h.Records)
	if err != nil {
		return err
	}
	if _, exists := others[m.Name]; exists {
		return fmt.Errorf("there is a machine %s already", m.Name)
	}
	taken := map[int]bool{}
	hasControlPlane := m.Role == nodeconfig.ControlPlane
	for _, other := range others {
		taken[other.Slot] = true
		hasControlPlane = hasControlPlane || other.Role == nodeconfig.ControlPlane
	}
	if !hasControlPlane {
		taken[0] = true // The first control plane has the same address, even if a worker boots ahead of it.
	}
	for taken[m.Slot] {
		m.Slot++
	}
	if m.Slot >= ranges.Slots() {
		return fmt.Errorf("the network has room for %d machines, and is full; remove the old ones in an apply of their own first",
			ranges.Slots())
	}
	m.Address, m.Pods = ranges.Slot(m.Slot)
	return machineRecords.Row(m.Name).Write(ctx, h.Records, *m)
}

// SetPhase records how far a machine has come.
func (h *Host) SetPhase(ctx context.Context, name string, phase rollout.Phase) error {
	m, err := h.Machine(ctx, name)
	if err != nil {
		return err
	}
	m.Phase = phase
	if err := h.setWeight(ctx, m); err != nil {
		return err
	}
	return machineRecords.Row(name).Write(ctx, h.Records, m)
}

// StartMachine boots a machine that is not running.
func (h *Host) StartMachine(ctx context.Context, name string) error {
	m, err := h.Machine(ctx, name)
	if err != nil || m.Running {
		return err
	}
	network, _, err := networkRecord.Read(ctx, h.Records)
	if err != nil {
		return err
	}
	if err := errors.Join(h.stop(ctx, m.process()), h.unplug(m)); err != nil {
		return err
	}
	if err := h.writeToDisk(m.Name, providedDir, importFiles); err != nil {
		return err
	}
	if err := h.boot(ctx, m, network); err != nil {
		return err
	}
	return h.setWeight(ctx, m)
}

// BootID returns what a running machine has for /proc/sys/kernel/random/boot_id.
func (h *Host) BootID(name string) (string, error) {
	id, err := afero.ReadFile(h.fs, h.diskPath(name, privateSysctlDir, bootIDSysctl))
	return strings.TrimSpace(string(id)), err
}

// StopMachine cuts a machine's power.
func (h *Host) StopMachine(ctx context.Context, name string) error {
	return h.stop(ctx, Machine{Name: name}.process())
}

// DeleteMachine stops a machine and removes its disk.
func (h *Host) DeleteMachine(ctx context.Context, name string) error {
	m, found, err := machineRecords.Row(name).Read(ctx, h.Records)
	if err != nil || !found {
		return err
	}
	if err := h.SetPhase(ctx, name, rollout.Deleting); err != nil {
		return err
	}
	if err := errors.Join(h.stop(ctx, m.process()), h.unplug(m)); err != nil {
		return err
	}
	if err := errors.Join(h.fs.RemoveAll(h.diskPath(name)), h.fs.RemoveAll(h.logPath(m.process()))); err != nil {
		return err
	}
	return machineRecords.Row(name).Delete(ctx, h.Records)
}

package machines

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"syscall"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/providers/local/provisioner"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/store"
)

// VolumesMount is where machines have the folder of the cluster's volumes.
const VolumesMount = provisioner.Folder

// volumeRecords have the volumes that the provisioner has made, by name. It deletes no other folder.
const volumeRecords store.Table[volume] = "volumes"

type volume struct {
	Claim string `json:"claim"`
}

func (h *Host) volumePath(name string) string { return h.path("volumes", name) }

// VolumesFolder returns the mount by which every machine has the cluster's volumes.
func (h *Host) VolumesFolder() Mount {
	return Mount{HostPath: h.volumePath(""), MachinePath: VolumesMount}
}

// Volumes returns the claim of each volume by its name, and whether their folder exists. What someone else has put there has no claim.
func (h *Host) Volumes(ctx context.Context) (claims map[string]string, hasFolder bool, err error) {
	recorded, err := h.RecordedVolumes(ctx)
	if err != nil {
		return nil, false, err
	}
	entries, err := afero.ReadDir(h.fs, h.volumePath(""))
	if errors.Is(err, fs.ErrNotExist) {
		return recorded, false, nil
	}
	claims = map[string]string{}
	for _, entry := range entries {
		claims[entry.Name()] = ""
	}
	maps.Copy(claims, recorded)
	return claims, true, err
}

// MountVolumes makes the folder of the cluster's volumes, and gives it to the running machines that lack it.
func (h *Host) MountVolumes(ctx context.Context) error {
	// Each volume is open to every user of a pod, so this folder keeps the host's users out.
	if err := h.fs.MkdirAll(h.volumePath(""), 0o700); err != nil {
		return err
	}
	return h.remountAll(ctx, []Mount{h.VolumesFolder()}, nil)
}

// DestroyVolumes removes the folder of the cluster's volumes, with all that it holds.
func (h *Host) DestroyVolumes(ctx context.Context) error {
	if err := h.remountAll(ctx, nil, []string{VolumesMount}); err != nil {
		return err
	}
	recorded, err := h.RecordedVolumes(ctx)
	if err != nil {
		return err
	}
	for name := range recorded {
		if err := h.DeleteVolume(ctx, name); err != nil {
			return err
		}
	}
	return h.fs.RemoveAll(h.volumePath(""))
}

// RecordedVolumes implements provisioner.Disk.
func (h *Host) RecordedVolumes(ctx context.Context) (map[string]string, error) {
	records, err := volumeRecords.ReadAll(ctx, h.Records)
	claims := map[string]string{}
	for name, record := range records {
		claims[name] = record.Claim
	}
	return claims, err
}

// MakeVolume implements provisioner.Disk.
func (h *Host) MakeVolume(ctx context.Context, name, claim string) error {
	if err := volumeRecords.Row(name).Write(ctx, h.Records, volume{Claim: claim}); err != nil {
		return err
	}
	// The parent is not made here, since the machines would not have a new one.
	if err := h.fs.Mkdir(h.volumePath(name), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// A pod may run as any user, and need not set an fsGroup.
	return h.fs.Chmod(h.volumePath(name), 0o777)
}

// DeleteVolume implements provisioner.Disk.
func (h *Host) DeleteVolume(ctx context.Context, name string) error {
	_, found, err := volumeRecords.Row(name).Read(ctx, h.Records)
	if err != nil || !found {
		return err
	}
	if err := h.fs.RemoveAll(h.volumePath(name)); err != nil {
		return err
	}
	return volumeRecords.Row(name).Delete(ctx, h.Records)
}

// DeleteVolumeIfEmpty implements provisioner.Disk.
func (h *Host) DeleteVolumeIfEmpty(ctx context.Context, name string) error {
	err := files.Remove(h.fs, h.volumePath(name))
	if errors.Is(err, syscall.ENOTEMPTY) {
		return nil
	}
	if err != nil {
		return err
	}
	return volumeRecords.Row(name).Delete(ctx, h.Records)
}

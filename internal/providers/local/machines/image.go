package machines

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/store"
)

// imageRecords say, by hash, whether each image is whole.
const imageRecords store.Table[image] = "images"

type image struct {
	Unpacked bool `json:"unpacked"`
}

var imagePackages = []string{
	"systemd", "systemd-sysv", "dbus", "cloud-init", "openssh-server", "containerd", "runc",
	"iptables", "iproute2", "conntrack", "ethtool", "socat", "kmod", "mount", "procps", "curl", "ca-certificates",
	"wireguard-go", "wireguard-tools",
}

// BuildImage writes a Debian 12 root file system for machines, as a tarball.
func BuildImage(ctx context.Context, fsys afero.Fs, path string, progress io.Writer) error {
	if _, err := exec.LookPath("mmdebstrap"); err != nil {
		return errors.New("building the machine image needs mmdebstrap and Debian's keys; " +
			"install them (apt-get install mmdebstrap debian-archive-keyring)")
	}
	tarball, writer := io.Pipe()
	defer tarball.Close()
	build := exec.CommandContext(ctx, "mmdebstrap", "--variant=minbase", "--format=tar", "--include="+strings.Join(imagePackages, ","),
		`--customize-hook=rm -f "$1"/etc/ssh/ssh_host_*`, "bookworm", "-")
	build.Stdout, build.Stderr = writer, progress
	build.Cancel = func() error { return nil } // Ctrl-C reaches it too, and it has mounts to clean up
	go func() { writer.CloseWithError(build.Run()) }()
	if err := files.Copy(fsys, path, tarball, 0o644); err != nil {
		return fmt.Errorf("building %s: %w", path, err)
	}
	return nil
}

func (h *Host) imagePath(sha256 string) string { return h.path("images", sha256) }

// Images returns whether each of the cluster's images is unpacked, by hash.
func (h *Host) Images(ctx context.Context) (map[string]bool, error) {
	records, err := imageRecords.ReadAll(ctx, h.Records)
	unpacked := map[string]bool{}
	for hash, record := range records {
		exists, statErr := afero.DirExists(h.fs, h.imagePath(hash))
		unpacked[hash] = record.Unpacked && exists
		err = errors.Join(err, statErr)
	}
	return unpacked, err
}

// UnpackImage gives the cluster its own copy of an image, so that its machines outlive the tarball.
func (h *Host) UnpackImage(ctx context.Context, sha256, tarball string) error {
	dir := h.imagePath(sha256)
	if err := h.emptyImage(ctx, sha256); err != nil {
		return err
	}
	// The image has setuid programs, which the host's users must not reach.
	if err := h.fs.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	err := h.shelf(machineImageShelf).link(ctx, sha256, dir, func(path string) error { return h.untar(ctx, sha256, tarball, path) })
	if err != nil {
		return err
	}
	// Without this, a power cut could leave the record and lose the files.
	if err := flushFileSystem(dir); err != nil {
		return err
	}
	return imageRecords.Row(sha256).Write(ctx, h.Records, image{Unpacked: true})
}

// untar makes a folder from a tarball that has a hash. more are further arguments for tar.
func (h *Host) untar(ctx context.Context, sha256, tarball, dir string, more ...string) error {
	file, err := h.fs.Open(tarball)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := h.fs.Mkdir(dir, 0o755); err != nil {
		return err
	}
	// --ignore-zeros has tar read to the end, where the hash is checked.
	var output bytes.Buffer
	tar := exec.CommandContext(ctx, "tar", "--extract", "--ignore-zeros", "--numeric-owner", "--directory", dir)
	tar.Args = append(tar.Args, more...)
	tar.Stdin = files.Verifying(file, sha256)
	tar.Stderr = &output
	if err := runAttached(tar); err != nil {
		return fmt.Errorf("unpacking %s: %w %s", tarball, err, output.Bytes())
	}
	return nil
}

// DeleteImage removes an image.
func (h *Host) DeleteImage(ctx context.Context, sha256 string) error {
	if err := h.emptyImage(ctx, sha256); err != nil {
		return err
	}
	return imageRecords.Row(sha256).Delete(ctx, h.Records)
}

func (h *Host) emptyImage(ctx context.Context, sha256 string) error {
	if err := imageRecords.Row(sha256).Write(ctx, h.Records, image{}); err != nil {
		return err
	}
	return h.fs.RemoveAll(h.imagePath(sha256))
}

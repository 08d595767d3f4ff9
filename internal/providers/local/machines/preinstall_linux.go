package machines

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/planner/planner/internal/node/nodeconfig"
)

// importScript runs containerd for just as long as it takes to import the mirror's files that are its arguments.
const importScript = `set -eu
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
printf 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri"]\n' >/run/containerd.toml
containerd --config /run/containerd.toml --log-level error &
daemon=$!
until [ -S /run/containerd/containerd.sock ]; do kill -0 $daemon; sleep 0.02; done
mkdir ` + nodeconfig.ImportedDir + `
for hash; do
  ctr --namespace k8s.io images import ` + mirrorMount + `/$hash >/dev/null
  touch ` + nodeconfig.ImportedDir + `/$hash
done
kill $daemon
wait $daemon`

type importInput struct {
	Machine  machineInput
	Tarballs []string
}

// importImages makes containerd's folder at a path. It works on a disk over a machine image, and then throws that disk away.
func (h *Host) importImages(ctx context.Context, image, disk, path string, tarballs []string) error {
	cgroups, err := hierarchies()
	if err != nil {
		return err
	}
	if err := h.fs.MkdirAll(filepath.Join(disk, upperDir), 0o755); err != nil {
		return err
	}
	if err := h.writeBootID(disk); err != nil {
		return err
	}
	// The overlay names its layers relative to the disk, and the cache may lie behind a link.
	imageLink := filepath.Join(disk, "image")
	if err := os.Symlink(h.imagePath(image), imageLink); err != nil {
		return err
	}
	machine := machineInput{Image: imageLink, Disk: disk, Mirror: h.mirrorPath(""), Hierarchies: cgroups}
	input, err := json.Marshal(importInput{Machine: machine, Tarballs: tarballs})
	if err != nil {
		return err
	}

	var output bytes.Buffer
	helper := exec.CommandContext(ctx, "/proc/self/exe")
	helper.Args = []string{importHelper, h.Cluster(), "images"}
	helper.Env = []string{}
	helper.Stdin = bytes.NewReader(input)
	helper.Stderr = &output
	helper.SysProcAttr = &syscall.SysProcAttr{Cloneflags: machineNamespaces}
	if err := runAttached(helper); err != nil {
		return fmt.Errorf("importing Kubernetes's images with containerd: %w: %s", err, bytes.TrimSpace(output.Bytes()))
	}
	if err := h.fs.Rename(volumePath(disk, nodeconfig.ContainerdDir), path); err != nil {
		return err
	}
	return h.fs.RemoveAll(disk)
}

func runImport(input importInput, _ *os.File) error {
	unix.Umask(0o022)
	if err := enterRoot(input.Machine); err != nil {
		return err
	}
	command := append([]string{"sh", "-c", importScript, "sh"}, input.Tarballs...)
	return fmt.Errorf("running /bin/sh: %w", syscall.Exec("/bin/sh", command, nil))
}

package machines

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/planner/planner/internal/state/files"
)

// The folders of a machine's disk.
const (
	upperDir         = "upper"    // what the machine has written over its image
	providedDir      = "provided" // what planner adds to the image, which the machine cannot write
	workDir          = "work"
	rootDir          = "root"
	volumesDir       = "volumes"
	privateSysctlDir = "sysctl"

	bootIDSysctl = "kernel/random/boot_id"
)

// cloudConfig pins cloud-init to the seed, so that it never probes for a cloud's metadata service.
const cloudConfig = `datasource_list: [NoCloud]
network: {config: disabled}
users: [{name: root, lock_passwd: false}]
disable_root: false
ssh_deletekeys: false
ssh_genkeytypes: [ed25519]
ssh: {emit_keys_to_console: false}
no_ssh_fingerprints: true
growpart: {mode: "off"}
resize_rootfs: false
locale: "false"
`

const sshdConfig = "HostKey /etc/ssh/ssh_host_ed25519_key\nPasswordAuthentication no\n"

// maskedUnits would act on the host's kernel or devices, or waste its time.
var maskedUnits = []string{
	"apt-daily.timer", "apt-daily-upgrade.timer", "dpkg-db-backup.timer", "e2scrub_all.timer", "e2scrub_reap.service", "fstrim.timer",
	"console-getty.service", "getty.target", "kmod-static-nodes.service", "proc-sys-fs-binfmt_misc.automount",
	"sys-fs-fuse-connections.mount", "sys-kernel-config.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount",
	"systemd-binfmt.service", "systemd-journald-audit.socket", "systemd-modules-load.service", "systemd-pstore.service",
}

func (h *Host) diskPath(machine string, elements ...string) string {
	return h.path("machines", machine, filepath.Join(elements...))
}

// volumePath returns where a disk keeps a folder that is mounted apart from the machine's root.
func volumePath(disk, mountPoint string) string {
	return filepath.Join(disk, volumesDir, filepath.Base(mountPoint))
}

// prepareDisk writes what sets this machine apart from its image.
func (h *Host) prepareDisk(m Machine, seed Seed, hostKey string) error {
	metadata, err := json.Marshal(struct {
		Instance string   `json:"instance-id"`
		Hostname string   `json:"local-hostname"`
		Keys     []string `json:"public-keys"`
	}{m.Instance, m.Name, strings.Split(strings.TrimSpace(seed.AuthorizedKeys), "\n")})
	if err != nil {
		return err
	}
	root := h.diskPath(m.Name, upperDir)
	err = errors.Join(h.fs.MkdirAll(root, 0o700), h.fs.Chmod(root, 0o755), h.makeOpenFolder(root, "etc/systemd/system"))
	if err != nil {
		return err
	}
	err = h.writeToDisk(m.Name, upperDir, []diskFile{
		{"etc/hostname", m.Name + "\n", 0o644},
		{"etc/hosts", fmt.Sprintf("127.0.0.1 localhost\n::1 localhost\n%s %s\n", m.Address, m.Name), 0o644},
		{"etc/resolv.conf", "nameserver " + resolver + "\n", 0o644},
		{"etc/machine-id", files.Hash([]byte(m.Instance))[:32] + "\n", 0o444},
		{"etc/cloud/cloud.cfg.d/90-planner.cfg", cloudConfig, 0o644},
		{"etc/ssh/sshd_config.d/planner.conf", sshdConfig, 0o644},
		{"etc/ssh/ssh_host_ed25519_key", hostKey, 0o600},
		{"etc/ssh/ssh_host_ed25519_key.pub", m.HostKey, 0o644},
		{"var/lib/cloud/seed/nocloud/meta-data", string(metadata), 0o600},
		{"var/lib/cloud/seed/nocloud/user-data", seed.UserData, 0o600},
	})
	if err != nil {
		return err
	}
	for _, unit := range maskedUnits {
		if err := os.Symlink("/dev/null", filepath.Join(root, "etc/systemd/system", unit)); err != nil {
			return err
		}
	}
	return nil
}

// A diskFile is a file of a machine, with its path from the machine's root.
type diskFile struct {
	path, content string
	mode          os.FileMode
}

// writeToDisk is for a machine that is not running, since an overlay's layers must not change while it is mounted.
func (h *Host) writeToDisk(machine, layer string, all []diskFile) error {
	root := h.diskPath(machine, layer)
	for _, file := range all {
		if err := h.makeOpenFolder(root, filepath.Dir(file.path)); err != nil {
			return err
		}
		if err := files.Write(h.fs, filepath.Join(root, file.path), []byte(file.content), file.mode); err != nil {
			return err
		}
	}
	return nil
}

// makeOpenFolder makes a folder and its parents under root, readable by the machine's users whatever the umask.
func (h *Host) makeOpenFolder(root, folder string) error {
	if err := h.fs.MkdirAll(filepath.Join(root, folder), 0o755); err != nil {
		return err
	}
	for ; folder != "."; folder = filepath.Dir(folder) {
		if err := h.fs.Chmod(filepath.Join(root, folder), 0o755); err != nil {
			return err
		}
	}
	return nil
}

// newHostKey lets planner know a machine's key before it first connects.
func newHostKey() (private, public string, err error) {
	publicKey, privateKey, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return "", "", err
	}
	block, err := ssh.MarshalPrivateKey(privateKey, "")
	if err != nil {
		return "", "", err
	}
	sshKey, err := ssh.NewPublicKey(publicKey)
	if err != nil {
		return "", "", err
	}
	return string(pem.EncodeToMemory(block)), string(ssh.MarshalAuthorizedKey(sshKey)), nil
}

package machines

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/planner/planner/internal/node/nodeconfig"
)

// volumes are real folders, because containers' overlays cannot stack on the root's.
var volumes = []string{nodeconfig.ContainerdDir, "/var/lib/kubelet", "/var/lib/etcd"}

var devices = []struct {
	name         string
	major, minor uint32
}{{"null", 1, 3}, {"zero", 1, 5}, {"full", 1, 7}, {"random", 1, 8}, {"urandom", 1, 9}, {"tty", 5, 0}, {"net/tun", 10, 200}}

var deviceLinks = map[string]string{
	"kmsg": "null", // the kubelet opens it, and the host's log is not the machine's
	"ptmx": "pts/ptmx", "fd": "/proc/self/fd",
	"stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2",
}

const noPrograms = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

// A mounter builds a root file system, and stops at its first error.
type mounter struct {
	root string
	err  error
}

func (m *mounter) do(what string, f func() error) {
	if m.err == nil {
		if err := f(); err != nil {
			m.err = fmt.Errorf("%s: %w", what, err)
		}
	}
}

func (m *mounter) mount(fstype, target string, flags uintptr, options string) {
	m.do("mounting "+fstype+" on "+target, func() error {
		return errors.Join(os.MkdirAll(m.root+target, 0o755), unix.Mount(fstype, m.root+target, fstype, flags, options))
	})
}

func (m *mounter) bind(source, target string) {
	m.do("binding "+target, func() error { return unix.Mount(source, m.root+target, "", unix.MS_BIND, "") })
}

func (m *mounter) bindFolder(source, target string) {
	m.do("making "+target, func() error { return errors.Join(os.MkdirAll(source, 0o700), os.MkdirAll(m.root+target, 0o755)) })
	m.bind(source, target)
}

func (m *mounter) readOnly(target string) {
	m.do("protecting "+target, func() error {
		return unix.Mount("", m.root+target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY|noPrograms, "")
	})
}

// enterRoot builds the machine's file system and leaves the host's behind. No mount shows on the host.
func enterRoot(input machineInput) error {
	m := &mounter{root: filepath.Join(input.Disk, rootDir)}
	m.do("leaving the host's mounts", leaveHostMounts)
	// Relative paths keep a comma or colon in the folder's name out of the mount options.
	var lower string
	m.do("finding the disk", func() (err error) {
		lower, err = filepath.Rel(input.Disk, input.Image)
		return errors.Join(err, os.Chdir(input.Disk), os.MkdirAll(workDir, 0o700), os.MkdirAll(providedDir, 0o755))
	})
	m.mount("overlay", "", 0, "lowerdir="+providedDir+":"+lower+",upperdir="+upperDir+",workdir="+workDir)
	for _, volume := range volumes {
		m.bindFolder(volumePath(input.Disk, volume), volume)
	}
	m.bindFolder(input.Mirror, mirrorMount)
	m.readOnly(mirrorMount)
	if input.Snapshots != "" {
		m.bindFolder(input.Snapshots, nodeconfig.ScheduledFolder)
	}
	m.mount("tmpfs", "/run", unix.MS_NOSUID|unix.MS_NODEV, "mode=755")
	m.proc(filepath.Join(input.Disk, privateSysctlDir))
	m.sys(input.Hierarchies)
	m.dev()

	m.do("changing root", func() error {
		if err := errors.Join(os.Chdir(m.root), unix.PivotRoot(".", ".")); err != nil {
			return err
		}
		return errors.Join(unix.Unmount(".", unix.MNT_DETACH), os.Chdir("/"))
	})
	m.do("sharing mounts with containers", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") })
	return m.err
}

// proc leaves only the network's sysctls writable; the rest are the host's.
func (m *mounter) proc(private string) {
	m.mount("proc", "/proc", noPrograms, "")
	m.bind(m.root+"/proc/sys", "/proc/sys")
	m.bind(m.root+"/proc/sys/net", "/proc/sys/net")
	m.readOnly("/proc/sys")
	m.bind(filepath.Join(private, bootIDSysctl), "/proc/sys/"+bootIDSysctl)
	for name, value := range privateSysctls {
		file := filepath.Join(private, strings.ReplaceAll(name, "/", "."))
		m.do("writing "+name, func() error { return os.WriteFile(file, []byte(value+"\n"), 0o644) })
		m.bind(file, "/proc/sys/"+name)
	}
}

func (m *mounter) sys(cgroups []hierarchy) {
	m.mount("sysfs", "/sys", noPrograms, "")
	m.readOnly("/sys")
	if cgroups[0].Mountpoint != cgroupRoot {
		m.mount("tmpfs", cgroupRoot, noPrograms, "mode=755")
	}
	for _, h := range cgroups {
		options := strings.Join(h.Controllers, ",")
		if strings.HasPrefix(options, "name=") {
			options = "none," + options
		}
		m.mount(h.Type, h.Mountpoint, noPrograms, options)
		// Controllers that share a tree are also known by their own names.
		for _, controller := range h.Controllers {
			if len(h.Controllers) > 1 && controller != filepath.Base(h.Mountpoint) {
				m.do("linking "+controller, func() error {
					return os.Symlink(filepath.Base(h.Mountpoint), filepath.Join(m.root, cgroupRoot, controller))
				})
			}
		}
	}
}

func (m *mounter) dev() {
	m.mount("tmpfs", "/dev", unix.MS_NOSUID, "mode=755")
	m.mount("devpts", "/dev/pts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620,gid=5")
	m.mount("tmpfs", "/dev/shm", unix.MS_NOSUID|unix.MS_NODEV, "mode=1777")
	for _, device := range devices {
		path := m.root + "/dev/" + device.name
		m.do("making /dev/"+device.name, func() error {
			return errors.Join(
				os.MkdirAll(filepath.Dir(path), 0o755),
				unix.Mknod(path, unix.S_IFCHR, int(unix.Mkdev(device.major, device.minor))),
				os.Chmod(path, 0o666),
			)
		})
	}
	for name, target := range deviceLinks {
		m.do("linking /dev/"+name, func() error { return os.Symlink(target, m.root+"/dev/"+name) })
	}
}

func flushFileSystem(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Syncfs(int(file.Fd()))
}

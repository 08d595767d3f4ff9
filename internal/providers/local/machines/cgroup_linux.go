package machines

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

func isCgroup2(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && stat.Type == unix.CGROUP2_SUPER_MAGIC
}

// A hierarchy is a mounted cgroup tree.
type hierarchy struct {
	Mountpoint, Type string
	// Controllers, or a name, tell one v1 tree from another.
	Controllers []string
	own         string // this process's cgroup in it
}

func hierarchies() ([]hierarchy, error) {
	if isCgroup2(cgroupRoot) {
		// In v2 a cgroup that holds processes, as the caller's does, cannot give controllers to a child.
		return []hierarchy{{Mountpoint: cgroupRoot, Type: "cgroup2", own: cgroupRoot}}, nil
	}
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	if err != nil {
		return nil, err
	}
	self, err := procfs.Self()
	if err != nil {
		return nil, err
	}
	memberships, err := self.Cgroups()
	if err != nil {
		return nil, err
	}
	var found []hierarchy
	for _, member := range memberships {
		i := slices.IndexFunc(mounts, func(m *mountinfo.Info) bool { return isMountOf(m, member) })
		if i < 0 {
			continue
		}
		m := mounts[i]
		found = append(found, hierarchy{
			Mountpoint:  m.Mountpoint,
			Type:        m.FSType,
			Controllers: member.Controllers,
			own:         filepath.Join(m.Mountpoint, strings.TrimPrefix(member.Path, m.Root)),
		})
	}
	if len(found) == 0 {
		return nil, errors.New("no cgroup file system is mounted at " + cgroupRoot)
	}
	return found, nil
}

// isMountOf reports whether a mount holds the tree that a cgroup is in. The tree of cgroup v2 has the ID 0.
func isMountOf(m *mountinfo.Info, cgroup procfs.Cgroup) bool {
	if filepath.Dir(m.Mountpoint) != cgroupRoot {
		return false
	}
	if cgroup.HierarchyID == 0 {
		return m.FSType == "cgroup2"
	}
	return m.FSType != "cgroup2" && slices.Contains(strings.Split(m.VFSOptions, ","), cgroup.Controllers[0])
}

// CheckCgroups returns why machines could not be given cgroups.
func CheckCgroups() error {
	all, err := hierarchies()
	for _, h := range all {
		if errors.Is(unix.Access(h.own, unix.W_OK), unix.EROFS) {
			return errors.New(h.own + " is mounted read-only")
		}
	}
	return err
}

// planCgroups returns the folders of a cgroup with this name, one in each hierarchy.
func planCgroups(name string) ([]string, error) {
	all, err := hierarchies()
	dirs := make([]string, len(all))
	for i, h := range all {
		dirs[i] = filepath.Join(h.own, name)
	}
	return dirs, err
}

func makeCgroups(dirs []string) error {
	if isCgroup2(cgroupRoot) {
		if err := delegateControllers(); err != nil {
			return err
		}
	}
	for _, dir := range dirs {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if isCgroup2(dir) {
			continue
		}
		// A new v1 cpuset is empty, and admits no process.
		for _, setting := range []string{"cpuset.cpus", "cpuset.mems"} {
			value, err := os.ReadFile(filepath.Join(dir, "..", setting))
			if err != nil {
				continue // this tree has other controllers
			}
			if err := os.WriteFile(filepath.Join(dir, setting), value, 0o644); err != nil {
				return err
			}
		}
	}
	return nil
}

// delegateControllers passes the controllers that the kubelet insists on to the children of the v2 root.
func delegateControllers() error {
	available, err := os.ReadFile(cgroupRoot + "/cgroup.controllers")
	if err != nil {
		return err
	}
	for _, controller := range []string{"cpu", "cpuset", "hugetlb", "io", "memory", "pids"} {
		if !slices.Contains(strings.Fields(string(available)), controller) {
			continue
		}
		if err := os.WriteFile(cgroupRoot+"/cgroup.subtree_control", []byte("+"+controller), 0o644); err != nil {
			return fmt.Errorf("enabling the %s controller: %w; in a container, first move its processes to a child cgroup", controller, err)
		}
	}
	return nil
}

func joinCgroups(dirs []string, pid int) error {
	for _, dir := range dirs {
		if err := os.WriteFile(filepath.Join(dir, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// thaw lets a SIGKILL take effect in cgroup v1, where runc freezes a container for a moment as it starts it.
func thaw(dirs []string) {
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Name() == "freezer.state" {
				_ = os.WriteFile(path, []byte("THAWED"), 0o644) // it may have gone since
			}
			return nil
		})
	}
}

func removeCgroups(dirs []string) error {
	for _, dir := range dirs {
		if err := removeCgroup(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// removeCgroup removes the children first. A cgroup's files go with its folder, and cannot be removed singly.
func removeCgroup(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	var children []string
	for _, entry := range entries {
		if entry.IsDir() {
			children = append(children, filepath.Join(dir, entry.Name()))
		}
	}
	if err := removeCgroups(children); err != nil {
		return err
	}
	return os.Remove(dir)
}

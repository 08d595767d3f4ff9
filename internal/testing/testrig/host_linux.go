package testrig

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// NeedRoot fails a test that makes namespaces and cannot.
func NeedRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Fatal("this test needs root; `make test` uses sudo for it")
	}
}

// Remains returns the processes, mounts and cgroups of a local cluster, found without its records.
// A namespace lives only as long as a process or a mount holds it.
func Remains(t testing.TB, cluster string) []string {
	t.Helper()
	mark := "planner-" + cluster + "-"
	var found []string
	processes, err := filepath.Glob("/proc/[0-9]*")
	Must(t, err)
	for _, process := range processes {
		cgroups, _ := os.ReadFile(process + "/cgroup") // it may have ended since
		command, _ := os.ReadFile(process + "/cmdline")
		isHelper := strings.HasPrefix(string(command), "planner-") && strings.Contains(string(command), "\x00"+cluster+"\x00")
		if len(command) > 0 && (isHelper || strings.Contains(string(cgroups), mark)) {
			found = append(found, "process "+process+" "+strings.ReplaceAll(string(command), "\x00", " "))
		}
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	Must(t, err)
	for mount := range strings.Lines(string(mounts)) {
		// A cluster's folder is never at the root, where one named dev would be taken for /dev.
		if point := strings.Fields(mount)[4]; strings.LastIndex(point, "/"+cluster+"/") > 0 {
			found = append(found, "mount "+mount)
		}
	}
	Must(t, filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !strings.HasPrefix(entry.Name(), "planner-") {
			return nil // another test's cgroup may go in mid-walk
		}
		if strings.HasPrefix(entry.Name(), mark) {
			found = append(found, "cgroup "+path)
		}
		return fs.SkipDir
	}))
	return found
}

// Soak leaves a test to `make soak`, because it is slow or needs a program that CI lacks.
// Such a test does not call t.Parallel, since some count the requests that fail and need the machine to themselves.
func Soak(t testing.TB) {
	t.Helper()
	if os.Getenv("SOAK") == "" {
		t.Skip("not for CI; `make soak` runs it")
	}
}

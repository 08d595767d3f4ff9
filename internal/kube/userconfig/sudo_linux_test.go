package userconfig_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/kube/userconfig"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/testing/testrig"
)

const nobody = 65534

// underSudo returns a new folder of root's, and the files of a user whose home is in it.
func underSudo(t *testing.T) (dir, config string, _ userconfig.Files) {
	if os.Geteuid() != 0 {
		t.Skip("only root can act for another user")
	}
	dir = t.TempDir()
	home := filepath.Join(dir, "home")
	testrig.Must(t, os.Chmod(filepath.Dir(dir), 0o755))
	testrig.Must(t, os.Chmod(dir, 0o755))
	testrig.Must(t, os.Mkdir(home, 0o700))
	testrig.Must(t, os.Chown(home, nobody, nobody))
	id := strconv.Itoa(nobody)
	variables := map[string]string{"HOME": dir, "SUDO_UID": id, "SUDO_GID": id, "SUDO_HOME": home}
	files, err := userconfig.Find(afero.NewOsFs(), environment.Of(variables))
	testrig.Must(t, err)
	return dir, filepath.Join(home, ".kube", "config"), files
}

func expectNobodys(t *testing.T, path string, mode fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	testrig.Must(t, err)
	status := info.Sys().(*syscall.Stat_t)
	testrig.Equal(t, "the owner of "+path, []uint32{status.Uid, status.Gid}, []uint32{nobody, nobody})
	testrig.Equal(t, "the mode of "+path, info.Mode().Perm(), mode)
	testrig.Equal(t, "the process's own user and group", []int{os.Geteuid(), os.Getegid()}, []int{0, os.Getgid()})
}

func TestUnderSudoTheFileIsTheUsers(t *testing.T) {
	_, config, files := underSudo(t)
	for _, token := range []string{"one", "two"} {
		testrig.Equal(t, "the file", merge(t, files, issued(t, token)).Path, config)
		expectNobodys(t, filepath.Dir(config), 0o700)
		expectNobodys(t, config, 0o600)
	}
	merge(t, listed(t, config), issued(t, "as root itself"))
	expectNobodys(t, config, 0o600)
	_, err := files.Remove("ours")
	testrig.Must(t, err)
	expectNobodys(t, config, 0o600)
	testrig.Equal(t, "the contexts", contextsIn(t, config), nil)
}

func TestUnderSudoALinkLeadsOnlyWhereTheUserMayWrite(t *testing.T) {
	for name, c := range map[string]struct{ link, target string }{
		"a file of root's":            {".kube/config", "config"},
		"a file that is not there":    {".kube/config", "absent"},
		"a folder of root's":          {".kube", "."},
		"root's file in their folder": {".kube/config", "home/config"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, config, files := underSudo(t)
			roots := []string{filepath.Join(dir, "config"), filepath.Join(dir, "home", "config")}
			for _, path := range roots {
				testrig.Must(t, os.WriteFile(path, []byte(theirs), 0o664))
				testrig.Must(t, os.Chmod(path, 0o664)) // Root's group may write it too, so that group must be given up as well.
			}
			if c.link != ".kube" {
				testrig.Must(t, os.Mkdir(filepath.Dir(config), 0o700))
				testrig.Must(t, os.Chown(filepath.Dir(config), nobody, nobody))
			}
			testrig.Must(t, os.Symlink(filepath.Join(dir, c.target), filepath.Join(dir, "home", c.link)))
			_, err := files.Merge(issued(t, "one"))
			testrig.Fails(t, err, "permission denied")
			testrig.Equal(t, "root's files", read(t, roots[0])+read(t, roots[1]), theirs+theirs)
			left, _ := os.ReadDir(dir)
			testrig.Equal(t, "the number of entries in root's folder", len(left), 2)
		})
	}
}

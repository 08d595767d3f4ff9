package models

import (
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/testing/testrig"
)

func TestANamedFileIsReadBesideItsHolder(t *testing.T) {
	fsys := afero.NewMemMapFs()
	testrig.Must(t, afero.WriteFile(fsys, "/repo/base/values.yaml", []byte("a: 1"), 0o644))
	named := newNamedFiles(fsys)
	testrig.Equal(t, "the digest of a spec that names no file", named.digest(&Cluster{}), "")

	// A saved plan's sources have a relative name and an absolute folder.
	holder := Source{Name: "prod/cluster.yaml", Dir: "/repo/prod"}
	source, err := named.read(holder, "../base/values.yaml")
	testrig.Must(t, err)
	testrig.Equal(t, "the file", source, Source{Name: "base/values.yaml", Dir: "/repo/base", Data: []byte("a: 1")})
	if named.digest(&Cluster{}) == named.digest(&Cluster{Spec: Spec{DeletionProtection: true}}) {
		t.Error("two specs have one digest")
	}

	for path, want := range map[string]string{
		"gone.yaml": "prod/gone.yaml does not exist",
		"../base":   "base is a folder, and a file is expected",
	} {
		if _, err := named.read(holder, path); err == nil || err.Error() != want {
			t.Errorf("reading %s: got %v, want %s", path, err, want)
		}
	}
}

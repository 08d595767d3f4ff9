package tasks_test

import (
	"path/filepath"
	"runtime"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/tasks"
)

func TestAnAssetIsUploadedWithoutBeingHeldInMemory(t *testing.T) {
	const size = 16 << 20
	fsys, dir := afero.NewOsFs(), t.TempDir()
	source, contents := filepath.Join(dir, "kubelet"), make([]byte, size)
	testrig.Must(t, afero.WriteFile(fsys, source, contents, 0o600))
	s := store.Open(fsys, filepath.Join(dir, "store"))
	upload := func(hash string) error {
		_, err := tasks.Uploads{
			Files:   engine.Known(map[string]engine.ID[tasks.Uploads]{"kubelet": engine.ID[tasks.Uploads](hash)}),
			Sources: engine.Known(map[string]string{hash: source}),
			FS:      fsys,
		}.Create(t.Context(), s, engine.Request{Name: "assets"})
		return err
	}

	testrig.Fails(t, upload(files.Hash(nil)), source, "wrong SHA-256")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	testrig.Must(t, upload(files.Hash(contents)))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size/4 {
		t.Errorf("it allocated %d bytes for a file of %d", allocated, size)
	}
	stored, err := s.List(t.Context(), store.AssetFolder)
	testrig.Must(t, err)
	testrig.Equal(t, "what the store has", stored, []string{files.Hash(contents)})
}

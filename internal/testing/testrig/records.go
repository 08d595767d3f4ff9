package testrig

import (
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/state/store"
)

// OpensWhole reads a record of testdata/records-v1 and writes it again, which must lose nothing.
func OpensWhole[T any](t *testing.T, record store.Record[T]) {
	t.Helper()
	kept, copied := store.Open(afero.NewOsFs(), Root("testdata", "records-v1")), store.Open(afero.NewMemMapFs(), "/store")
	value, _, err := record.Read(t.Context(), kept)
	Must(t, err)
	Must(t, record.Write(t.Context(), copied, value))
	want, err := kept.Get(t.Context(), string(record)+".json")
	Must(t, err)
	got, err := copied.Get(t.Context(), string(record)+".json")
	Must(t, err)
	Equal(t, string(record), string(got), string(want))
}

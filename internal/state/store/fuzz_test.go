package store_test

import (
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/testrig"
)

// FuzzParseURL checks that a machine, which is told of the store by its URL, finds the same one.
func FuzzParseURL(f *testing.F) {
	f.Add("s3://bucket")
	f.Add("s3://bucket/.")
	f.Add("s3://bucket/a%20b/c?region=eu-west-1&endpoint=https://example.com&encryption=aws:kms&kmsKey=alias/k")
	f.Fuzz(func(t *testing.T, text string) {
		address, err := store.ParseURL(text)
		if err != nil {
			return
		}
		again, err := store.ParseURL(address.String())
		testrig.Must(t, err)
		testrig.Equal(t, "the address", again, address)
	})
}

func FuzzRecord(f *testing.F) {
	f.Add(`{"formatVersion": 1, "data": 7}`)
	f.Fuzz(func(t *testing.T, contents string) {
		disk := afero.NewMemMapFs()
		testrig.Must(t, afero.WriteFile(disk, "/store/numbers/one.json", []byte(contents), 0o600))
		if _, found, err := numbers.Row("one").Read(t.Context(), store.Open(disk, "/store")); err == nil && !found {
			t.Fatal("a record that is there was read as absent")
		}
	})
}

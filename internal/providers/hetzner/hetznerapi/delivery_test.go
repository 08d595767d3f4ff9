package hetznerapi

import (
	"bytes"
	"compress/gzip"
	"io"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/testrig"
)

func TestAnAssetIsPackedWhole(t *testing.T) {
	a := &Access{Store: store.Open(afero.NewMemMapFs(), "/store")}
	contents := strings.Repeat("kubelet ", 100_000)
	testrig.Must(t, a.Store.Put(t.Context(), store.AssetFolder+"/known", []byte(contents)))

	packed, err := a.pack(t.Context(), "known")
	testrig.Must(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed.data))
	testrig.Must(t, err)
	unpacked, err := io.ReadAll(reader)
	testrig.Must(t, err)
	testrig.Equal(t, "whether it unpacks to the asset", string(unpacked) == contents, true)
	testrig.Equal(t, "the size that the server checks", packed.size, len(contents))

	_, err = a.pack(t.Context(), "missing")
	testrig.Fails(t, err, "assets/missing")
}

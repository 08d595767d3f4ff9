package imagetar

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/opencontainers/go-digest"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

// Docker's format does not say how a layer is compressed, so containerd goes by these first bytes.
var (
	gzipStart = []byte{0x1f, 0x8b}
	zstdStart = []byte{0x28, 0xb5, 0x2f, 0xfd}
)

// checkLayers returns an error unless each file unpacks to what the image's config lists.
// containerd finds that out only after it has given the name to the new image, which would break the old one's pods.
func (a archive) checkLayers(names []string, config oci.Image) error {
	listed := config.RootFS.DiffIDs
	if len(names) != len(listed) {
		return fmt.Errorf("its manifest lists %d layers, and the image has %d", len(names), len(listed))
	}
	for i, name := range names {
		layer, err := a.open(name)
		if err != nil {
			return err
		}
		if layer.layerErr != nil {
			return fmt.Errorf("its %s is damaged: %w", name, layer.layerErr)
		}
		if layer.unpacked != listed[i] {
			return fmt.Errorf("its %s is damaged: it unpacks to %s, and should to %s", name, layer.unpacked, listed[i])
		}
	}
	return nil
}

// readLayer goes through a layer's files, and returns the digest of their uncompressed archive.
func readLayer(layer io.Reader) (digest.Digest, error) {
	uncompressed, err := Uncompress(bufio.NewReader(layer))
	if err != nil {
		return "", err
	}
	defer uncompressed.Close()

	sum := digest.Canonical.Digester()
	contents := io.TeeReader(uncompressed, sum.Hash())
	entries := tar.NewReader(contents)
	for err == nil {
		_, err = entries.Next()
	}
	if !errors.Is(err, io.EOF) {
		return "", err
	}
	_, err = io.Copy(io.Discard, contents)
	return sum.Digest(), err
}

// Uncompress reads a tarball or a layer that is in gzip, in zstd or plain.
func Uncompress(from *bufio.Reader) (io.ReadCloser, error) {
	start, _ := from.Peek(len(zstdStart)) // The next read reports the error.
	switch {
	case bytes.HasPrefix(start, gzipStart):
		return gzip.NewReader(from)
	case bytes.HasPrefix(start, zstdStart):
		// A concurrent decoder would read ahead while the caller goes on with the same stream.
		decoder, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(from), nil
}

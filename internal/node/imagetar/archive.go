// Package imagetar checks a tarball of container images, as docker save, podman save and buildx write one.
package imagetar

import (
	"archive/tar"
	"bytes"
	_ "crypto/sha256" // The digest package uses only those hashes that are linked.
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/opencontainers/go-digest"
)

// documentLimit is the size above which a file is taken for a layer, and is not kept.
const documentLimit = 1 << 20

// An archive has the files of a tarball, by their clean names.
type archive struct {
	files map[string]file
	// links are how docker save lists a layer that two images share.
	links map[string]string
}

type file struct {
	digest digest.Digest
	// document is the whole of a small file.
	document []byte
	// Any file may be a layer, since the manifest can come last. unpacked is its digest as one, unless it has a layerErr.
	unpacked digest.Digest
	layerErr error
}

// Check reads a tarball to its end, and returns the names of its images. Each must be whole, and be for Linux on arch.
func Check(tarball io.Reader, arch string) ([]string, error) {
	a, err := read(tarball)
	if err != nil {
		return nil, err
	}
	// containerd goes by the index where there are both.
	if _, found := a.files[layoutFile]; found {
		return a.checkLayout(arch)
	}
	if _, found := a.files[dockerManifestFile]; found {
		return a.checkDocker(arch)
	}
	return nil, errors.New("it has neither manifest.json nor oci-layout; write it with `docker save`, and not with `docker export`")
}

func read(tarball io.Reader) (archive, error) {
	a := archive{files: map[string]file{}, links: map[string]string{}}
	entries := tar.NewReader(tarball)
	for count := 0; ; count++ {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF) && count == 0:
			return a, errors.New("it is empty; check the command that wrote it")
		case errors.Is(err, io.EOF):
			// What follows the last file may be the checksum of a compressed stream.
			if _, err := io.Copy(io.Discard, tarball); err != nil {
				return a, fmt.Errorf("it is cut short or damaged at its end: %w", err)
			}
			return a, nil
		case err != nil && count == 0:
			return a, fmt.Errorf("it is not a tar archive: %w", err)
		case err != nil:
			return a, fmt.Errorf("it is cut short or damaged: %w", err)
		}
		if err := a.add(header, entries); err != nil {
			return a, fmt.Errorf("it is cut short or damaged in %s: %w", header.Name, err)
		}
	}
}

func (a archive) add(header *tar.Header, contents io.Reader) error {
	name := path.Clean(header.Name)
	if header.Typeflag == tar.TypeSymlink {
		a.links[name] = path.Join(path.Dir(name), header.Linkname)
	}
	if header.Typeflag != tar.TypeReg {
		return nil
	}

	var document bytes.Buffer
	if header.Size <= documentLimit {
		contents = io.TeeReader(contents, &document)
	}
	sum := digest.Canonical.Digester()
	contents = io.TeeReader(contents, sum.Hash())
	unpacked, layerErr := readLayer(contents)
	if _, err := io.Copy(io.Discard, contents); err != nil {
		return err
	}
	a.files[name] = file{digest: sum.Digest(), document: document.Bytes(), unpacked: unpacked, layerErr: layerErr}
	return nil
}

func (a archive) open(name string) (file, error) {
	name = path.Clean(name)
	if target, isLink := a.links[name]; isLink {
		name = target
	}
	found, exists := a.files[name]
	if !exists {
		return file{}, fmt.Errorf("it lacks %s", name)
	}
	return found, nil
}

func parse[T any](a archive, name string) (T, error) {
	var document T
	found, err := a.open(name)
	if err != nil {
		return document, err
	}
	if err := json.Unmarshal(found.document, &document); err != nil {
		return document, fmt.Errorf("its %s is damaged: %w", name, err)
	}
	return document, nil
}

// checkDigest returns an error unless the archive has a file with these contents.
func (a archive) checkDigest(name string, want digest.Digest) error {
	found, err := a.open(name)
	if err != nil {
		return err
	}
	if found.digest != want {
		return fmt.Errorf("its %s is damaged: the digest is %s, and should be %s", name, found.digest, want)
	}
	return nil
}

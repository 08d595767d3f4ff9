package imagetar_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"github.com/opencontainers/go-digest"

	"github.com/planner/planner/internal/node/imagetar"
	"github.com/planner/planner/internal/testing/testrig"
)

const name = "example.com/shop:dev"

// Zeros are an archive with no files, and these are too many for a document.
var layer = strings.Repeat("\x00", 2<<20)

// withLayer returns Docker's files of the image, with other bytes in place of its layer.
func withLayer(contents []byte) map[string]string {
	files := testrig.ImageFiles(name, []byte(layer))
	files["layer.tar"] = string(contents)
	return files
}

func gzipped(t *testing.T, text string) []byte {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write([]byte(text))
	testrig.Must(t, errors.Join(err, writer.Close()))
	return compressed.Bytes()
}

func blobName(contents string) string { return "blobs/sha256/" + digest.FromString(contents).Encoded() }

// layout returns an OCI archive with an index of two platforms, of which it has only this host's files, as Docker writes one.
func layout(annotation, value string) map[string]string {
	return layoutOf(layer, annotation, value)
}

func layoutOf(layer, annotation, value string) map[string]string {
	config := testrig.ImageFiles(name, []byte(layer))["config.json"]
	manifest := fmt.Sprintf(`{"config": {"digest": %q}, "layers": [{"digest": %q}]}`, digest.FromString(config), digest.FromString(layer))
	const entry = `{"digest": %q, "platform": {"os": "linux", "architecture": %q}}`
	platforms := fmt.Sprintf(`{"manifests": [`+entry+", "+entry+"]}",
		digest.FromString("left out"), "s390x", digest.FromString(manifest), runtime.GOARCH)
	index := fmt.Sprintf(`{"manifests": [{"digest": %q, "annotations": {%q: %q}}]}`, digest.FromString(platforms), annotation, value)
	files := map[string]string{"oci-layout": "{}", "index.json": index}
	for _, blob := range []string{config, layer, manifest, platforms} {
		files[blobName(blob)] = blob
	}
	return files
}

func TestEachToolsTarballIsNamed(t *testing.T) {
	for tool, files := range map[string]map[string]string{
		"a layer in gzip":     withLayer(gzipped(t, layer)),
		"a layer in zstd":     withLayer(zstd.EncodeTo(nil, []byte(layer))),
		"docker's own format": testrig.ImageFiles(name, []byte(layer)),
		"docker's OCI format": layout("io.containerd.image.name", name),
		"podman's OCI format": layout("org.opencontainers.image.ref.name", name),
	} {
		names, err := imagetar.Check(bytes.NewReader(testrig.Tarball(t, files)), runtime.GOARCH)
		testrig.Must(t, err)
		testrig.Equal(t, tool, names, []string{name})
	}
}

func TestABrokenTarballIsRefusedWithItsCause(t *testing.T) {
	docker := testrig.ImageFiles(name, []byte(layer))
	oci := layout("io.containerd.image.name", name)
	// with replaces one file, or leaves it out.
	with := func(files map[string]string, file, contents string) []byte {
		files = maps.Clone(files)
		files[file] = contents
		if contents == "" {
			delete(files, file)
		}
		return testrig.Tarball(t, files)
	}
	whole := testrig.Tarball(t, docker)
	for _, c := range []struct {
		want    string
		tarball []byte
	}{
		{"it is empty", nil},
		{"it is not a tar archive", []byte("Error response from daemon: reference does not exist\n")},
		{"it is cut short or damaged in layer.tar", whole[:len(whole)/2]},
		{"not with `docker export`", with(docker, "manifest.json", "")},
		{"its manifest.json is damaged", with(docker, "manifest.json", "[{")},
		{"it lacks layer.tar", with(docker, "layer.tar", "")},
		{"its layer.tar is damaged", with(docker, "layer.tar", layer+"x")},
		{"its layer.tar is damaged: it unpacks to", testrig.Tarball(t, withLayer(gzipped(t, layer+"x")))},
		{"its layer.tar is damaged: unexpected EOF", testrig.Tarball(t, withLayer(gzipped(t, layer)[:100]))},
		{"its layer.tar is damaged: unexpected EOF", testrig.Tarball(t, testrig.ImageFiles(name, []byte("not a layer")))},
		{"not by its ID", with(docker, "manifest.json", `[{"Config": "config.json", "Layers": ["layer.tar"]}]`)},
		{"is for linux/s390x", with(docker, "config.json", `{"os": "linux", "architecture": "s390x"}`)},
		{"it lacks " + blobName(layer), with(oci, blobName(layer), "")},
		{blobName(layer) + " is damaged", with(oci, blobName(layer), "other")},
		{"no image with a full name", testrig.Tarball(t, layout("org.opencontainers.image.ref.name", "dev"))},
	} {
		_, err := imagetar.Check(bytes.NewReader(c.tarball), runtime.GOARCH)
		testrig.Contains(t, fmt.Sprint(err), c.want)
	}
}

// FuzzCheck checks that an image is never taken with a damaged layer, and that the verdict does not depend on how the bytes arrive.
func FuzzCheck(f *testing.F) {
	small := testrig.Tarball(f, map[string]string{"bin/shop": "#!/bin/sh"})
	docker := testrig.ImageFiles(name, small)
	f.Add(testrig.Tarball(f, docker))
	f.Add(testrig.Tarball(f, layoutOf(string(small), "io.containerd.image.name", name)))
	f.Fuzz(func(t *testing.T, tarball []byte) {
		names, err := imagetar.Check(bytes.NewReader(tarball), runtime.GOARCH)
		again, errAgain := imagetar.Check(iotest.HalfReader(bytes.NewReader(tarball)), runtime.GOARCH)
		testrig.Equal(t, "the verdict in smaller reads", fmt.Sprint(again, errAgain), fmt.Sprint(names, err))
		if err != nil {
			return
		}
		if len(names) == 0 || slices.Contains(names, "") {
			t.Fatalf("an image with no name was taken: %q", names)
		}
		if bytes.Contains(tarball, []byte(docker["config.json"])) && !bytes.Contains(tarball, small) {
			t.Fatal("an image was taken without its layer")
		}
	})
}

//go:build e2e && linux && upstream

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

// A suiteImage takes the place of one that the suite would pull. scripts/conformance.sh builds its layers.
type suiteImage struct {
	layers []string
	// files is one more layer.
	files  map[string]string
	config imageConfig
}

type imageConfig struct {
	Entrypoint, Cmd, Env []string
	User                 string
}

func agnhostImage(command string, files map[string]string) suiteImage {
	return suiteImage{[]string{"common"}, files, imageConfig{Entrypoint: []string{"/agnhost"}, Cmd: []string{command}}}
}

func commandImage(command string, layers ...string) suiteImage {
	return suiteImage{layers: layers, config: imageConfig{Cmd: []string{command}}}
}

// suiteImages are by the last part of their names.
var suiteImages = map[string]suiteImage{
	"agnhost":           agnhostImage("pause", nil),
	"nautilus":          agnhostImage("test-webserver", map[string]string{"data.json": `{"image": "nautilus.jpg"}`}),
	"busybox":           commandImage("sh", "common"),
	"glibc-dns-testing": commandImage("bash", "common"),
	"nginx":             commandImage("nginx", "common"),
	"nonewprivs":        commandImage("nnp", "common", "nonewprivs"),
	"etcd":              commandImage("etcd", "common", "etcd"),
	"nonroot":           {layers: []string{"common"}, config: imageConfig{Cmd: []string{"sh"}, User: "1234"}},
	"pause":             {layers: []string{"pause"}, config: imageConfig{Entrypoint: []string{"/pause"}, User: "65535:65535"}},
	"sample-apiserver":  {layers: []string{"common", "apiserver"}, config: imageConfig{Entrypoint: []string{"/sample-apiserver"}}},
}

// An imageArchive is what `docker save` writes for several images, which share their layers.
type imageArchive struct {
	t        *testing.T
	files    map[string]string
	manifest []archivedImage
}

type archivedImage struct {
	Config           string
	RepoTags, Layers []string
}

func listSuiteImages(t *testing.T) []string {
	names, err := exec.Command(suiteFile(t, "e2e.test"), "--list-images").Output()
	testrig.Must(t, err)
	return strings.Fields(string(names))
}

// newSuiteMirror returns a mirror with the one image that the suite always pulls, and the name of the registry that it stands for.
// That image is mounted as a volume, so it needs only the two files that are read.
func newSuiteMirror(t *testing.T) (mirror registry, host string) {
	names := listSuiteImages(t)
	index := slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, "/kitten:") })
	host, rest, _ := strings.Cut(names[index], "/")
	repository, tag, _ := strings.Cut(rest, ":")
	files := testrig.ImageFiles(names[index], testrig.Tarball(t, map[string]string{
		"data.json":      `{"image": "kitten.jpg"}`,
		"etc/os-release": `NAME="A stand-in for Alpine Linux"`,
	}))
	mirror = registry{}
	mirror.push(repository, tag,
		blob{"application/vnd.oci.image.config.v1+json", files["config.json"]},
		blob{"application/vnd.oci.image.layer.v1.tar", files["layer.tar"]})
	return mirror, host
}

// writeSuiteImages writes one tarball with each image, under the names that the suite asks for.
func writeSuiteImages(t *testing.T, target string) {
	archive := imageArchive{t: t, files: map[string]string{}}
	for _, name := range listSuiteImages(t) {
		repository, _, _ := strings.Cut(path.Base(name), ":")
		image, isKnown := suiteImages[repository]
		// Some tests expect that a private image cannot be had.
		if isKnown && !strings.Contains(name, "authenticated") {
			archive.add(name, image)
		}
	}
	archive.files["manifest.json"] = archive.encode(archive.manifest)
	testrig.Must(t, os.WriteFile(target, testrig.Tarball(t, archive.files), 0o600))
}

func (a *imageArchive) add(name string, image suiteImage) {
	var layers, digests []string
	for _, layer := range image.layers {
		content, err := os.ReadFile(suiteFile(a.t, layer+".tar"))
		testrig.Must(a.t, err)
		layers = append(layers, a.store(string(content)))
	}
	if image.files != nil {
		layers = append(layers, a.store(string(testrig.Tarball(a.t, image.files))))
	}
	for _, layer := range layers {
		digests = append(digests, "sha256:"+layer)
	}
	image.config.Env = []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	// The comment gives each name an image of its own, as tests that change a pod's image expect.
	const format = `{"os": "linux", "architecture": %q, "comment": %q, "config": %s, "rootfs": {"type": "layers", "diff_ids": %s}}`
	config := fmt.Sprintf(format, runtime.GOARCH, name, a.encode(image.config), a.encode(digests))
	a.manifest = append(a.manifest, archivedImage{Config: a.store(config), RepoTags: []string{name}, Layers: layers})
}

// store adds a file under the name of its hash, and returns that name.
func (a *imageArchive) store(content string) string {
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	a.files[name] = content
	return name
}

func (a *imageArchive) encode(value any) string {
	data, err := json.Marshal(value)
	testrig.Must(a.t, err)
	return string(data)
}

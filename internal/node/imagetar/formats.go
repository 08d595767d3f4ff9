package imagetar

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

const (
	dockerManifestFile = "manifest.json"
	layoutFile         = oci.ImageLayoutFile
	// fullNameAnnotation is where Docker and containerd put an image's name. Others use OCI's own annotation.
	fullNameAnnotation = "io.containerd.image.name"
)

var errUnnamed = errors.New("it holds no image with a full name; save the image by its name and tag, not by its ID")

type dockerImage struct {
	Config   string
	RepoTags []string
	Layers   []string
}

func (a archive) checkDocker(arch string) ([]string, error) {
	images, err := parse[[]dockerImage](a, dockerManifestFile)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, image := range images {
		if err := a.checkDockerImage(image, arch); err != nil {
			return nil, err
		}
		names = append(names, image.RepoTags...)
	}
	if len(names) == 0 {
		return nil, errUnnamed
	}
	return names, nil
}

func (a archive) checkDockerImage(image dockerImage, arch string) error {
	config, err := a.readConfig(image.Config, arch)
	if err != nil {
		return err
	}
	return a.checkLayers(image.Layers, config)
}

func (a archive) readConfig(name, arch string) (oci.Image, error) {
	config, err := parse[oci.Image](a, name)
	if err != nil {
		return config, err
	}
	if config.OS != "linux" || config.Architecture != arch {
		return config, fmt.Errorf("its image is for %s/%s, and the machines are linux/%s", config.OS, config.Architecture, arch)
	}
	return config, nil
}

func (a archive) checkLayout(arch string) ([]string, error) {
	index, err := parse[oci.Index](a, oci.ImageIndexFile)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, image := range index.Manifests {
		name := cmp.Or(image.Annotations[fullNameAnnotation], image.Annotations[oci.AnnotationRefName])
		// The kubelet looks an image up by its full name, so it would not find one that has only a tag.
		if !strings.Contains(name, "/") {
			continue
		}
		if err := a.checkManifest(image, arch); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return nil, errUnnamed
	}
	return names, nil
}

// A manifest is an image's, or else an index of the images of several platforms.
type manifest struct {
	Manifests []oci.Descriptor
	Config    oci.Descriptor
	Layers    []oci.Descriptor
}

// checkManifest follows an index to the machines' platform. Docker leaves the others' files out.
func (a archive) checkManifest(reference oci.Descriptor, arch string) error {
	name, err := a.checkBlob(reference)
	if err != nil {
		return err
	}
	found, err := parse[manifest](a, name)
	if err != nil {
		return err
	}
	if len(found.Manifests) > 0 {
		own := slices.IndexFunc(found.Manifests, func(m oci.Descriptor) bool {
			return m.Platform == nil || (m.Platform.OS == "linux" && m.Platform.Architecture == arch)
		})
		if own < 0 {
			return fmt.Errorf("its image has no build for linux/%s", arch)
		}
		return a.checkManifest(found.Manifests[own], arch)
	}

	var layers []string
	for _, blob := range found.Layers {
		layer, err := a.checkBlob(blob)
		if err != nil {
			return err
		}
		layers = append(layers, layer)
	}
	configName, err := a.checkBlob(found.Config)
	if err != nil {
		return err
	}
	config, err := a.readConfig(configName, arch)
	if err != nil {
		return err
	}
	return a.checkLayers(layers, config)
}

// checkBlob returns the name of the file that a descriptor refers to.
func (a archive) checkBlob(blob oci.Descriptor) (string, error) {
	if err := blob.Digest.Validate(); err != nil {
		return "", fmt.Errorf("it refers to a file by %q: %w", blob.Digest, err)
	}
	name := path.Join(oci.ImageBlobsDir, blob.Digest.Algorithm().String(), blob.Digest.Encoded())
	return name, a.checkDigest(name, blob.Digest)
}

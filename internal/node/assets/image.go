package assets

import (
	"archive/tar"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/imagetar"
	"github.com/planner/planner/internal/node/nodeconfig"
)

// ImageIn returns the reference of the first image in a tarball from `docker save` or `ctr images export`.
func ImageIn(fsys afero.Fs, tarball string) (nodeconfig.Image, error) {
	file, err := fsys.Open(tarball)
	if err != nil {
		return "", err
	}
	defer file.Close()
	archive := tar.NewReader(file)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			err = errors.New("it has no manifest.json")
		}
		if err != nil {
			return "", fmt.Errorf("%s is not an uncompressed image tarball, as from `docker save`: %w", tarball, err)
		}
		if path.Clean(header.Name) != "manifest.json" {
			continue
		}
		var manifest []struct{ RepoTags []nodeconfig.Image }
		if err := json.NewDecoder(archive).Decode(&manifest); err != nil || len(manifest) == 0 || len(manifest[0].RepoTags) == 0 {
			return "", fmt.Errorf("%s holds no tagged image; save it by name, not by ID", tarball)
		}
		return manifest[0].RepoTags[0], nil
	}
}

// CheckImages returns why a file is not a whole tarball of images for the release's machines.
func (r Release) CheckImages(fsys afero.Fs, tarball string) error {
	file, err := fsys.Open(tarball)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := imagetar.Check(file, r.Arch); err != nil {
		return fmt.Errorf("%s is not an uncompressed image tarball, as from `docker save`: %w", tarball, err)
	}
	return nil
}

// checkImageNames makes sure that kubeadm, which has one setting for all the kube-* images, can name each.
func (r Release) checkImageNames(pins map[string]Pin) error {
	var errs []error
	var shared string
	for _, key := range r.ImageKeys(nodeconfig.ControlPlane) {
		repository, _, tag := pins[key].Image.Split()
		name := strings.TrimSuffix(path.Base(key), ".tar")
		if strings.HasPrefix(name, "kube-") {
			if shared == "" {
				shared = repository
			}
			repository = shared
			tag = "v" + r.Version
		}
		if want := nodeconfig.Image(repository + "/" + name + ":" + tag); pins[key].Image != want {
			errs = append(errs, fmt.Errorf("%s holds %s, and should hold %s", key, pins[key].Image, want))
		}
	}
	return errors.Join(errs...)
}

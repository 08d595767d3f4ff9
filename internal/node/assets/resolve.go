package assets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/afero"
	"golang.org/x/sync/errgroup"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
)

// Needs are the assets of one cluster, and where to look for them.
type Needs struct {
	FS afero.Fs
	// Folder, if set, is tried first for each asset. It need not exist.
	Folder  string
	Mirrors []string
	// Transport, if set, reaches the mirrors and the official sites.
	Transport http.RoundTripper
	Release   Release
	// Downloads says whether machines can download and pull what the folder lacks.
	Downloads bool
	// Pinned are further files of this host, by key. Each keeps the hash that it had when it was first pinned.
	Pinned map[string]File
}

// A File is an asset on this host.
type File struct {
	Path string
	// Remedy says what to do if it is missing.
	Remedy string
	// Check, if set, judges a file that is about to be pinned.
	Check func(afero.Fs, string) error
	// Watched files are read even when pinned, so that a change to one is reported.
	Watched bool
}

// A Set is the resolved assets of a cluster.
type Set struct {
	Pins map[string]Pin
	// Paths are the files that are yet to be copied to the cluster, by hash.
	Paths map[string]string
	// Changed are the watched files that no longer match their pins, sorted.
	Changed []string
}

// Resolve keeps the earlier pins that are still needed, and pins the rest.
// have reports whether the cluster already holds a copy of the file with a hash.
func (n Needs) Resolve(ctx context.Context, earlier map[string]Pin, have func(sha256 string) bool) (Set, error) {
	r := &resolver{
		Needs:   n,
		earlier: earlier,
		have:    have,
		set:     Set{Pins: map[string]Pin{}, Paths: map[string]string{}},
		errs:    map[string]error{},
		hashes:  map[string]func() (string, error){},
	}
	r.workers.SetLimit(max(4, runtime.NumCPU()))

	for _, download := range r.downloads() {
		r.start(download.Key, func() (Pin, error) { return r.download(ctx, download) })
	}
	useImages := r.usesImages()
	if useImages || !n.Downloads {
		for _, key := range n.Release.ImageKeys(nodeconfig.ControlPlane) {
			r.start(key, func() (Pin, error) { return r.image(key) })
		}
	}
	for key, file := range n.Pinned {
		if strings.HasPrefix(key, nodeupFolder) {
			r.start(key, func() (Pin, error) { return r.nodeup(file, earlier[key]) })
		} else {
			r.start(key, func() (Pin, error) { return r.file(file, earlier[key]) })
		}
	}
	_ = r.workers.Wait() // the errors are in r.errs

	slices.Sort(r.set.Changed)
	if err := r.failures(); err != nil {
		return r.set, err
	}
	if useImages {
		return r.set, n.Release.checkImageNames(r.set.Pins)
	}
	return r.set, nil
}

type resolver struct {
	Needs
	earlier map[string]Pin
	have    func(string) bool
	workers errgroup.Group

	mutex  sync.Mutex
	set    Set
	errs   map[string]error
	hashes map[string]func() (string, error) // by path, since every group ships the same nodeup
}

// downloads leaves containerd out of a cluster that was pinned without it. The pin would replace every machine,
// and the builds of nodeup that are pinned beside it could not install it.
func (r *resolver) downloads() []Download {
	all := r.Release.Downloads(nodeconfig.ControlPlane)
	if !LackContainerd(r.earlier) {
		return all
	}
	return slices.DeleteFunc(all, func(d Download) bool { return slices.Contains(r.Release.runtime(), d) })
}

// usesImages reports whether machines get the system images from this host.
// Images are pinned with their release or not at all, so a folder that gains them later changes no plan.
func (r *resolver) usesImages() bool {
	imageKeys := r.Release.ImageKeys(nodeconfig.ControlPlane)
	if len(imageKeys) == 0 {
		return false
	}
	downloads := r.Release.Downloads(nodeconfig.ControlPlane)
	if _, isReleasePinned := r.earlier[downloads[len(downloads)-1].Key]; isReleasePinned {
		_, areImagesPinned := r.earlier[imageKeys[0]]
		return areImagesPinned
	}
	return slices.ContainsFunc(imageKeys, r.inFolder)
}

func (r *resolver) start(key string, resolve func() (Pin, error)) {
	r.workers.Go(func() error {
		pin, err := resolve()
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.set.Pins[key] = pin
		if err != nil {
			r.errs[key] = err
		}
		return nil
	})
}

// failures joins the errors in the order of their keys. It drops repeats, since every group ships the same nodeup.
func (r *resolver) failures() error {
	var errs []error
	seen := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(r.errs)) {
		if err := r.errs[key]; !seen[err.Error()] {
			seen[err.Error()] = true
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (r *resolver) pathOf(key string) string { return filepath.Join(r.Folder, filepath.FromSlash(key)) }

func (r *resolver) inFolder(key string) bool {
	exists, err := afero.Exists(r.FS, r.pathOf(key))
	return r.Folder != "" && (exists || err != nil) // reading it will report the error
}

const egressRemedy = "with egress off, machines can download nothing, so put it there or turn egress on"

func (r *resolver) download(ctx context.Context, d Download) (Pin, error) {
	pin, pinned := r.earlier[d.Key]
	switch {
	case pinned && pin.URL != "":
		return pin, nil
	case pinned || r.inFolder(d.Key) || !r.Downloads:
		return r.file(File{Path: r.pathOf(d.Key), Remedy: egressRemedy}, pin)
	}
	hash, err := r.publishedHash(ctx, d)
	if err != nil {
		folder := cmp.Or(r.Folder, "an assets folder")
		return Pin{URL: d.URL}, fmt.Errorf("%s is not in %s, and its hash could not be downloaded: %w", d.Key, folder, err)
	}
	return Pin{SHA256: hash, URL: d.URL}, nil
}

func (r *resolver) image(key string) (Pin, error) {
	file := File{Path: r.pathOf(key), Remedy: egressRemedy}
	if r.Downloads {
		file.Remedy = "a folder has all of a release's images or none"
	}
	pin, err := r.file(file, r.earlier[key])
	if err == nil && pin.Image == "" {
		pin.Image, err = ImageIn(r.FS, file.Path)
	}
	return pin, err
}

// nodeup pins a build of planner, and with it what that build can do.
func (r *resolver) nodeup(file File, earlier Pin) (Pin, error) {
	pin, err := r.file(file, earlier)
	if err != nil || earlier.SHA256 != "" {
		return pin, err
	}
	pin.NetworkPolicy, err = enforcesPolicy(r.FS, file.Path)
	return pin, err
}

// file pins a file of this host. The file need not exist if the cluster has its pinned contents already.
func (r *resolver) file(file File, pin Pin) (Pin, error) {
	if pin.SHA256 != "" && r.have(pin.SHA256) {
		if file.Watched {
			r.noteChange(file.Path, pin)
		}
		return pin, nil
	}
	hash, err := r.hash(file.Path)
	if err == nil && file.Check != nil {
		err = file.Check(r.FS, file.Path)
	}
	if err != nil {
		return pin, fmt.Errorf("%w; %s", err, file.Remedy)
	}
	if pin.SHA256 != "" && pin.SHA256 != hash {
		return pin, fmt.Errorf("%s has changed since it was pinned at SHA-256 %s; put the old file back, or pass --upgrade",
			file.Path, pin.SHA256)
	}
	pin.SHA256 = hash
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.set.Paths[hash] = file.Path
	return pin, nil
}

// noteChange records a file that no longer matches its pin. One that cannot be read does not count as changed.
func (r *resolver) noteChange(path string, pin Pin) {
	hash, err := r.hash(path)
	if err != nil || hash == pin.SHA256 {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.set.Changed = append(r.set.Changed, path)
}

// hash reads each file only once.
func (r *resolver) hash(path string) (string, error) {
	r.mutex.Lock()
	if r.hashes[path] == nil {
		r.hashes[path] = sync.OnceValues(func() (string, error) { return files.HashFile(r.FS, path) })
	}
	hashOnce := r.hashes[path]
	r.mutex.Unlock()
	return hashOnce()
}

package assets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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
	Release Release
	// Downloads says whether machines can download and pull what the folder lacks.
	Downloads bool
	// Pinned are other files of this host, by key, whose first hash stays.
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
	r := &resolver{Needs: n, earlier: earlier, have: have, hashes: map[string]func() (string, error){}}
	r.set = Set{Pins: map[string]Pin{}, Paths: map[string]string{}}
	r.workers.SetLimit(max(4, runtime.NumCPU()))

	downloads := n.Release.Downloads(nodeconfig.ControlPlane)
	for _, download := range downloads {
		r.start(download.Key, func() (Pin, error) { return r.download(ctx, download) })
	}
	// Images are pinned with their release or not at all, so a folder that gains them later changes no plan.
	imageKeys := n.Release.ImageKeys(nodeconfig.ControlPlane)
	useImages := slices.ContainsFunc(imageKeys, r.inFolder)
	if _, releasePinned := earlier[downloads[len(downloads)-1].Key]; releasePinned && len(imageKeys) > 0 {
		_, useImages = earlier[imageKeys[0]]
	}
	if useImages || !n.Downloads {
		for _, key := range imageKeys {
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
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(r.errs)) {
		if !slices.ContainsFunc(errs, func(err error) bool { return err.Error() == r.errs[key].Error() }) { // every group ships the same nodeup
			errs = append(errs, r.errs[key])
		}
	}
	if len(errs) == 0 && useImages {
		errs = append(errs, n.Release.checkImages(r.set.Pins))
	}
	return r.set, errors.Join(errs...)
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

func (r *resolver) start(key string, resolve func() (Pin, error)) {
	r.workers.Go(func() error {
		pin, err := resolve()
		r.mutex.Lock()
		defer r.mutex.Unlock()
		if r.set.Pins[key] = pin; err != nil {
			if r.errs == nil {
				r.errs = map[string]error{}
			}
			r.errs[key] = err
		}
		return nil
	})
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
	pin = Pin{URL: d.URL}
	var err error
	pin.SHA256, err = publishedHash(ctx, d, r.Mirrors)
	if err != nil {
		err = fmt.Errorf("%s is not in %s, and its hash could not be downloaded: %w", d.Key, cmp.Or(r.Folder, "an assets folder"), err)
	}
	return pin, err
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

// file pins a file of this host. It is not needed if the cluster has its pinned contents already.
func (r *resolver) file(file File, pin Pin) (Pin, error) {
	held := pin.SHA256 != "" && r.have(pin.SHA256)
	if held && !file.Watched {
		return pin, nil
	}
	r.mutex.Lock()
	if r.hashes[file.Path] == nil {
		r.hashes[file.Path] = sync.OnceValues(func() (string, error) { return files.HashFile(r.FS, file.Path) })
	}
	hashOnce := r.hashes[file.Path]
	r.mutex.Unlock()

	hash, err := hashOnce()
	if err == nil && !held && file.Check != nil {
		err = file.Check(r.FS, file.Path)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if held {
		if err == nil && hash != pin.SHA256 {
			r.set.Changed = append(r.set.Changed, file.Path)
		}
		return pin, nil
	} else if err != nil {
		return pin, fmt.Errorf("%w; %s", err, file.Remedy)
	}
	if pin.SHA256 != "" && pin.SHA256 != hash {
		return pin, fmt.Errorf("%s has changed since it was pinned at SHA-256 %s; put the old file back, or pass --upgrade", file.Path, pin.SHA256)
	}
	pin.SHA256, r.set.Paths[hash] = hash, file.Path
	return pin, nil
}

package models

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/afero"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/text/decode"
)

// namedFiles reads the files that one spec names, beyond the sources that the Loader was given.
//
// A saved plan has no copy of these, since any may hold a secret. Its apply reads them again, as it does a local chart.
type namedFiles struct {
	fs afero.Fs
	// seen has the absolute path of each file that has been read.
	seen sets.Set[string]
	// documents are those that mistakes may yet be recorded on. problems and warnings are those that belong to none.
	documents []namedDocument
	problems  decode.Problems
	warnings  []string
}

// A namedDocument is one of a named file, or one that a kustomization has built.
type namedDocument struct {
	*decode.Document
	builtBy string
}

func newNamedFiles(fsys afero.Fs) *namedFiles {
	if fsys == nil {
		fsys = afero.NewMemMapFs()
	}
	return &namedFiles{fs: fsys, seen: sets.New[string]()}
}

// read returns the file at a path that another file holds. Its error names the file and the cause.
func (n *namedFiles) read(holder Source, path string) (Source, error) {
	name := holder.nameOf(path)
	location := decode.Absolute(resolve(holder.Dir, path))
	if isDir, _ := afero.IsDir(n.fs, location); isDir {
		return Source{}, fmt.Errorf("%s is a folder, and a file is expected", name)
	}
	source, err := readSource(n.fs, location, nil)
	if err != nil {
		return Source{}, fileError(name, err)
	}
	n.seen.Insert(location)
	return Source{Name: name, Dir: filepath.Dir(resolve(holder.Dir, path)), Data: source.Data}, nil
}

// readFor is read for the path in a field of the spec, at which it reports a file that cannot be read.
func (n *namedFiles) readFor(spec sourced, field, path string) (_ Source, ok bool) {
	if path == "" || strings.Contains(path, "://") {
		spec.Errorf(field, "expected the path of a file; planner downloads none")
		return Source{}, false
	}
	source, err := n.read(spec.source, path)
	if err != nil {
		spec.Errorf(field, "%v", err)
	}
	return source, err == nil
}

// keep has a document's problems and warnings reported. builtBy is the kustomization that has built it, if any has.
func (n *namedFiles) keep(document *decode.Document, builtBy string) {
	n.documents = append(n.documents, namedDocument{document, builtBy})
}

func (n *namedFiles) allProblems() decode.Problems {
	problems := slices.Clone(n.problems)
	for _, document := range n.documents {
		for _, problem := range document.Problems() {
			// The line is the source's, and the mistake may be a patch's.
			if document.builtBy != "" && document.builtBy != problem.File {
				problem.Message += " (as built by " + document.builtBy + ")"
			}
			problems = append(problems, problem)
		}
	}
	return problems
}

func (n *namedFiles) allWarnings() []string {
	warnings := slices.Clone(n.warnings)
	for _, document := range n.documents {
		warnings = append(warnings, document.Warnings()...)
	}
	return warnings
}

// nameOf returns what messages call a path that the source holds. That is the same from whichever folder a saved plan is applied.
func (s Source) nameOf(path string) string {
	return filepath.ToSlash(resolve(filepath.Dir(s.Name), path))
}

// fileError words the file system's error with the name that messages use.
func fileError(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s does not exist", name)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s cannot be read: %w", name, pathErr.Err)
	}
	return err
}

// digest identifies a spec that has taken values from other files, and is "" for any other. It must not have its defaults yet.
// Only what takes effect counts, so a digest gives away nothing that a plan would not show.
func (n *namedFiles) digest(c *Cluster) string {
	if len(n.seen) == 0 {
		return ""
	}
	unlabelled := *c
	unlabelled.Metadata.Labels = nil
	data, _ := json.Marshal(unlabelled) // It was decoded from JSON.
	return files.Hash(data)
}

package sandbox

import (
	"io/fs"

	"github.com/spf13/afero"
)

// entrySize is about what a file or a folder takes beside its content.
const entrySize = 512

// Size returns about how many bytes of memory the files take.
func (f Files) Size() (size int64) {
	_ = afero.Walk(f.fs, root, func(_ string, info fs.FileInfo, err error) error { // Files in memory can be read.
		if err == nil {
			size += info.Size() + entrySize
		}
		return err
	})
	return size
}

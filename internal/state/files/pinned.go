package files

import (
	"crypto/sha256"
	"errors"
	"hash"
	"io"

	"github.com/spf13/afero"
)

// A Pinned is a file that can be read to its end only if it has the hash that it was opened with.
// Unlike Verifying, it keeps back the last bytes of wrong contents, so a receiver that knows their size never gets all of them.
type Pinned struct {
	file         afero.File
	want         string
	size, offset int64
	hash         hash.Hash
}

// OpenPinned opens a file that must have a SHA-256.
func OpenPinned(fsys afero.Fs, path, want string) (*Pinned, error) {
	file, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Pinned{file: file, want: want, size: info.Size(), hash: sha256.New()}, nil
}

// Read implements io.Reader.
func (p *Pinned) Read(to []byte) (int, error) {
	count, err := p.file.Read(to)
	p.hash.Write(to[:count])
	p.offset += int64(count)
	if p.offset >= p.size || errors.Is(err, io.EOF) {
		if err := checkHash(p.hash, p.want); err != nil {
			return 0, err
		}
	}
	return count, err
}

// Seek lets a request find the size, and be sent again. Only a read that begins at the start can succeed.
func (p *Pinned) Seek(offset int64, whence int) (_ int64, err error) {
	p.hash.Reset()
	p.offset, err = p.file.Seek(offset, whence)
	return p.offset, err
}

// Close implements io.Closer.
func (p *Pinned) Close() error { return p.file.Close() }

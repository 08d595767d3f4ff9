package sandbox

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
)

// maxUnpacked leaves room for each entry's headers. It bounds what is not a file's content, such as endless headers or padding.
const maxUnpacked = maxSize + maxFiles*2048

// FromArchive returns the files in a Flux source's artifact. It reads all of it, so a caller can check its digest afterwards.
func FromArchive(tarGz io.Reader) (Files, error) {
	files, err := readArchive(tarGz)
	if err != nil {
		return Files{}, fmt.Errorf("the source's archive: %w", err)
	}
	return files, nil
}

func readArchive(tarGz io.Reader) (Files, error) {
	unzipped, err := gzip.NewReader(&boundedReader{tarGz, maxUnpacked})
	if err != nil {
		return Files{}, err
	}
	unpacked := &boundedReader{unzipped, maxUnpacked}
	entries := tar.NewReader(unpacked)
	b := newBuilder()
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return Files{}, err
		}
		if err := b.addEntry(header, entries); err != nil {
			return Files{}, err
		}
	}
	// The checksum comes last. Without it, a damaged archive could pass for one with fewer files, whose objects would be deleted.
	if _, err := io.Copy(io.Discard, unpacked); err != nil {
		return Files{}, err
	}
	return b.files(), nil
}

func (b *builder) addEntry(header *tar.Header, content io.Reader) error {
	switch header.Typeflag {
	case tar.TypeXGlobalHeader:
		return nil
	case tar.TypeDir:
		location, err := locate(header.Name)
		if err != nil {
			return err
		}
		return b.addFolder(location)
	case tar.TypeReg:
		if header.Size > maxSize-b.size {
			return errTooLarge
		}
		data, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return b.addFile(header.Name, data)
	}
	return fmt.Errorf("%.200q is a link or a special file; a source may hold only files and folders", header.Name)
}

// A boundedReader fails at its limit, where io.LimitReader would seem to have reached the end.
type boundedReader struct {
	from io.Reader
	left int64
}

func (r *boundedReader) Read(to []byte) (int, error) {
	count, err := r.from.Read(to)
	if r.left -= int64(count); r.left < 0 {
		return 0, errTooLarge
	}
	return count, err
}

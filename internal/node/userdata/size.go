package userdata

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Compress returns a document as gzip, which cloud-init undoes.
func Compress(document string) []byte {
	var out bytes.Buffer
	// Neither the level nor a buffer can fail.
	writer, _ := gzip.NewWriterLevel(&out, gzip.BestCompression)
	_, _ = io.WriteString(writer, document)
	_ = writer.Close()
	return out.Bytes()
}

// Expand returns the document in user data, and whether it was compressed.
func Expand(data []byte) (document string, compressed bool) {
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return string(data), false
	}
	// A damaged document is returned as far as it can be read, and so differs from the one that is wanted.
	plain, _ := io.ReadAll(reader)
	return string(plain), true
}

// TooLarge returns the error for a document that does not fit. It adds the three largest parts to the problem.
func TooLarge(problem string, parts []Part) error {
	if len(parts) == 0 {
		return errors.New(problem)
	}
	bySize := slices.Clone(parts)
	slices.SortStableFunc(bySize, func(a, b Part) int { return cmp.Compare(len(b.Content), len(a.Content)) })
	var largest []string
	for _, part := range bySize[:min(3, len(bySize))] {
		largest = append(largest, fmt.Sprintf("%s (%d bytes)", part.Name, len(part.Content)))
	}
	return fmt.Errorf("%s; the largest parts are %s. Have a short script download them", problem, strings.Join(largest, ", "))
}

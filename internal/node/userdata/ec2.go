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

// EC2Limit is on user data before base64.
const EC2Limit = 16384

// standInHash compresses to nothing, and a real one to some 40 bytes.
var standInHash = strings.Repeat("0", 64)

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
	plain, _ := io.ReadAll(reader) // a part of it differs from what is wanted
	return string(plain), true
}

// A Room is what a document must fit in.
type Room struct {
	// Plain says why it cannot be compressed, if so.
	Plain string
	// Reserved is for what another adds to it.
	Reserved int
}

// Check returns why EC2 would not take a document that was made of the parts and a bootstrap script. A preview that passes does so once it is real.
func (r Room) Check(document string, parts []Part) error {
	size, form := len(document), r.Plain
	if r.Plain == "" {
		size, form = min(size, len(Compress(document))+64*strings.Count(document, standInHash)), fmt.Sprintf("compressed from %d", size)
	}
	if size+r.Reserved <= EC2Limit {
		return nil
	}
	complaint := fmt.Sprintf("its user data is %d bytes, %s, and EC2 takes %d", size, form, EC2Limit)
	if r.Reserved > 0 {
		complaint += fmt.Sprintf(", of which the join step needs %d", r.Reserved)
	}
	return tooLarge(complaint, parts)
}

func tooLarge(complaint string, parts []Part) error {
	var largest []string
	for _, part := range slices.SortedStableFunc(slices.Values(parts), func(a, b Part) int { return cmp.Compare(len(b.Content), len(a.Content)) }) {
		largest = append(largest, fmt.Sprintf("%s (%d bytes)", part.Name, len(part.Content)))
	}
	if len(largest) == 0 {
		return errors.New(complaint)
	}
	return fmt.Errorf("%s; the largest parts are %s. Have a short script download them", complaint, strings.Join(largest[:min(3, len(largest))], ", "))
}

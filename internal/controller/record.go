package controller

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"

	"github.com/planner/planner/targets/cloud"
)

const (
	// maxRecord leaves room for the rest of the resource within what etcd stores.
	maxRecord         = 512 << 10
	maxUnpackedRecord = 64 << 20
)

// pack returns a plan as status.applying holds it. Of one that is too large it keeps only the digests.
// That plan can be applied, but what is left of it after a kill needs a new approval.
func pack(sealed cloud.Sealed) []byte {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_ = json.NewEncoder(zipper).Encode(sealed) // Neither it nor a Buffer can fail.
	_ = zipper.Close()
	if packed.Len() > maxRecord {
		return pack(cloud.Sealed{Input: sealed.Input, Digest: sealed.Digest})
	}
	return packed.Bytes()
}

func unpack(record []byte) (sealed cloud.Sealed, _ error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(record))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unzipped, maxUnpackedRecord)).Decode(&sealed)
	}
	if err != nil {
		return sealed, fmt.Errorf("status.applying.record cannot be read: %w", err)
	}
	return sealed, nil
}

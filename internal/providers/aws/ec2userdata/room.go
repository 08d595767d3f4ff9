// Package ec2userdata checks that user data fits in what EC2 takes.
package ec2userdata

import (
	"fmt"
	"strings"

	"github.com/planner/planner/internal/node/userdata"
)

// Limit is the most bytes of user data that EC2 takes, before base64.
const Limit = 16384

// standInHash is what a preview has in place of each SHA-256. It compresses to nothing, and a real hash to some 40 bytes.
var standInHash = strings.Repeat("0", 64)

// A Room is the space that a document must fit in.
type Room struct {
	// Plain says why the document cannot be compressed. It is empty if it can.
	Plain string
	// Reserved is the number of bytes that something else adds to the document.
	Reserved int
}

// Check returns why EC2 would not take a document that was made of the parts and a bootstrap script.
// If a preview passes, so does the real document.
func (r Room) Check(document string, parts []userdata.Part) error {
	size := len(document)
	if size+r.Reserved <= Limit {
		return nil // Compressing it would cost more than all the rest of its plan.
	}
	form := r.Plain
	if r.Plain == "" {
		form = fmt.Sprintf("compressed from %d", size)
		hashes := len(standInHash) * strings.Count(document, standInHash)
		size = min(size, len(userdata.Compress(document))+hashes)
	}
	if size+r.Reserved <= Limit {
		return nil
	}
	problem := fmt.Sprintf("its user data is %d bytes, %s, and EC2 takes %d", size, form, Limit)
	if r.Reserved > 0 {
		problem += fmt.Sprintf(", of which the join step needs %d", r.Reserved)
	}
	return userdata.TooLarge(problem, parts)
}

package userdata

import (
	"fmt"
	"strconv"
	"strings"
)

// HetznerLimit is on user data, which Hetzner takes only as text.
const HetznerLimit = 32768

const (
	hostKeyMark = "(each machine gets a key of its own here)"
	// hostKeyRoom is more than an Ed25519 key and its public half take.
	hostKeyRoom = 600
)

// hostKeyPart lets planner know a machine's SSH host key before it first connects.
var hostKeyPart = Part{Name: "planner-host-key", Type: CloudConfig, Content: "#cloud-config\nssh_pwauth: false\nssh_keys: " + hostKeyMark + "\n"}

// WithHostKey returns a group's document as one of its machines gets it.
func WithHostKey(document, private, public string) string {
	return strings.Replace(document, hostKeyMark, "{ed25519_private: "+strconv.Quote(private)+", ed25519_public: "+strconv.Quote(public)+"}", 1)
}

// CheckForHetzner returns why Hetzner would not take a document that was made of the parts and planner's own.
func CheckForHetzner(document string, parts []Part) error {
	if size := len(document) + hostKeyRoom; size > HetznerLimit {
		return tooLarge(fmt.Sprintf("its user data is %d bytes, and Hetzner takes %d", size, HetznerLimit), parts)
	}
	return nil
}

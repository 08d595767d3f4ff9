package userdata

import (
	"fmt"
	"strings"
)

// HostKeyRoom is more bytes than WithHostKey adds to a document for an Ed25519 key and its public half.
const HostKeyRoom = 600

const hostKeyMark = "(each machine gets a key of its own here)"

// hostKeyPart lets planner know a machine's SSH host key before it first connects.
var hostKeyPart = Part{
	Name:    "planner-host-key",
	Type:    CloudConfig,
	Content: "#cloud-config\nssh_pwauth: false\nssh_keys: " + hostKeyMark + "\n",
}

// WithHostKey returns a group's document as one of its machines gets it.
func WithHostKey(document, private, public string) string {
	keys := fmt.Sprintf("{ed25519_private: %q, ed25519_public: %q}", private, public)
	return strings.Replace(document, hostKeyMark, keys, 1)
}

// Package sshkey reads the public keys that EC2 takes.
package sshkey

import (
	"errors"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Parse returns a key without its comment, and its fingerprint.
func Parse(text string) (key, fingerprint string, _ error) {
	parsed, _, _, rest, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil || len(rest) > 0 || (parsed.Type() != ssh.KeyAlgoRSA && parsed.Type() != ssh.KeyAlgoED25519) {
		return "", "", errors.New("expected one RSA or Ed25519 public key, as in id_ed25519.pub")
	}
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(parsed))), ssh.FingerprintSHA256(parsed), nil
}

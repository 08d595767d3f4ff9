package models

import "github.com/planner/planner/internal/node/nodeconfig"

// An EncryptionStage is how far a running cluster has come with turning the encryption of Secrets on.
// It is empty for a cluster that has had encryption from its start, and for one that has none.
type EncryptionStage string

// These are the stages, in order. Each begins once every control plane has the one before, so none writes what another cannot read.
const (
	// Reading gives the control planes the key, and they still write Secrets plain.
	Reading EncryptionStage = "reading"
	// Writing has them encrypt what they write.
	Writing EncryptionStage = "writing"
	// Encrypted changes no machine. It allows the older Secrets to be stored again.
	Encrypted EncryptionStage = "encrypted"
)

// PlainSecrets returns what a control plane does with plain Secrets. It goes on reading them, so that old snapshots can be restored.
func (s EncryptionStage) PlainSecrets() nodeconfig.PlainSecrets {
	switch s {
	case "":
		return ""
	case Reading:
		return nodeconfig.WritePlain
	}
	return nodeconfig.ReadPlain
}

// FoundEncryption is what a cluster's store says of its Secrets. It is zero for a new cluster.
type FoundEncryption struct {
	// Begun says that the cluster encrypts its Secrets, or has begun to turn that on.
	Begun bool
	// KeyInUse says that control planes may have the key.
	KeyInUse bool
	// Stage is the furthest that a run may go to, if the cluster is to encrypt its Secrets.
	Stage EncryptionStage
}

// ownEncryptionFlag is the API server's flag with which users bring an encryption of their own.
const ownEncryptionFlag = "encryption-provider-config"

// EncryptsSecrets reports whether the cluster is to encrypt its Secrets with planner's key.
func (c *Cluster) EncryptsSecrets() bool {
	components := c.Spec.Kubernetes.Components
	if components.EncryptSecrets != nil {
		return *components.EncryptSecrets
	}
	if _, hasOwn := components.APIServer.Args[ownEncryptionFlag]; hasOwn {
		return false
	}
	return c.Encryption.Begun || c.SafeDefault("encrypting Secrets")
}

// EncryptionStage returns the stage that this run takes the cluster to.
func (c *Cluster) EncryptionStage() EncryptionStage {
	if !c.EncryptsSecrets() {
		return ""
	}
	return c.Encryption.Stage
}

// Components returns the control plane's settings, with planner's choice where the spec leaves the encryption of Secrets open.
func (c *Cluster) Components() nodeconfig.Components {
	components := c.Spec.Kubernetes.Components
	components.EncryptSecrets = nil // A node config omits a false one, and its hash must stay.
	if c.EncryptsSecrets() {
		components.EncryptSecrets = new(true)
	}
	return components
}

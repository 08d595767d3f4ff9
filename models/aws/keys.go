package aws

import (
	"context"
	"fmt"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/models/sshkey"
	"github.com/planner/planner/tasks/aws"
)

// AddKeyPair makes a key pair of a public key, or checks that a named one exists. With neither it returns an empty ID.
// path is where the spec has the SSH settings.
func (b *Base) AddKeyPair(task, path, keyName, publicKey string) engine.Value[engine.ID[aws.KeyPair]] {
	key, fingerprint, err := sshkey.Parse(publicKey)
	if err == nil { // Loading has refused every bad key except an empty one.
		pair := aws.KeyPair{PublicKey: engine.Known(key), Fingerprint: engine.Known(fingerprint)}
		origin := engine.At(path + ".publicKey")
		if b.Cluster.Sets(path + ".publicKeyFile") {
			origin = engine.At(path + ".publicKeyFile")
		}
		return engine.Add(b.Cloud, task, pair).From(origin).ID()
	}
	if keyName != "" {
		b.Check("the key pair of "+task, func(ctx context.Context, c *aws.Client) error {
			found, err := aws.HasKeyPair(ctx, c, keyName)
			if err == nil && !found {
				err = fmt.Errorf("there is no key pair %s in %s", keyName, c.Region)
			}
			return b.Cluster.ErrorAt(path+".keyName", err)
		})
	}
	return ExistingID[aws.KeyPair](keyName)
}

package aws

import (
	"os"
	"path/filepath"

	"github.com/spf13/afero"

	"context"
	"fmt"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/sshkey"
	"github.com/planner/planner/tasks/aws"
)

func (b *builder) addKeyPair() {
	b.keyPair = b.addKey("ssh", awsPath+".ssh", b.spec.SSH.KeyName, b.spec.SSH.PublicKey)
}

// addKey makes a key pair of a public key, or checks that a named one exists. With neither it returns an empty ID.
func (b *site) addKey(task, at, name, publicKey string) engine.Value[engine.ID[aws.KeyPair]] {
	if key, fingerprint, err := sshkey.Parse(publicKey); err == nil { // loading has refused any but an empty one
		return engine.Add(b.cloud, task, aws.KeyPair{PublicKey: engine.Known(key), Fingerprint: engine.Known(fingerprint)}).ID()
	} else if name != "" {
		b.check("the key pair of "+task, func(ctx context.Context, c *aws.Client) error {
			found, err := aws.HasKeyPair(ctx, c, name)
			if err == nil && !found {
				err = fmt.Errorf("there is no key pair %s in %s", name, c.Region)
			}
			return b.Cluster.Blame(at+".keyName", err)
		})
	}
	return engine.Known(engine.ID[aws.KeyPair](name))
}

// keyPair leaves a file unread offline, since it is usually in someone's home folder.
func (b *eksBuilder) keyPair(at string, group models.NodeGroup) (id engine.Value[engine.ID[aws.KeyPair]], _ error) {
	file := group.SSH.PublicKeyFile
	if file == "" {
		return b.addKey(group.Name, at, group.SSH.KeyName, group.SSH.PublicKey), nil
	} else if b.Client == nil {
		return engine.Add(b.cloud, group.Name, aws.KeyPair{PublicKey: engine.Unknown[string](), Fingerprint: engine.Unknown[string]()}).ID(), nil
	}
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(file, "~/") {
		file = filepath.Join(home, file[2:])
	}
	key, err := afero.ReadFile(b.FS, b.Cluster.Path(file))
	if err == nil {
		_, _, err = sshkey.Parse(string(key))
	}
	return b.addKey(group.Name, at, "", string(key)), b.Cluster.Blame(at+".publicKeyFile", err)
}

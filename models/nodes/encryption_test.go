package nodes_test

import (
	"testing"

	"github.com/spf13/afero"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks"
)

func TestAStageOfEncryptionWaitsForEveryControlPlane(t *testing.T) {
	type configs = []nodeconfig.Settings
	withKey := func(plain nodeconfig.PlainSecrets) nodeconfig.Settings {
		components := nodeconfig.Components{EncryptSecrets: new(true)}
		return nodeconfig.Settings{Role: nodeconfig.ControlPlane, Components: components, PlainSecrets: plain}
	}
	at := func(stage models.EncryptionStage) tasks.Cluster {
		return tasks.Cluster{Provider: "toy", EncryptSecrets: true, EncryptionStage: string(stage)}
	}
	off := tasks.Cluster{Provider: "toy"}
	keyless, worker := nodeconfig.Settings{Role: nodeconfig.ControlPlane}, nodeconfig.Settings{Role: nodeconfig.Worker}
	reader, writer := withKey(nodeconfig.WritePlain), withKey(nodeconfig.ReadPlain)

	for _, c := range []struct {
		name     string
		record   tasks.Cluster
		hasKey   bool
		configs  configs
		stage    models.EncryptionStage
		keyInUse bool
	}{
		{"a new cluster", tasks.Cluster{}, false, nil, "", false},
		{"a new cluster, killed before its record", tasks.Cluster{}, true, configs{withKey("")}, "", true},
		{"one that has always encrypted", at(""), true, configs{withKey("")}, "", true},
		{"one that does not encrypt", off, false, configs{keyless}, models.Reading, false},
		{"killed after the keyset", off, true, configs{keyless}, models.Reading, false},
		{"killed after the record", at(models.Reading), false, configs{keyless}, models.Reading, false},
		{"a control plane lacks the key", at(models.Reading), true, configs{keyless, reader}, models.Reading, true},
		{"a config is damaged", at(models.Reading), true, configs{{}, reader}, models.Reading, true},
		{"the configs are lost", at(models.Reading), true, nil, models.Reading, false},
		{"all have the key", at(models.Reading), true, configs{reader, worker}, models.Writing, true},
		{"killed before the second record", at(models.Reading), true, configs{reader, writer}, models.Writing, true},
		{"a control plane writes plain", at(models.Writing), true, configs{reader, writer}, models.Writing, true},
		{"the configs are lost later", at(models.Writing), true, nil, models.Writing, false},
		{"all encrypt", at(models.Writing), true, configs{writer, worker}, models.Encrypted, true},
		{"it is done", at(models.Encrypted), true, configs{writer}, models.Encrypted, true},
		{"it is done, and the record is lost", tasks.Cluster{}, true, configs{writer}, models.Encrypted, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := store.Open(afero.NewMemMapFs(), "/store")
			if c.hasKey {
				testrig.Must(t, pki.Keysets.Row(pki.Encryption).Write(t.Context(), s, pki.Keyset{Type: pki.Symmetric}))
			}
			for _, settings := range c.configs {
				data, err := nodeconfig.Config{Settings: settings}.Marshal()
				testrig.Must(t, err)
				testrig.Must(t, s.Put(t.Context(), nodeconfig.Key("group", files.Hash(data)), data))
			}
			found, err := nodes.FindEncryption(t.Context(), s, c.record)
			testrig.Must(t, err)
			want := models.FoundEncryption{Begun: c.hasKey || c.record.EncryptSecrets, KeyInUse: c.keyInUse, Stage: c.stage}
			testrig.Equal(t, "what was found", found, want)
		})
	}
}

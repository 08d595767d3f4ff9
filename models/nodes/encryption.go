package nodes

import (
	"context"

	"github.com/planner/planner/internal/node/assets"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks"
)

// FindEncryption works out how far a cluster may go with encrypting its Secrets, given its record.
// It goes by the node configs, each of which the store keeps for as long as a machine has it.
func FindEncryption(ctx context.Context, s *store.Store, record tasks.Cluster) (models.FoundEncryption, error) {
	recorded := models.EncryptionStage(record.EncryptionStage)
	if record.EncryptSecrets && (recorded == "" || recorded == models.Encrypted) {
		return models.FoundEncryption{Begun: true, KeyInUse: true, Stage: recorded}, nil
	}
	// A run may have been killed with the keyset written, and the record not yet.
	_, hasKey, err := pki.Keysets.Row(pki.Encryption).Read(ctx, s)
	if err != nil {
		return models.FoundEncryption{}, err
	}
	if !hasKey && !record.EncryptSecrets {
		return beforeEncryption(record), nil
	}
	planes, err := countControlPlanes(ctx, s)
	if err != nil {
		return models.FoundEncryption{}, err
	}

	found := models.FoundEncryption{Begun: true, KeyInUse: planes.withKey > 0}
	switch {
	case record.Provider == "" && planes.neverPlain == planes.all:
		// The cluster is new, or only its record is lost.
	case planes.all > 0 && planes.writing == planes.all:
		found.Stage = models.Encrypted
	case recorded == models.Writing || (planes.all > 0 && planes.withKey == planes.all):
		found.Stage = models.Writing
	default:
		found.Stage = models.Reading
	}
	return found, nil
}

func beforeEncryption(record tasks.Cluster) models.FoundEncryption {
	if record.Provider == "" {
		return models.FoundEncryption{}
	}
	return models.FoundEncryption{Stage: models.Reading}
}

// controlPlaneCounts count the node configs of control planes, by what they do with Secrets.
type controlPlaneCounts struct{ all, withKey, writing, neverPlain int }

// countControlPlanes takes a config that is too damaged to have a role for that of a control plane with no key.
func countControlPlanes(ctx context.Context, s *store.Store) (counts controlPlaneCounts, _ error) {
	configs, err := tasks.NodeupConfig{}.List(ctx, s)
	for _, config := range configs {
		settings := config.Spec.Settings
		if settings.Role == nodeconfig.Worker {
			continue
		}
		counts.all++
		if !settings.Components.Encrypts() {
			continue
		}
		counts.withKey++
		if settings.PlainSecrets != nodeconfig.WritePlain {
			counts.writing++
		}
		if settings.PlainSecrets == "" {
			counts.neverPlain++
		}
	}
	return counts, err
}

// KeptPins returns the stored pins that a run keeps.
//
// A run that turns encryption on moves the control planes' nodeup, since an older build would refuse their config.
// It replaces those machines anyway.
func KeptPins(ctx context.Context, s *store.Store, cluster *models.Cluster, upgrade bool) (Pins, error) {
	pins, err := tasks.Pinned(ctx, s)
	if err != nil || upgrade {
		return nil, err
	}
	if cluster.EncryptionStage() != models.Reading || cluster.Encryption.KeyInUse {
		return pins, nil
	}
	for _, group := range cluster.Spec.NodeGroups {
		if group.Role != nodeconfig.ControlPlane {
			continue
		}
		for _, arch := range Archs {
			delete(pins, assets.NodeupKey(group.Name, arch))
		}
	}
	return pins, nil
}

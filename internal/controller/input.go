package controller

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/planner/planner/internal/cluster"
	v1 "github.com/planner/planner/internal/controller/api/v1"
	"github.com/planner/planner/internal/controller/sandbox"
)

// An input is a resource's cluster, opened from its source with its credentials.
type input struct {
	cluster     *cluster.Cluster
	credentials sandbox.Credentials
	revision    string
	// key seals the plans. It comes from the UIDs of the source and the Secrets, which every replica finds alike.
	// Those are random, and it takes the right to read an object to see its UID.
	key []byte
}

// A failure is an error in the form that a status may hold.
type failure struct {
	reason, message string
}

// fail is the one way from an error to a status, an Event or the log.
func (in *input) fail(reason string, err error) *failure {
	message := err.Error()
	if in.cluster != nil {
		if advice := in.cluster.Advice(err); advice != "" {
			message += "\n" + advice
		}
	}
	return &failure{reason: reason, message: in.clean(message, maxMessage)}
}

// open returns an input even with a failure, since that knows what to redact.
func (s *shard) open(ctx context.Context, resource *v1.PlannedCluster, onEvent func(cluster.Event)) (*input, *failure) {
	in := &input{}
	var err error
	if role := resource.Spec.Credentials.Role; role != "" {
		if in.credentials.Role, err = s.roles.assume(resource.Namespace, role); err != nil {
			return in, in.fail(v1.RoleNotAllowedReason, err)
		}
		in.credentials.RoleARN = role
	}
	secrets, uids, err := s.readSecrets(ctx, resource)
	if err != nil {
		return in, in.fail(v1.CredentialsFailedReason, err)
	}
	in.credentials.Secrets = secrets
	source, err := s.sources.read(ctx, resource)
	if err != nil {
		return in, in.fail(v1.SourceFailedReason, err)
	}
	in.revision = source.revision
	key := sha256.Sum256(fmt.Append(nil, append(uids, source.uid, resource.UID)))
	in.key = key[:]

	options := s.Cluster
	options.OnEvent = onEvent
	if in.cluster, err = sandbox.Open(source.files, resource.Spec.Path, in.credentials, options); err != nil {
		return in, in.fail(v1.InvalidInputReason, err)
	}
	return in, nil
}

// readSecrets reads each by its name, in the resource's namespace, and past the cache.
func (s *shard) readSecrets(ctx context.Context, resource *v1.PlannedCluster) (map[string][]byte, []types.UID, error) {
	merged := map[string][]byte{}
	var uids []types.UID
	for _, reference := range resource.Spec.Credentials.SecretRefs {
		var secret corev1.Secret
		if err := s.live.Get(ctx, client.ObjectKey{Namespace: resource.Namespace, Name: reference.Name}, &secret); err != nil {
			return nil, nil, fmt.Errorf("reading the Secret %s: %w", reference.Name, err)
		}
		maps.Copy(merged, secret.Data)
		uids = append(uids, secret.UID)
	}
	return merged, uids, nil
}

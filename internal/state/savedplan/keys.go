package savedplan

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/afero"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/state/files"
)

// KeyVariable is the environment variable that can give the key of a plan's seals.
const KeyVariable = "PLANNER_PLAN_KEY"

const minKeyLength = 32

// Keys are the places where a plan and its apply can both find a key, although a plan writes nothing to the cluster or the store.
type Keys struct {
	// Given is the value of KeyVariable.
	Given string
	// Cluster is nil while there is none.
	Cluster *objects.Client
	FS      afero.Fs
}

// A KeySource says which of those was used.
type KeySource struct {
	From keyPlace `json:"from"`
	// Secret is the namespace and name of the one whose UID is the key. That is random, and only those who may read Secrets see it.
	Secret string `json:"secret,omitempty"`
}

type keyPlace string

const (
	fromVariable keyPlace = "variable"
	fromCluster  keyPlace = "cluster"
	fromHost     keyPlace = "host"
)

// IsForOneHost reports whether the key is in a file of the user who made the plan.
func (s KeySource) IsForOneHost() bool { return s.From == fromHost }

func (s KeySource) String() string {
	switch s.From {
	case fromVariable:
		return "the variable " + KeyVariable
	case fromCluster:
		return "the Secret " + s.Secret + ", which its key came from,"
	}
	return "this user's plan key"
}

func (k Keys) choose(ctx context.Context) (KeySource, error) {
	if k.Given != "" {
		return KeySource{From: fromVariable}, nil
	}
	if k.Cluster != nil {
		secret, err := k.oldestSecret(ctx)
		if err != nil || secret != "" {
			return KeySource{From: fromCluster, Secret: secret}, err
		}
	}
	return KeySource{From: fromHost}, k.ensureHostKey()
}

// oldestSecret returns the one that is least likely to go before the apply, or "" if there is none.
func (k Keys) oldestSecret(ctx context.Context) (string, error) {
	secrets, err := k.Cluster.SecretNames(ctx, metav1.NamespaceAll, "")
	if apierrors.IsForbidden(err) {
		return "", nil
	}
	secrets = slices.DeleteFunc(secrets, func(secret metav1.ObjectMeta) bool { return strings.HasPrefix(secret.Name, "bootstrap-token-") })
	if len(secrets) == 0 {
		return "", err
	}
	oldest := slices.MinFunc(secrets, func(a, b metav1.ObjectMeta) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return oldest.Namespace + "/" + oldest.Name, nil
}

func hostKeyPath() (string, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("%w; set %s", err, KeyVariable)
	}
	return filepath.Join(dir, "planner", "plan.key"), nil
}

// hostKeyMutex keeps plans that are saved side by side from each making a key, of which only the last would stay.
var hostKeyMutex sync.Mutex

func (k Keys) ensureHostKey() error {
	hostKeyMutex.Lock()
	defer hostKeyMutex.Unlock()
	path, err := hostKeyPath()
	if err != nil {
		return err
	}
	if exists, err := afero.Exists(k.FS, path); exists || err != nil {
		return err
	}
	if err := k.FS.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return fmt.Errorf("%w; set %s", err, KeyVariable)
	}
	return files.WriteOutput(k.FS, path, []byte(rand.Text()), 0o600)
}

func (k Keys) read(ctx context.Context, source KeySource) ([]byte, error) {
	switch source.From {
	case fromVariable:
		if len(k.Given) < minKeyLength {
			return nil, fmt.Errorf("%s must have at least %d random characters", KeyVariable, minKeyLength)
		}
		return []byte(k.Given), nil
	case fromCluster:
		return k.readFromCluster(ctx, source)
	}
	path, err := hostKeyPath()
	if err != nil {
		return nil, err
	}
	key, err := afero.ReadFile(k.FS, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("it was made by another user or on another host, and without %s", KeyVariable)
	}
	return key, err
}

func (k Keys) readFromCluster(ctx context.Context, source KeySource) ([]byte, error) {
	if k.Cluster == nil {
		return nil, errors.New("the cluster that its key came from has gone")
	}
	namespace, name, _ := strings.Cut(source.Secret, "/")
	secret, err := k.Cluster.Get(ctx, objects.Named(objects.Secret.WithVersion("v1"), namespace, name))
	if secret == nil {
		return nil, cmp.Or(err, fmt.Errorf("%s has gone", source))
	}
	return []byte(secret.GetUID()), nil
}

package kubeapi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	tokenapi "k8s.io/cluster-bootstrap/token/api"
	tokenutil "k8s.io/cluster-bootstrap/token/util"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/state/files"
)

const tokenLife = 15 * time.Minute

// tokenID follows from the machine, so that a run can find the token of one that died.
func tokenID(instance string) string {
	return files.Hash([]byte(instance))[:tokenapi.BootstrapTokenIDBytes]
}

// JoinToken returns a machine's bootstrap token. An existing one is extended, since the machine may be using it.
func (c *Client) JoinToken(ctx context.Context, joiner Joiner) (string, error) {
	return c.joinToken(ctx, joiner, metav1.ObjectMeta{})
}

func (c *Client) joinToken(ctx context.Context, joiner Joiner, meta metav1.ObjectMeta) (string, error) {
	allow := c.allowWorkers
	if joiner.Role == nodeconfig.ControlPlane {
		allow = c.AllowKubeletAccess
	}
	if err := allow(ctx); err != nil {
		return "", Classify(err)
	}
	secret, err := c.extendOrCreateToken(ctx, joiner, meta)
	if err != nil {
		return "", Classify(err)
	}
	return tokenutil.TokenFromIDAndSecret(tokenID(joiner.Instance), string(secret.Data[tokenapi.BootstrapTokenSecretKey])), nil
}

func (c *Client) extendOrCreateToken(ctx context.Context, joiner Joiner, meta metav1.ObjectMeta) (*corev1.Secret, error) {
	id := tokenID(joiner.Instance)
	terms := map[string][]byte{
		tokenapi.BootstrapTokenIDKey:               []byte(id),
		tokenapi.BootstrapTokenDescriptionKey:      []byte(joiner.Node),
		tokenapi.BootstrapTokenExpirationKey:       []byte(time.Now().Add(tokenLife).UTC().Format(time.RFC3339)),
		tokenapi.BootstrapTokenUsageAuthentication: []byte("true"),
		tokenapi.BootstrapTokenExtraGroupsKey:      []byte(strings.Join(joiner.groups(), ",")),
	}
	secrets := c.kube.CoreV1().Secrets(metav1.NamespaceSystem)
	meta.Name = tokenutil.BootstrapTokenSecretName(id)
	secret, err := secrets.Get(ctx, meta.Name, metav1.GetOptions{})
	if err == nil {
		// An ID is so short that two machines may have the same. The second waits until the first's token is gone.
		if owner := string(secret.Data[tokenapi.BootstrapTokenDescriptionKey]); owner != "" && owner != joiner.Node {
			return nil, fmt.Errorf("the ID of its join token is in use for %s", owner)
		}
		maps.Copy(secret.Data, terms)
		return secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if !apierrors.IsNotFound(err) {
		return nil, err
	}
	random, err := tokenutil.GenerateBootstrapToken()
	if err != nil {
		return nil, err
	}
	terms[tokenapi.BootstrapTokenSecretKey] = []byte(random[len(random)-tokenapi.BootstrapTokenSecretBytes:])
	secret = &corev1.Secret{ObjectMeta: meta, Type: tokenapi.SecretTypeBootstrapToken, Data: terms}
	return secrets.Create(ctx, secret, metav1.CreateOptions{})
}

// RevokeJoinToken deletes a machine's bootstrap token, if it has one.
func (c *Client) RevokeJoinToken(ctx context.Context, instance string) error {
	name := tokenutil.BootstrapTokenSecretName(tokenID(instance))
	return unlessMissing(c.kube.CoreV1().Secrets(metav1.NamespaceSystem).Delete(ctx, name, metav1.DeleteOptions{}))
}

// These are on the token of a machine that joins by itself, so that any control plane can finish the join.
const (
	joiningLabel     = "planner/joining"
	labelsAnnotation = "planner/node-labels"
)

// BeginJoin returns the token for a Node that is named after its machine.
func (c *Client) BeginJoin(ctx context.Context, node string, nodeLabels map[string]string) (string, error) {
	return c.joinToken(ctx, Joiner{Instance: node, Node: node, Role: nodeconfig.Worker}, metav1.ObjectMeta{
		Labels:      map[string]string{joiningLabel: node},
		Annotations: map[string]string{labelsAnnotation: labels.Set(nodeLabels).String()},
	})
}

// FinishJoins answers the requests for certificates. It labels each Node that has appeared since BeginJoin, and revokes its token.
func (c *Client) FinishJoins(ctx context.Context) error {
	tokens, err := c.kube.CoreV1().Secrets(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: joiningLabel})
	if err != nil || len(tokens.Items) == 0 {
		return err
	}
	err = c.ApproveJoins(ctx)
	for _, token := range tokens.Items {
		err = errors.Join(err, c.finishJoin(ctx, token.Labels[joiningLabel], token.Annotations[labelsAnnotation]))
	}
	return err
}

func (c *Client) finishJoin(ctx context.Context, node, labelList string) error {
	if exists, err := c.HasNode(ctx, node); !exists {
		return err
	}
	nodeLabels, err := labels.ConvertSelectorToLabelsMap(labelList)
	if err != nil {
		return err
	}
	if err := c.Label(ctx, node, nodeLabels); err != nil {
		return err
	}
	return c.RevokeJoinToken(ctx, node)
}

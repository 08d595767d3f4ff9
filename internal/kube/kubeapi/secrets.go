package kubeapi

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// encryptedMark is the ConfigMap that says that no Secret is left from before encryption was turned on.
// It is in the cluster and not in the store, so that restoring an older snapshot takes it away.
const encryptedMark = "planner-secrets-encrypted"

// HasEncryptedSecrets reports whether EncryptSecrets has finished on the data that the cluster has now.
func (c *Client) HasEncryptedSecrets(ctx context.Context) (bool, error) {
	_, err := c.kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, encryptedMark, metav1.GetOptions{})
	return err == nil, unlessMissing(err)
}

// EncryptSecrets stores every Secret again, and records that. Every API server must encrypt what it writes by then.
func (c *Client) EncryptSecrets(ctx context.Context) error {
	if err := c.RewriteSecrets(ctx); err != nil {
		return err
	}
	mark := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: encryptedMark}}
	_, err := c.kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Create(ctx, mark, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return Classify(err)
}

// RewriteSecrets has the API server store each Secret again, and so encrypt it with its present key.
func (c *Client) RewriteSecrets(ctx context.Context) error {
	page := metav1.ListOptions{Limit: 100}
	for {
		list, err := c.kube.CoreV1().Secrets("").List(ctx, page)
		if err != nil {
			return Classify(err)
		}
		for _, secret := range list.Items {
			_, err := c.kube.CoreV1().Secrets(secret.Namespace).Update(ctx, &secret, metav1.UpdateOptions{})
			// A Secret that someone else has changed meanwhile has been stored again already.
			if unlessMissing(err) != nil && !apierrors.IsConflict(err) {
				return Classify(err)
			}
		}
		page.Continue = list.Continue
		if page.Continue == "" {
			return nil
		}
	}
}

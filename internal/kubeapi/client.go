// Package kubeapi is planner's own access to a cluster's API server.
package kubeapi

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/pki"
)

const requestLimit = 10 * time.Second

// A Client implements rollout.API.
type Client struct{ kube kubernetes.Interface }

// Connect returns a client with a credential of its own that never leaves this process.
func Connect(server string, ca pki.Signer) (*Client, error) {
	// system:masters needs no RBAC binding, so it works from the API server's first moment.
	certificate, key, err := ca.IssueClient("planner", "system:masters", time.Now(), 24*time.Hour)
	if err != nil {
		return nil, err
	}
	kube, err := kubernetes.NewForConfig(&rest.Config{
		Host:            server,
		TLSClientConfig: rest.TLSClientConfig{CAData: []byte(ca.Bundle), CertData: []byte(certificate), KeyData: []byte(key)},
		Timeout:         requestLimit, QPS: 100, Burst: 200,
		WarningHandler: rest.NoWarnings{},
	})
	return &Client{kube}, err
}

// Kubeconfig returns an administrator's kubeconfig. Its rights come from a binding, so they can be withdrawn.
func Kubeconfig(cluster, server string, ca pki.Signer, life time.Duration) ([]byte, error) {
	user := cluster + "-admin"
	certificate, key, err := ca.IssueClient(user, "kubeadm:cluster-admins", time.Now(), life)
	if err != nil {
		return nil, err
	}
	return clientcmd.Write(clientapi.Config{
		Clusters:       map[string]*clientapi.Cluster{cluster: {Server: server, CertificateAuthorityData: []byte(ca.Bundle)}},
		AuthInfos:      map[string]*clientapi.AuthInfo{user: {ClientCertificateData: []byte(certificate), ClientKeyData: []byte(key)}},
		Contexts:       map[string]*clientapi.Context{cluster: {Cluster: cluster, AuthInfo: user}},
		CurrentContext: cluster,
	})
}

// Ready returns nil if the API server answers /readyz.
func (c *Client) Ready(ctx context.Context) error {
	return classify(c.kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error())
}

// classify marks as transient all but a server's considered refusal.
func classify(err error) error {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		if apierrors.IsUnauthorized(status) || apierrors.IsForbidden(status) || apierrors.IsInvalid(status) || apierrors.IsBadRequest(status) {
			return err
		}
	}
	return engine.Transient(err)
}

func unlessMissing(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return classify(err)
}

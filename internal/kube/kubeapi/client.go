// Package kubeapi is planner's own access to a cluster's API server.
package kubeapi

import (
	"context"
	"crypto/tls"
	"errors"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/state/pki"
)

const requestLimit = 40 * time.Second // an admission webhook may take 30

// ProbeLimit bounds a request that only asks whether the server is there.
const ProbeLimit = 10 * time.Second

// A Client makes the requests that planner needs of one API server. It implements rollout.API.
type Client struct {
	kube kubernetes.Interface
	// drains has the UIDs of the pods that each Node had when this client began to drain it, by the Node's UID.
	drains sync.Map
}

// Config returns the settings for a server, with a credential of planner's own that never leaves this process.
func Config(server string, ca pki.Signer) (*rest.Config, error) {
	// system:masters needs no RBAC binding, so it works from the API server's first moment.
	certificate, key, err := ca.IssueClient("planner", []string{"system:masters"}, time.Now(), 24*time.Hour)
	return tuned(&rest.Config{
		Host:            server,
		TLSClientConfig: rest.TLSClientConfig{CAData: []byte(ca.Bundle), CertData: []byte(certificate), KeyData: []byte(key)},
	}), err
}

// ConfigWithTokens returns the settings for a server that takes short-lived tokens.
func ConfigWithTokens(server string, ca []byte, tokens oauth2.TokenSource) *rest.Config {
	return tuned(&rest.Config{
		Host:            server,
		TLSClientConfig: rest.TLSClientConfig{CAData: ca},
		WrapTransport:   transport.TokenSourceWrapTransport(transport.NewCachedTokenSource(tokens)),
	})
}

func tuned(config *rest.Config) *rest.Config {
	config.Timeout = requestLimit
	config.QPS = -1 // The engine bounds the requests in flight, and the server has its own fairness.
	config.WarningHandler = rest.NoWarnings{}
	return config
}

// Connect returns a client of a server.
func Connect(config *rest.Config) (*Client, error) {
	kube, err := kubernetes.NewForConfig(config)
	return &Client{kube: kube}, err
}

// Ready returns nil if the API server answers /readyz.
func (c *Client) Ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, ProbeLimit)
	defer cancel()
	return Classify(c.kube.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error())
}

// Probe returns an Unreachable error if a server does not answer, and any refusal as it is.
func Probe(ctx context.Context, config *rest.Config) error {
	client, err := Connect(config)
	if err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, ProbeLimit)
	defer cancel()
	// Unlike /version, this needs both etcd and a login that works.
	_, err = client.kube.CoreV1().Nodes().List(bounded, metav1.ListOptions{Limit: 1})
	if IsRefusal(err) || ctx.Err() != nil {
		return err
	}
	return engine.Unreachable(err)
}

// Classify marks every error as transient, except a server's refusal.
func Classify(err error) error {
	if IsRefusal(err) {
		return err
	}
	return engine.Transient(err)
}

// IsRefusal reports whether asking again would get the same answer.
func IsRefusal(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return errors.As(err, new(*tls.CertificateVerificationError))
	}
	// An apply that does not fit the schema is reported as the server's own fault.
	misfit := strings.Contains(status.Error(), "failed to create typed patch object")
	return misfit || apierrors.IsUnauthorized(status) || apierrors.IsForbidden(status) || apierrors.IsInvalid(status) ||
		apierrors.IsBadRequest(status) || apierrors.IsMethodNotSupported(status) || apierrors.IsRequestEntityTooLargeError(status)
}

func unlessMissing(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return Classify(err)
}

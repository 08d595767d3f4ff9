package machines

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/files"
	"github.com/planner/planner/internal/state/pki"
)

// A HelperLogin lets a helper inside the cluster's network use the API server, with only the rights that are bound to its user.
// It is passed in the helper's input, so that its key is never on a disk.
type HelperLogin struct {
	Server, Bundle   string
	Certificate, Key string
}

// LoginFacts are what is recorded of a HelperLogin, so that a plan can tell when the helper needs a new one.
type LoginFacts struct {
	// Trust is the [TrustOf] the cluster's CA when the login was issued.
	Trust   string    `json:"trust"`
	Expires time.Time `json:"expires"`
}

// TrustOf identifies a bundle of CAs. It changes at each stage of a rotation.
func TrustOf(bundle string) string { return files.Hash([]byte(bundle)) }

// IssueHelperLogin returns a new login for a user that is in no group. It needs the balancer's record, but no API server.
func (a Access) IssueHelperLogin(ctx context.Context, user string) (HelperLogin, error) {
	balancer, found, _, err := a.Host.Balancer(ctx)
	if err != nil {
		return HelperLogin{}, err
	}
	if !found {
		return HelperLogin{}, errors.New("the cluster has no load balancer")
	}
	ca, err := pki.LoadSigner(ctx, a.Store, pki.ClusterCA)
	if err != nil {
		return HelperLogin{}, err
	}
	certificate, key, err := ca.IssueClient(user, nil, time.Now(), rollout.CertificateLife)
	return HelperLogin{Server: "https://" + balancer.Address.String(), Bundle: ca.Bundle, Certificate: certificate, Key: key}, err
}

// Facts returns what may be recorded of the login.
func (l HelperLogin) Facts() LoginFacts {
	return LoginFacts{Trust: TrustOf(l.Bundle), Expires: pki.Expiry(l.Certificate)}
}

// Config returns the settings for a client. They have no timeout, which would cut a watch short.
func (l HelperLogin) Config() *rest.Config {
	return &rest.Config{
		Host:            l.Server,
		QPS:             -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: []byte(l.Bundle), CertData: []byte(l.Certificate), KeyData: []byte(l.Key)},
	}
}

// Expiring reports whether the login is due for renewal, which comes as early as that of a control plane's certificates.
func (f LoginFacts) Expiring() bool { return time.Until(f.Expires) < rollout.RenewalTime }

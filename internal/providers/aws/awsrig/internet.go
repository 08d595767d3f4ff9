//go:build linux

package awsrig

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/testing/testrig"
)

// An Internet is a proxy on loopback that answers for every HTTPS site.
// So planner uses its real addresses and reaches none.
type Internet struct {
	// Balancers is the address that every load balancer, and EKSHost, leads to.
	Balancers   atomic.Pointer[string]
	environment []string
}

// StartInternet serves the sites until the test ends.
func StartInternet(t testing.TB, sites http.Handler) *Internet {
	pair, key, err := pki.Generate(pki.Authority, "internet", time.Now())
	testrig.Must(t, err)
	web := httptest.NewUnstartedServer(sites)
	web.TLS = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, key, err := pki.Signer{Bundle: pair.Public, Key: key}.IssueServer(hello.ServerName, time.Now(), time.Hour)
		if err != nil {
			return nil, err
		}
		issued, err := tls.X509KeyPair([]byte(certificate), []byte(key))
		return &issued, err
	}}
	web.StartTLS()
	t.Cleanup(web.Close)

	internet := &Internet{}
	internet.Balancers.Store(new(""))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		address := web.Listener.Addr().String()
		if strings.Contains(r.Host, ".elb.") || strings.HasPrefix(r.Host, EKSHost) {
			address = *internet.Balancers.Load()
		}
		server, err := net.Dial("tcp4", address)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		if client, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			splice(client, server)
		}
	}))
	t.Cleanup(proxy.Close)
	roots := testrig.WriteFiles(t, t.TempDir(), map[string]string{"ca.crt": pair.Public})
	internet.environment = []string{"HTTPS_PROXY=" + proxy.URL, "SSL_CERT_FILE=" + filepath.Join(roots, "ca.crt")}
	return internet
}

// Environment returns the variables that make a Go program use the proxy.
func (i *Internet) Environment() []string { return i.environment }

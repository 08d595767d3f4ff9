//go:build e2e && linux

package e2e

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"testing"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/planner/planner/internal/testing/testrig"
)

// settingsSpec takes the issuer's URL and CA, and the registry mirror's URL.
const settingsSpec = `
  provider:
    local: {}
  kubernetes:
    version: 1.34.3
    encryptSecrets: true
    apiServer:
      args: {service-node-port-range: 20000-20010, enable-admission-plugins: DenyServiceExternalIPs}
      certificateNames: [api.example]
      oidc:
        issuerURL: %q
        ca: %q
        clientID: planner
        usernamePrefix: "sso:"
        groupsClaim: groups
        requiredClaims: {org: shop, tier: "a,b"}
      audit:
        rules:
          - {level: Metadata, resources: [{resources: [secrets]}]}
    controllerManager: {args: {terminated-pod-gc-threshold: 100, cluster-name: "<b>'$(touch /run/obeyed)';\"&"}}
    scheduler: {args: {config: /etc/planner/files/scheduler.yaml}}
    etcd: {args: {quota-backend-bytes: 1000000000}}
  registryMirrors:
    registry.invalid: ["%[3]s/empty", "%[3]s"]
  nodeGroups:
    - name: control
      role: control-plane
      userData:
        - name: scheduler
          content: |
            #!/bin/sh
            mkdir -p /etc/planner/files
            cat >/etc/planner/files/scheduler.yaml <<END
            apiVersion: kubescheduler.config.k8s.io/v1
            kind: KubeSchedulerConfiguration
            clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}
            leaderElection: {resourceName: chosen-name}
            END
`

// startIssuer serves OpenID discovery. It returns its CA, and a function that signs a token with more claims.
func startIssuer(t *testing.T, listener net.Listener) (url, ca string, sign func(claims string) string) {
	certificate, privateKey, err := cert.GenerateSelfSignedCertKey(mirrorAddress, nil, nil)
	testrig.Must(t, err)
	pair, err := tls.X509KeyPair(certificate, privateKey)
	testrig.Must(t, err)
	key, encode := pair.PrivateKey.(*rsa.PrivateKey), base64.RawURLEncoding.EncodeToString
	url = "https://" + listener.Addr().String()
	discovery := fmt.Sprintf(`{"issuer": %q, "jwks_uri": "%[1]s/keys"}`, url)
	keys := fmt.Sprintf(`{"keys": [{"kty": "RSA", "alg": "RS256", "e": "AQAB", "n": %q}]}`, encode(key.N.Bytes()))
	server := &httptest.Server{
		Listener: listener,
		TLS:      &tls.Config{Certificates: []tls.Certificate{pair}},
		Config:   &http.Server{Handler: registry{"/.well-known/openid-configuration": discovery, "/keys": keys}},
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	return url, string(certificate), func(claims string) string {
		payload := fmt.Appendf(nil, `{"iss": %q, "aud": "planner", "exp": %d, %s}`, url, time.Now().Add(time.Hour).Unix(), claims)
		token := encode([]byte(`{"alg": "RS256"}`)) + "." + encode(payload)
		hash := sha256.Sum256([]byte(token))
		signature, err := rsa.SignPKCS1v15(rand.Reader, key, crypto.SHA256, hash[:])
		testrig.Must(t, err)
		return token + "." + encode(signature)
	}
}

func TestControlPlaneSettings(t *testing.T) {
	testrig.Soak(t)
	t.Parallel()
	testrig.NeedRoot(t)
	wrapper, listeners := outsideWorld(t, 2)
	issuer, ca, sign := startIssuer(t, listeners[0])
	member := func(name string) string {
		data, err := exec.Command("tar", "-xOf", testrig.Tool(t, ".tools/images/busybox.tar"), name).Output()
		testrig.Must(t, err)
		return string(data)
	}
	images := registry{}
	images.push("tools/busybox", "1",
		blob{"application/vnd.oci.image.config.v1+json", member("config.json")},
		blob{"application/vnd.oci.image.layer.v1.tar", member("layer.tar")})
	mirror := &httptest.Server{Listener: listeners[1], Config: &http.Server{Handler: images}}
	mirror.Start()
	t.Cleanup(mirror.Close)

	c := newCluster(t, fmt.Sprintf(settingsSpec, issuer, ca, mirror.URL))
	c.wrapper = wrapper
	c.converge()
	kubectl := func(args string) string {
		return c.ssh("control-1", "kubectl --kubeconfig /etc/kubernetes/admin.conf "+args)
	}
	until := func(args string) {
		c.ssh("control-1", "timeout 120 sh -c 'until kubectl --kubeconfig /etc/kubernetes/admin.conf "+args+"; do sleep 1; done'")
	}

	c.step("shell syntax in a value stays text on the node", func(t *testing.T) {
		testrig.Contains(t, c.ssh("control-1", "cat /proc/$(pidof kube-controller-manager)/cmdline; test ! -e /run/obeyed"),
			`--cluster-name=<b>'$(touch /run/obeyed)';"&`+"\x00")
	})
	c.step("each program gets its flags", func(t *testing.T) {
		testrig.Contains(t, kubectl("create service nodeport web --tcp 80 -o 'jsonpath={..nodePort}'"), "200")
		until("-n kube-system get lease chosen-name")
		testrig.Contains(t, c.ssh("control-1", "curl -s 127.0.0.1:2381/metrics"), "etcd_server_quota_backend_bytes 1e+09")
		testrig.Contains(t, c.ssh("control-1", "pgrep -a kube-"),
			"--terminated-pod-gc-threshold=100", "--enable-admission-plugins=NodeRestriction,DenyServiceExternalIPs")
	})

	c.step("the certificate has the extra name", func(t *testing.T) {
		testrig.Equal(t, "/readyz", kubectl("--tls-server-name api.example get --raw /readyz"), "ok")
	})

	c.step("a Secret is audited, and etcd holds it encrypted", func(t *testing.T) {
		kubectl("create secret generic sealed --from-literal=a=hidden-words")
		kubectl("create configmap open --from-literal=a=plain-words")
		found := c.ssh("control-1", "grep -raohE '(hidden|plain)-words|k8s:enc:secretbox' /var/lib/etcd | sort -u")
		testrig.Equal(t, "what etcd's files have", found, "k8s:enc:secretbox\nplain-words")
		log := c.ssh("control-1", "cat /var/log/kubernetes/audit.log")
		testrig.Contains(t, log, `"name":"sealed"`)
		testrig.Lacks(t, log, "configmaps")
		testrig.Equal(t, "the key file's mode", c.ssh("control-1", "stat -c %a /etc/planner/apiserver/encryption.json"), "600")
	})

	c.step("the issuer's tokens log in, if they have the required claims", func(t *testing.T) {
		whoami := func(claims string) string {
			const server = "--server https://127.0.0.1:6443 --certificate-authority /etc/kubernetes/pki/ca.crt"
			return "kubectl " + server + " --token " + sign(claims) + " auth whoami"
		}
		member := whoami(`"sub": "reader", "groups": ["ops"], "org": "shop", "tier": "a,b"`)
		testrig.Contains(t, c.ssh("control-1", "timeout 60 sh -c 'until "+member+"; do sleep 1; done'"), "sso:reader", "ops")
		testrig.Contains(t, c.refused("ssh", "control-1", "--", whoami(`"sub": "reader", "org": "other", "tier": "a,b"`)), "Unauthorized")
	})

	c.step("an image comes from the first mirror that has it", func(*testing.T) {
		until("get serviceaccount default")
		const onTheMachine = `--overrides '{"spec": {"nodeName": "control-1"}}'`
		kubectl("run pulled --image registry.invalid/tools/busybox:1 " + onTheMachine + " --command -- sleep 600")
		kubectl("wait --for condition=Ready pod/pulled --timeout 2m")
	})
}

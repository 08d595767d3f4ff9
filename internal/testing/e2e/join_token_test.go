//go:build e2e && linux

package e2e

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"errors"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/testing/testrig"
)

func (c *cluster) adminConfig() *rest.Config {
	config, err := clientcmd.BuildConfigFromFlags("", c.path("kubeconfig"))
	testrig.Must(c.t, err)
	return config
}

func withToken(admin *rest.Config, token string) *rest.Config {
	config := rest.AnonymousClientConfig(admin)
	config.BearerToken = token
	return config
}

// askForCertificates asks, as a kubelet does, for the certificate of each node. A request is named after its node.
func askForCertificates(ctx context.Context, config *rest.Config, nodes ...string) error {
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		text, err := cert.MakeCSR(key, &pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}}, nil, nil)
		if err != nil {
			return err
		}
		request := &certificatesv1.CertificateSigningRequest{
			ObjectMeta: metav1.ObjectMeta{Name: "asked-for-" + node},
			Spec: certificatesv1.CertificateSigningRequestSpec{
				Request:    text,
				SignerName: certificatesv1.KubeAPIServerClientKubeletSignerName,
				Usages:     []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
			},
		}
		// The API server takes a moment to learn of a new token.
		err = engine.Wait(ctx, "the token to work", time.Minute, func(ctx context.Context) error {
			_, err := kube.CertificatesV1().CertificateSigningRequests().Create(ctx, request, metav1.CreateOptions{})
			return engine.Transient(err)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// askWithNextToken calls askForCertificates with the next join token that the cluster gets. The channel has the result.
func (c *cluster) askWithNextToken(nodes ...string) <-chan error {
	ctx, config := c.t.Context(), c.adminConfig()
	kube, err := kubernetes.NewForConfig(config)
	testrig.Must(c.t, err)
	options := metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeBootstrapToken), TimeoutSeconds: new(int64(600))}
	tokens, err := kube.CoreV1().Secrets(metav1.NamespaceSystem).Watch(ctx, options)
	testrig.Must(c.t, err)
	result := make(chan error, 1)
	go func() {
		defer tokens.Stop()
		secret, found := (<-tokens.ResultChan()).Object.(*corev1.Secret)
		if !found {
			result <- errors.New("no join token was made")
			return
		}
		token := string(secret.Data["token-id"]) + "." + string(secret.Data["token-secret"])
		result <- askForCertificates(ctx, withToken(config, token), nodes...)
	}()
	return result
}

// expectOnlyOwnCertificate checks the answers to askForCertificates, which was given the other node first.
func (c *cluster) expectOnlyOwnCertificate(own, other string) {
	c.t.Helper()
	c.eventually("Approved,Issued", "get", "csr", "asked-for-"+own)
	const answer = "jsonpath={.status.conditions[*].type}{.status.certificate}"
	testrig.Equal(c.t, "the answer for "+other, c.kubectl("get", "csr", "asked-for-"+other, "-o", answer), "Denied")
}

// expectRenewal asks for a node's certificate as its kubelet does to renew it: with the one that it has.
func (c *cluster) expectRenewal(node string) {
	c.t.Helper()
	login := []byte(c.ssh(node, "cat /var/lib/kubelet/pki/kubelet-client-current.pem"))
	config := rest.AnonymousClientConfig(c.adminConfig())
	config.CertData, config.KeyData = login, login
	c.kubectl("delete", "csr", "asked-for-"+node)
	testrig.Must(c.t, askForCertificates(c.t.Context(), config, node))
	c.eventually("Approved,Issued", "get", "csr", "asked-for-"+node)
}

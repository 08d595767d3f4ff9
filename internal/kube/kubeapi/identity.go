package kubeapi

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// rootCA is the ConfigMap in which every cluster publishes its CA.
const rootCA = "kube-root-ca.crt"

// Bind makes sure that a config can lead only to the cluster whose CAs are in a bundle.
// A config that trusts one of them is changed to trust no other. Any other, as for a proxy, is judged by what its server publishes.
func Bind(ctx context.Context, config *rest.Config, bundle []byte) error {
	trusted, err := TrustedCAs(config)
	if err != nil {
		return err
	}
	if !shareCertificate(trusted, bundle) || config.Insecure {
		if err := CheckPublishedCA(ctx, config, bundle); err != nil {
			return fmt.Errorf("it does not name that cluster's CA, and %w", err)
		}
		return nil
	}
	config.CAData, config.CAFile = bundle, ""
	return nil
}

// TrustedCAs returns the CA certificates that a config names.
func TrustedCAs(config *rest.Config) ([]byte, error) {
	loaded := &rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: config.CAData, CAFile: config.CAFile}}
	err := rest.LoadTLSFiles(loaded)
	return loaded.CAData, err
}

// CheckPublishedCA returns an error unless a config's server says that its cluster has one of the CAs in a bundle.
func CheckPublishedCA(ctx context.Context, config *rest.Config, bundle []byte) error {
	client, err := Connect(config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, ProbeLimit)
	defer cancel()
	published, err := client.kube.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, rootCA, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("its server does not say which CA it has: %w", err)
	}
	if !shareCertificate([]byte(published.Data["ca.crt"]), bundle) {
		return errors.New("its server has another CA")
	}
	return nil
}

func shareCertificate(a, b []byte) bool {
	others := certificatesIn(b)
	return slices.ContainsFunc(certificatesIn(a), func(certificate string) bool { return slices.Contains(others, certificate) })
}

func certificatesIn(bundle []byte) (certificates []string) {
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		certificates = append(certificates, string(block.Bytes))
	}
	return certificates
}

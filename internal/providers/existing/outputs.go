package existing

import (
	"context"
	"encoding/pem"

	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/state/outputs"
)

// ReadOutputs implements cluster.OutputReader. planner has made nothing here, so the kubeconfig is all that it has to go by.
func (b *backend) ReadOutputs(_ context.Context, to outputs.Set) error {
	authorities, err := kubeapi.TrustedCAs(b.config)
	if err != nil {
		return err
	}
	to.Add(outputs.APIServer, b.config.Host)
	to.Add(outputs.APIServerName, b.config.ServerName)
	to.Add(outputs.CACertificate, onlyCertificates(authorities))
	return nil
}

// onlyCertificates leaves out anything else that the user's file holds, such as the CA's key.
func onlyCertificates(bundle []byte) (certificates string) {
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates += string(pem.EncodeToMemory(block))
		}
	}
	return certificates
}

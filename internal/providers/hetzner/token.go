package hetzner

import (
	"fmt"
	"strings"

	"github.com/planner/planner/internal/cluster"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/models"
)

// apiOptions returns the way to the cluster's project.
// A spec that names its token never falls back on the usual variable, which may be for another project.
func apiOptions(request *cluster.Request) (hetznerapi.Options, error) {
	variables := request.Environment
	options := hetznerapi.Options{Endpoint: variables.Get("HCLOUD_ENDPOINT"), Transport: variables.Transport()}
	if named := request.Spec.Spec.Credentials.HetznerToken; named != nil {
		token, err := request.Spec.ReadSecret(request.FS, models.HetznerTokenPath, *named)
		options.Token = strings.TrimSpace(token)
		options.TokenSource = "the token that " + request.Spec.Locate(models.HetznerTokenPath) + " names"
		return options, err
	}
	options.Token = strings.TrimSpace(variables.Get(hetznerapi.TokenVariable))
	if options.Token == "" {
		const missing = "set %s to an API token of the cluster's project; `planner plan --offline` needs none"
		return options, fmt.Errorf(missing, hetznerapi.TokenVariable)
	}
	return options, nil
}

package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/planner/planner/internal/state/environment"
)

// Credentials are all that one resource may act with.
type Credentials struct {
	// Secrets are the merged keys of the resource's Secrets. Each is a variable, and kubeconfig is an existing cluster's login.
	Secrets map[string][]byte
	// Role is nil, or the allowed role as the controller has assumed it.
	Role environment.Identity
	// RoleARN names that role. A spec whose credentials.awsRole is any other is refused.
	RoleARN string
}

// pathKeys lead the command line to files or programs. They would do nothing here, so they are refused.
var pathKeys = []string{
	"AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CA_BUNDLE",
	"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
	"AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_EC2_METADATA_SERVICE_ENDPOINT",
	"KUBECONFIG", "HOME", "XDG_STATE_HOME", "PLANNER_ASSETS", "SSH_AUTH_SOCK",
}

// variables returns the resource's variables.
func (c Credentials) variables(network *environment.Network) (environment.Variables, error) {
	values := map[string]string{}
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(c.Secrets)) {
		errs = append(errs, c.checkKey(key))
		values[key] = environment.TrimLine(string(c.Secrets[key]))
	}
	confinement := environment.Confinement{Network: network, Role: c.Role, RoleARN: c.RoleARN}
	return environment.Confined(values, confinement), errors.Join(errs...)
}

func (c Credentials) checkKey(key string) error {
	switch {
	case key == "KUBECONFIG":
		return errors.New("a Secret has the key KUBECONFIG, which names a file; put its content in the key " + environment.Kubeconfig)
	case slices.Contains(pathKeys, key):
		return fmt.Errorf("a Secret has the key %s, which would lead to the controller's own files or identity; remove it", key)
	case c.Role != nil && strings.HasPrefix(key, "AWS_ENDPOINT_URL"):
		return fmt.Errorf("a Secret has the key %s, and requests that are signed with credentials.role go only to AWS; remove either", key)
	case strings.HasPrefix(key, "AWS_ENDPOINT_URL_") || key == "AWS_ROLE_ARN":
		const instead = "use AWS_ENDPOINT_URL, the endpoint option of the store's URL, or spec.credentials.awsRole"
		return fmt.Errorf("a Secret has the key %s, which the controller would not follow; %s", key, instead)
	case c.Role != nil && key == "AWS_ACCESS_KEY_ID":
		return fmt.Errorf("a Secret has the key %s, and the resource has credentials.role too; remove either", key)
	}
	return nil
}

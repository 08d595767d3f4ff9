package eksboot

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/planner/planner/internal/node/userdata"
)

// nodeadmSettings is the type of a part of user data that nodeadm reads.
const nodeadmSettings userdata.Type = "application/node.eks.aws"

const nodeConfigVersion, nodeConfigKind = "node.eks.aws/v1alpha1", "NodeConfig"

type nodeConfig struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Metadata   json.RawMessage `json:"metadata,omitempty"`
	Spec       struct {
		Cluster      *clusterDetails `json:"cluster,omitempty"`
		Kubelet      *kubeletOptions `json:"kubelet,omitempty"`
		Containerd   json.RawMessage `json:"containerd,omitempty"`
		Instance     json.RawMessage `json:"instance,omitempty"`
		FeatureGates map[string]bool `json:"featureGates,omitempty"`
	} `json:"spec"`
}

type clusterDetails struct {
	Name     string `json:"name"`
	Endpoint string `json:"apiServerEndpoint"`
	CA       string `json:"certificateAuthority"`
	CIDR     string `json:"cidr"`
}

type kubeletOptions struct {
	Config            map[string]json.RawMessage `json:"config,omitempty"`
	Flags             []string                   `json:"flags,omitempty"`
	MaxPodsExpression string                     `json:"maxPodsExpression,omitempty"`
}

// nodeadmParts puts planner's NodeConfig first, since a later one wins.
func (n Node) nodeadmParts(cluster Cluster) ([]userdata.Part, error) {
	own := nodeConfig{APIVersion: nodeConfigVersion, Kind: nodeConfigKind}
	kubelet := kubeletOptions{Config: maps.Clone(n.Kubelet)}
	if n.Joins {
		own.Spec.Cluster = &clusterDetails{Name: cluster.Name, Endpoint: cluster.Endpoint, CA: cluster.CA, CIDR: cluster.Services.String()}
		kubelet.Flags = n.registrationFlags()
	}
	if len(kubelet.Config)+len(kubelet.Flags) > 0 {
		own.Spec.Kubelet = &kubelet
	}
	parts := slices.Clone(n.Parts)
	if own.Spec.Cluster != nil || own.Spec.Kubelet != nil {
		content, err := yaml.Marshal(own)
		if err != nil {
			return nil, err
		}
		parts = slices.Insert(parts, 0, userdata.Part{Name: "planner-node-config", Type: nodeadmSettings, Content: string(content)})
	}
	if n.Override != "" {
		parts = append(parts, userdata.Part{Name: "planner-override", Type: nodeadmSettings, Content: n.Override})
	}
	return parts, nil
}

func parseNodeConfig(content string) (config nodeConfig, _ error) {
	if strings.HasPrefix(content, "#!") || strings.Contains(content, bootstrapScript) {
		return config, errors.New("this is a script, and nodeadm reads a NodeConfig here")
	}
	if strings.Contains(strings.TrimPrefix(strings.TrimSpace(content), "---"), "\n---\n") {
		return config, errors.New("nodeadm reads one document from a part; give each NodeConfig a part of its own")
	}
	if err := yaml.UnmarshalStrict([]byte(content), &config); err != nil {
		_, cause, _ := strings.Cut(strings.Join(strings.Fields(err.Error()), " "), ": ")
		return config, fmt.Errorf("nodeadm could not read this NodeConfig: %s", strings.TrimPrefix(cause, "while decoding JSON: json: "))
	}
	if config.APIVersion != nodeConfigVersion || config.Kind != nodeConfigKind {
		return config, fmt.Errorf("a NodeConfig starts with `apiVersion: %s` and `kind: %s`", nodeConfigVersion, nodeConfigKind)
	}
	return config, nil
}

package aws

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/helm"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/providers/aws/awsapi"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/aws"
)

// A controller is an add-on that calls AWS, with a role of its own or else the control plane's.
type controller struct {
	addon, serviceAccount string
	policy                policy
}

func (b *builder) controllers() (wanted []controller) {
	if *b.spec.EBSCSIDriver {
		wanted = append(wanted, controller{models.EBSAddon, "ebs-csi-controller-sa", engine.Known(b.ebsPolicy())})
	}
	if b.spec.ClusterAutoscaler {
		wanted = append(wanted, controller{models.AutoscalerAddon, "cluster-autoscaler", engine.Known(b.autoscalerPolicy())})
	}
	if b.has(isKarpenter) {
		wanted = append(wanted, controller{models.KarpenterAddon, "karpenter", b.karpenterPolicy(func(g models.NodeGroup) engine.Value[string] { return b.identityOf(g).roleARN })})
	}
	return wanted
}

// The controllers run on the control planes, which exist before any worker and outlive them all.
const onControlPlanes = `"nodeSelector": {"node-role.kubernetes.io/control-plane": ""},
	"tolerations": [{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists", "effect": "NoSchedule"}]`

// What gives a pod a role, with no webhook to do it.
const (
	tokenPath   = "/var/run/secrets/aws/token"
	tokenMount  = `[{"name": "aws-token", "mountPath": "/var/run/secrets/aws", "readOnly": true}]`
	tokenVolume = `[{"name": "aws-token", "projected": {"sources": [{"serviceAccountToken": {"audience": "` + aws.Audience + `", "expirationSeconds": 86400, "path": "token"}}]}}]`
	roleEnv     = `{"name": "AWS_ROLE_ARN", "value": %q}, {"name": "AWS_WEB_IDENTITY_TOKEN_FILE", "value": "` + tokenPath + `"}`
)

// addonValues returns the values of the provider's presets. Like any default, they cannot change without changing users' plans.
func (b *builder) addonValues() map[string]engine.Value[json.RawMessage] {
	name, region := b.names.Cluster, b.names.Region
	version := b.Cluster.Spec.Kubernetes.Version
	release := "v" + strings.Join(strings.Split(version, ".")[:2], ".") + ".0"
	members := 0
	for _, group := range b.groups {
		if group.Role == nodeconfig.ControlPlane {
			members += *group.Count
		}
	}
	replicas := min(members, 2)
	volumeTags, _ := json.Marshal(b.tags(map[string]string{awsapi.ClusterTag: name})) // text cannot fail

	return map[string]engine.Value[json.RawMessage]{
		// It runs before there is a pod network, and leaves routes to the CNI.
		models.CloudControllerAddon: engine.Known(values(`{"hostNetworking": true, "image": {"tag": %q}, "tolerations": [{"operator": "Exists"}],
			"args": ["--v=2", "--cloud-provider=aws", "--cluster-name=%s", "--configure-cloud-routes=false"]}`, release, name)),
		models.EBSAddon: b.withRole(models.EBSAddon,
			engine.Known(values(`{"defaultStorageClass": {"enabled": true}, "controller": {"region": %q, "replicaCount": %d, "extraVolumeTags": %s, `+onControlPlanes+`}}`, region, replicas, volumeTags)),
			`{"controller": {"env": [`+roleEnv+`], "volumes": `+tokenVolume+`, "volumeMounts": `+tokenMount+`}}`),
		models.AutoscalerAddon: b.withRole(models.AutoscalerAddon,
			engine.Known(values(`{"awsRegion": %q, "autoDiscovery": {"clusterName": %q}, "image": {"tag": %q}, "rbac": {"serviceAccount": {"name": "cluster-autoscaler"}}, `+onControlPlanes+`}`, region, name, release)),
			`{"extraEnv": {"AWS_ROLE_ARN": %q, "AWS_WEB_IDENTITY_TOKEN_FILE": "`+tokenPath+`"}, "extraVolumes": `+tokenVolume+`, "extraVolumeMounts": `+tokenMount+`}`),
		models.KarpenterAddon: b.withRole(models.KarpenterAddon,
			nodes.Pick(b.apiServers, func(servers []string) json.RawMessage {
				return values(`{"replicas": %d, "dnsPolicy": "Default", "controller": {"env": [{"name": "AWS_REGION", "value": %q}]}, `+onControlPlanes+`,
					"settings": {"clusterName": %q, "clusterEndpoint": "https://%s", "interruptionQueue": %q, "featureGates": {"staticCapacity": true}}}`,
					replicas, region, name, servers[0], aws.QueueName(b.names, models.KarpenterAddon))
			}),
			`{"controller": {"env": [{"name": "AWS_REGION", "value": "`+region+`"}, `+roleEnv+`], "extraVolumeMounts": `+tokenMount+`}, "extraVolumes": `+tokenVolume+`}`),
	}
}

func values(format string, args ...any) json.RawMessage { return fmt.Appendf(nil, format, args...) }

// withRole lays a format, which takes the ARN of an add-on's own role, over its values.
func (b *builder) withRole(addon string, base engine.Value[json.RawMessage], format string) engine.Value[json.RawMessage] {
	role, hasOwn := b.controllerRoles[addon]
	if !hasOwn {
		return base
	}
	return engine.Map2(base, role, func(base json.RawMessage, arn string) (json.RawMessage, error) {
		return helm.Merge(base, values(format, arn), nil)
	})
}

package local

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/local/ports"
	"github.com/planner/planner/models"
	"github.com/planner/planner/models/contents"
	"github.com/planner/planner/models/nodes"
	"github.com/planner/planner/tasks/local"
)

const portsPath = providerPath + ".ports"

// addPorts declares the forwarder of ports. It waits for no machine, and nothing waits for it.
func (b *builder) addPorts(inside *contents.Options, cluster *models.Cluster) error {
	if cluster.OldSavedPlan {
		return nil
	}
	claims, err := portClaims(cluster)
	if err != nil {
		return err
	}
	// The apply must not look again, since by then it is opening these ports itself.
	nodes.LookupOnce(b.host, "the host's ports", func(ctx context.Context, c *local.Client) (struct{}, error) {
		return struct{}{}, checkClaims(ctx, c, claims)
	})
	engine.Add(b.host, local.PortsName, local.Ports{
		Balancer: b.balancer,
		Mappings: mappingsOf(cluster),
		Trust:    b.helperTrust(),
		State:    local.Running,
	}).From(engine.At(providerPath).With(engine.Origins{
		"ports": engine.Under(portsPath),
		"trust": engine.Described("not the spec: the cluster's CA, which moves with a rotation"),
		"state": nodes.FromDrift(),
	}))
	return grant(inside, cluster, ports.User, ports.Rights())
}

func mappingsOf(cluster *models.Cluster) (mappings []ports.Mapping) {
	for _, port := range cluster.Spec.Provider.Local.Ports {
		mappings = append(mappings, ports.Mapping(port))
	}
	return mappings
}

// A claim is a port of the host that the input asks for.
type claim struct {
	port ports.Port
	// position is file:line:column, and by names what asks.
	position, by string
	isAPIServers bool
}

func (c claim) refuse(cause error) error {
	return fmt.Errorf("%s: %s: %w; free that port, or choose another", c.position, c.by, cause)
}

// portClaims returns an error for each port that is asked for twice.
func portClaims(cluster *models.Cluster) ([]claim, error) {
	var claims []claim
	if number := cluster.Spec.Provider.Local.APIPort; number != 0 {
		const path = providerPath + ".apiPort"
		port := ports.Port{Number: number, Protocol: corev1.ProtocolTCP}
		claims = append(claims, claim{port: port, position: cluster.Locate(path), by: path, isAPIServers: true})
	}
	for i, mapping := range mappingsOf(cluster) {
		path := models.ItemPath(portsPath, i)
		claims = append(claims, claim{port: mapping.Port(), position: cluster.Locate(path + ".hostPort"), by: path})
	}
	for _, m := range cluster.Manifests {
		claims = append(claims, claimsOfService(m)...)
	}

	var errs []error
	first := map[ports.Port]claim{}
	for _, c := range claims {
		if earlier, taken := first[c.port]; taken {
			const twice = "%s: %s: %s is also asked for by %s, at %s; give one of them another port"
			errs = append(errs, fmt.Errorf(twice, c.position, c.by, c.port, earlier.by, earlier.position))
			continue
		}
		first[c.port] = c
	}
	return claims, errors.Join(errs...)
}

func claimsOfService(m models.Manifest) (claims []claim) {
	if m.Object.GroupVersionKind() != corev1.SchemeGroupVersion.WithKind("Service") {
		return nil
	}
	var service corev1.Service
	if runtime.DefaultUnstructuredConverter.FromUnstructured(m.Object.Object, &service) != nil {
		return nil // Its own task reports that.
	}
	for _, port := range ports.Wanted(service.Spec) {
		claims = append(claims, claim{port: port, position: m.Position, by: "the Service " + service.Namespace + "/" + service.Name})
	}
	return claims
}

func checkClaims(ctx context.Context, client *local.Client, claims []claim) error {
	var errs []error
	for _, c := range claims {
		check := client.Host.CheckForwardedPort
		if c.isAPIServers {
			check = client.Host.CheckBalancerPort
		}
		if err := check(ctx, c.port); err != nil {
			errs = append(errs, c.refuse(err))
		}
	}
	return errors.Join(errs...)
}

package local

import (
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/kube/objects"
	"github.com/planner/planner/internal/providers/local/ports"
	"github.com/planner/planner/models"
	"github.com/planner/planner/tasks/local"
)

const apiPortPath = providerPath + ".apiPort"

// A claim is a port of the host that the input or a chart asks for.
type claim struct {
	port ports.Port
	// position is file:line:column, and by names what asks.
	position, by string
	isAPIServers bool
}

func (c claim) refuse(cause error) error {
	return fmt.Errorf("%s: %s: %w; free that port, or choose another", c.position, c.by, cause)
}

// portClaims are a run's claims. Those of a chart come as it is rendered.
type portClaims struct {
	client engine.Value[*local.Client]

	mutex sync.Mutex
	first map[ports.Port]claim
}

// add returns the claims that are new, and an error for each port that is asked for twice.
func (p *portClaims) add(claims []claim) (added []claim, _ error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var errs []error
	for _, c := range claims {
		earlier, taken := p.first[c.port]
		if !taken {
			p.first[c.port] = c
			added = append(added, c)
			continue
		}
		// An apply renders each chart a second time.
		if earlier.by != c.by {
			const twice = "%s: %s: %s is also asked for by %s, at %s; give one of them another port"
			errs = append(errs, fmt.Errorf(twice, c.position, c.by, c.port, earlier.by, earlier.position))
		}
	}
	return added, errors.Join(errs...)
}

// checkAddon is a kube.ObjectsCheck.
func (p *portClaims) checkAddon(ctx context.Context, position string, wanted []*objects.Object) error {
	var claims []claim
	for _, object := range wanted {
		claims = append(claims, claimsOfService(object, position)...)
	}
	added, err := p.add(claims)
	if err != nil || !p.client.IsKnown() {
		return err
	}
	return checkClaims(ctx, p.client.Get(), added)
}

func claimsOfInput(cluster *models.Cluster) (claims []claim) {
	if number := cluster.Spec.Provider.Local.APIPort; number != 0 {
		claims = append(claims, claimOfAPIServer(cluster, number))
	}
	for i, mapping := range mappingsOf(cluster) {
		path := models.ItemPath(portsPath, i)
		claims = append(claims, claim{port: mapping.Port(), position: cluster.Locate(path + ".hostPort"), by: path})
	}
	for _, m := range cluster.Manifests {
		claims = append(claims, claimsOfService(m.Object, m.Position)...)
	}
	return claims
}

func claimOfAPIServer(cluster *models.Cluster, number uint16) claim {
	port := ports.Port{Number: number, Protocol: corev1.ProtocolTCP}
	return claim{port: port, position: cluster.Locate(apiPortPath), by: apiPortPath, isAPIServers: true}
}

func claimsOfService(object *objects.Object, position string) (claims []claim) {
	if object.GroupVersionKind() != corev1.SchemeGroupVersion.WithKind("Service") {
		return nil
	}
	var service corev1.Service
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &service) != nil {
		return nil // Its own task reports that.
	}
	for _, port := range ports.Wanted(service.Spec) {
		claims = append(claims, claim{port: port, position: position, by: "the Service " + service.Namespace + "/" + service.Name})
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

// checkChosenAPIPort checks the port that planner has chosen for a spec that names none. Anyone can take it from a stopped cluster.
func checkChosenAPIPort(ctx context.Context, client *local.Client, cluster *models.Cluster) error {
	balancer, found, running, err := client.Host.Balancer(ctx)
	if err != nil || !found || running || cluster.Spec.Provider.Local.APIPort != 0 {
		return err
	}
	return checkClaims(ctx, client, []claim{claimOfAPIServer(cluster, balancer.Port)})
}

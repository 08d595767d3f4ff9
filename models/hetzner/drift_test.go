package hetzner_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/providers/hetzner/hetznerrig"
	"github.com/planner/planner/internal/testing/testrig"
	"github.com/planner/planner/tasks"
	"github.com/planner/planner/tasks/hetzner"
)

func TestAProtectedServerIsNeverDeleted(t *testing.T) {
	w := newWorld(t, "", "{name: web, count: 2, machineType: cx33}")
	w.converge()
	w.Edit("edge-web-2", func(s *hetznerrig.Server) { s.Protection.Delete = true })
	w.edit("count: 2", "count: 1")
	testrig.Fails(t, w.apply(), "edge-web-2 is to go, but someone has protected it")
	w.edit("count: 1, machineType: cx33", "count: 2, machineType: cx43")
	testrig.Fails(t, w.apply(), "edge-web-2 is to go, but someone has protected it")
	testrig.Equal(t, "its protection", w.Servers()["edge-web-2"].Protection.Delete, true)
}

func TestTheFirewallFollowsTheNodePorts(t *testing.T) {
	w := newWorld(t, "", "")
	w.edit("sshAccess:", "nodePortAccess: [192.0.2.0/24], sshAccess:")
	w.edit("version: 1.34.3", "version: 1.34.3, apiServer: {args: {service-node-port-range: 20000-20010}}")
	w.converge()
	var open []string
	for _, rule := range w.Servers()["edge-control-1"].Rules {
		if rule.SourceIPs[0] == "192.0.2.0/24" {
			open = append(open, rule.Protocol+" "+*rule.Port)
		}
	}
	testrig.Equal(t, "the open ports", open, []string{"tcp 20000-20010", "udp 20000-20010"})
}

func TestTheCloudControllerCannotChangeOnK3s(t *testing.T) {
	w := newWorld(t, "", "")
	w.edit("version: 1.34.3", "version: 1.34.3, distribution: k3s")
	w.converge()
	// The controller's chart cannot be fetched here, so the stored config is made into that of a cluster which has it.
	ctx := t.Context()
	configs, err := tasks.NodeupConfig{}.List(ctx, w.store)
	testrig.Must(t, err)
	control := configs[0]
	testrig.Must(t, control.Spec.Delete(ctx, w.store, control))
	control.Spec.Cloud = hetzner.Provider
	_, err = control.Spec.Create(ctx, w.store, engine.Request{Name: control.Name})
	testrig.Must(t, err)

	testrig.Fails(t, w.apply(), "on k3s, cloudController cannot change")
}

func TestAServicesBalancerIsALeftoverWithoutTheNetwork(t *testing.T) {
	w := newWorld(t, "communication: public", "{name: web, machineType: cx33}")
	w.converge()
	ctx, project := t.Context(), w.Open("edge", &w.fuse, w.pause)
	for _, name := range []string{"of-this-cluster", "of-another-cluster"} {
		made, _, err := project.LoadBalancer.Create(ctx, hcloud.LoadBalancerCreateOpts{
			Name:             name,
			Labels:           map[string]string{"hcloud-ccm/service-uid": name},
			LoadBalancerType: &hcloud.LoadBalancerType{Name: "lb11"},
			Location:         &hcloud.Location{Name: "fsn1"},
		})
		testrig.Must(t, err)
		if name == "of-this-cluster" {
			target := hcloud.LoadBalancerAddServerTargetOpts{Server: &hcloud.Server{ID: w.Servers()["edge-web-1"].ID}}
			testrig.Must(t, project.Act(ctx, func() (*hcloud.Action, *hcloud.Response, error) {
				return project.LoadBalancer.AddServerTarget(ctx, made.LoadBalancer, target)
			}))
		}
	}
	project.AnyStore = true
	leftovers, err := project.Leftovers(ctx)
	testrig.Must(t, err)
	testrig.Contains(t, strings.Join(leftovers, "\n"), "the load balancer of-this-cluster")
	testrig.Lacks(t, fmt.Sprint(leftovers), "of-another-cluster", "edge-api")
}

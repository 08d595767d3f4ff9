package machines

import (
	"context"
	"net"
	"os"

	"github.com/spf13/afero"
	"k8s.io/client-go/kubernetes"

	"github.com/planner/planner/internal/providers/local/ports"
)

const forwarderHelper = ports.ProcessPrefix + "ports"

type forwarderInput struct {
	Dir      string
	Mappings []ports.Mapping
	Login    HelperLogin
}

// startForwarder leaves the process in the host's network, where it opens ports as Services come. It enters the cluster's to dial.
func (h *Host) startForwarder(ctx context.Context, mappings []ports.Mapping, login HelperLogin) error {
	return spawn(ctx, h, launch[forwarderInput]{
		name:   forwarderProcess,
		helper: forwarderHelper,
		input:  forwarderInput{Dir: h.dir, Mappings: mappings, Login: login},
	})
}

func runForwarder(input forwarderInput, ready *os.File) error {
	ctx := context.Background()
	host := Open(afero.NewOsFs(), input.Dir)
	config := input.Login.Config()
	config.Dial = host.dialInside
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	forwarder := &ports.Forwarder{Kube: kube, Dial: host.dialInside, Nodes: host.nodes}
	if err := forwarder.Open(ctx, input.Mappings); err != nil {
		return err
	}
	if _, err := ready.WriteString(readyWord); err != nil {
		return err
	}
	_ = ready.Close()
	forwarder.Run(ctx)
	return ctx.Err()
}

// dialInside is a ports.Dialer. The address must be a literal one, so that the socket is made on the thread that has entered the network.
func (h *Host) dialInside(ctx context.Context, network, address string) (conn net.Conn, err error) {
	err = h.inNetwork(func() (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, network, address)
		return err
	})
	return conn, err
}

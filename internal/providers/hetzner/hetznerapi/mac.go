package hetznerapi

import (
	"context"
	"fmt"
	"net"
	"sync"

	"github.com/planner/planner/engine"
)

// macs are the MAC addresses of the private interfaces of the servers that this run has made, by the server's ID.
// The answer to an attachment lacks the address, and one listing serves all the servers that are booting.
type macs struct {
	mutex sync.Mutex
	byID  map[int64]string
}

// PrivateMAC returns the MAC address that a server has on the cluster's network.
func (p *Project) PrivateMAC(ctx context.Context, s Server) (net.HardwareAddr, error) {
	if s.mac != "" {
		return net.ParseMAC(s.mac)
	}
	p.macs.mutex.Lock()
	defer p.macs.mutex.Unlock()
	if p.macs.byID[s.ID] == "" {
		servers, err := p.readServers(ctx)
		if err != nil {
			return nil, err
		}
		p.macs.byID = map[int64]string{}
		for _, listed := range servers {
			p.macs.byID[listed.ID] = listed.mac
		}
	}
	if p.macs.byID[s.ID] == "" {
		return nil, engine.Transient(fmt.Errorf("%s is not on the cluster's network", s.Name))
	}
	return net.ParseMAC(p.macs.byID[s.ID])
}

package hetznerrig

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const running, off = "running", "off"

var hostName = regexp.MustCompile(`^[a-zA-Z0-9]([-a-zA-Z0-9.]{0,61}[a-zA-Z0-9])?$`)

// A Server holds what the API shows of a server, and what the API never tells.
type Server struct {
	schema.Server
	UserData, Keys string                `json:"-"`
	Gateway        netip.Addr            `json:"-"`
	Rules          []schema.FirewallRule `json:"-"`
}

// Hardware runs servers and load balancers.
type Hardware interface {
	PowerOn(Server) error
	PowerOff(Server) error
	Delete(Server) error
	// Filter gives a running server its firewall's rules.
	Filter(Server) error
	// Announce routes a load balancer's addresses to it.
	Announce(schema.LoadBalancer) error
}

// Servers returns the project's servers, by name.
func (p *Project) Servers() map[string]Server {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	servers := map[string]Server{}
	for _, s := range p.servers.all() {
		servers[s.Name] = *s
	}
	return servers
}

// Edit changes a server behind everyone's back.
func (p *Project) Edit(name string, change func(*Server)) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	change(p.servers.all()[slices.Index(p.servers.names(), name)])
}

// onServer serves one of a server's actions.
func onServer[In any](p *Project, command string, start func(*Server, In) (work func(Hardware, Server) error, finish func())) {
	handle(p, "POST /servers/{id}/actions/"+command, func(id int64, in In) schema.ActionGetResponse {
		s := p.servers.get(id)
		work, finish := start(s, in)
		now := *s
		return schema.ActionGetResponse{Action: p.act(id, command, func() error {
			if work == nil {
				return nil
			}
			return work(p.Hardware, now)
		}, finish)}
	})
}

func (p *Project) serveServers() {
	p.servers.serve(p, "servers", func(s *Server) (string, map[string]string) { return s.Name, s.Labels })
	handle(p, "POST /servers", p.createServer)
	handle(p, "PUT /servers/{id}", func(id int64, in schema.ServerUpdateRequest) schema.ServerUpdateResponse {
		p.servers.get(id).Labels = checked(in.Labels)
		err := p.filter()
		refuseIf(err != nil, "server_error", "%v", err)
		return schema.ServerUpdateResponse{Server: p.servers.get(id).Server}
	})
	handle(p, "DELETE /servers/{id}", func(id int64, _ nothing) schema.ServerDeleteResponse {
		s := p.servers.get(id)
		p.refuseIfProtected(id)
		s.Status = "deleting"
		now := *s
		return schema.ServerDeleteResponse{Action: p.act(id, "delete_server", func() error { return p.Hardware.Delete(now) }, func() {
			delete(p.servers.rows, id)
			p.forgetServer(id)
			if ip := p.primaryIPs.get(s.PublicNet.IPv4.ID); ip.AutoDelete {
				delete(p.primaryIPs.rows, ip.ID)
			} else {
				ip.AssigneeID, ip.AssigneeType = nil, "unassigned"
			}
		})}
	})
	type work = func(Hardware, Server) error
	onServer(p, "attach_to_network", func(s *Server, in schema.ServerActionAttachToNetworkRequest) (work, func()) {
		refuseIf(s.attachment(in.Network) >= 0, "server_already_attached", "it is attached already")
		invalidIf(s.Status != off && p.Hardware != nil, "the stand-in's hardware attaches only a server that is off")
		s.Gateway = cmp.Or(s.Gateway, p.checkAttachment(in.Network, in.IP, s.Location))
		serial := p.newID()
		mac := fmt.Sprintf("86:00:00:%02x:%02x:%02x", byte(serial>>16), byte(serial>>8), byte(serial))
		s.PrivateNet = append(slices.Clone(s.PrivateNet), schema.ServerPrivateNet{Network: in.Network, IP: *in.IP, MACAddress: mac})
		return nil, nil
	})
	onServer(p, "poweron", func(s *Server, _ nothing) (work, func()) {
		s.Status = "starting"
		return Hardware.PowerOn, func() { s.Status = running }
	})
	onServer(p, "poweroff", func(s *Server, _ nothing) (work, func()) {
		s.Status = "stopping"
		return Hardware.PowerOff, func() { s.Status = off }
	})
	onServer(p, "enable_rescue", func(s *Server, in schema.ServerActionEnableRescueRequest) (work, func()) {
		s.RescueEnabled, s.Keys = true, p.authorizedKeys(in.SSHKeys)
		return nil, nil
	})
	handle(p, "POST /servers/{id}/actions/create_image", p.createImage)
}

func (p *Project) createImage(id int64, in schema.ServerActionCreateImageRequest) schema.ServerActionCreateImageResponse {
	s := p.servers.get(id)
	invalidIf(s.Status != off, "a snapshot of a running server may be torn")
	image := schema.Image{
		ID:           p.newID(),
		Type:         *in.Type,
		Status:       "available",
		Architecture: s.ServerType.Architecture,
		Labels:       checked(in.Labels),
	}
	action := p.act(id, "create_image", nil, func() { p.images.rows[image.ID] = &image })
	return schema.ServerActionCreateImageResponse{Image: image, Action: action}
}

func (p *Project) authorizedKeys(ids []int64) (keys string) {
	invalidIf(len(ids) == 0, "with no SSH key, Hetzner would mail a root password")
	for _, id := range ids {
		keys += p.keys.get(id).PublicKey + "\n"
	}
	return keys
}

func (p *Project) createServer(_ int64, in schema.ServerCreateRequest) schema.ServerCreateResponse {
	p.servers.checkName(in.Name)
	invalidIf(!hostName.MatchString(in.Name), "invalid name")
	invalidIf(len(in.UserData) > 32768, "user_data is too long")
	invalidIf(*cmp.Or(in.StartAfterCreate, new(true)) || len(in.Networks) > 0, "the stand-in makes a server only off, and on no network")
	i := slices.IndexFunc(serverTypes, func(t schema.ServerType) bool { return t.Name == in.ServerType.Name })
	invalidIf(i < 0, "there is no server type %q", in.ServerType.Name)
	s := Server{UserData: in.UserData, Keys: p.authorizedKeys(in.SSHKeys), Server: schema.Server{
		ID:         p.newID(),
		Name:       in.Name,
		Status:     "initializing",
		Created:    time.Now(),
		ServerType: serverTypes[i],
		Location:   location(in.Location),
		Image:      p.images.get(in.Image.ID),
		Labels:     checked(in.Labels),
	}}
	refuseIf(s.Location.NetworkZone != "eu-central", "resource_unavailable", "%s is not available in %s", in.ServerType.Name, in.Location)
	invalidIf(s.Image.Architecture != s.ServerType.Architecture, "the image is for another architecture")
	if in.PlacementGroup != 0 {
		s.PlacementGroup = p.placementGroups.get(in.PlacementGroup)
		members := slices.DeleteFunc(p.servers.all(), func(other *Server) bool { return other.PlacementGroup != s.PlacementGroup })
		refuseIf(len(members) == 10, "placement_error", "the placement group is full")
	}
	ip := cmp.Or(in.PublicNet, &schema.ServerCreatePublicNet{}).IPv4ID
	if ip == 0 {
		ip = p.newID()
		p.primaryIPs.add(ip, schema.PrimaryIP{
			ID:         ip,
			Name:       fmt.Sprint("primary_ip-", ip),
			IP:         p.newAddress(),
			Location:   s.Location,
			AutoDelete: true,
		})
	}
	address := p.primaryIPs.get(ip)
	refuseIf(address.AssigneeID != nil, "primary_ip_assigned", "the primary IP is assigned")
	refuseIf(address.Location.Name != in.Location, "primary_ip_datacenter_mismatch", "the primary IP is in %s", address.Location.Name)
	address.AssigneeID, address.AssigneeType = &s.ID, "server"
	s.PublicNet.IPv4 = schema.ServerPublicNetIPv4{ID: ip, IP: address.IP}
	return schema.ServerCreateResponse{
		Server: p.servers.add(s.ID, s).Server,
		Action: p.act(s.ID, "create_server", nil, func() { p.servers.get(s.ID).Status = off }),
	}
}

package hetzner

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"

	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/node/userdata"
	"github.com/planner/planner/internal/providers/hetzner/hetznerapi"
	"github.com/planner/planner/tasks/nodegroup"
)

// A fleet implements rollout.Fleet and nodegroup.PeerSharer for one group.
type fleet struct {
	groupProvider
	group  string
	record groupRecord
}

var _ nodegroup.PeerSharer = fleet{}

// peers returns the servers that are wanted, and those that have not gone yet.
func (f fleet) peers() []nodeconfig.Peer {
	peers := slices.Clone(f.launch.Peers.Get())
	for _, s := range f.Servers() {
		isListed := slices.ContainsFunc(peers, func(peer nodeconfig.Peer) bool { return peer.Name == s.Name || peer.Private == s.Private })
		if s.Private.IsValid() && !isListed {
			peers = append(peers, f.Layout.Peer(s.Name, s.Private, s.Public))
		}
	}
	slices.SortFunc(peers, func(a, b nodeconfig.Peer) int { return a.Private.Compare(b.Private) })
	return peers
}

// SharePeers tells each running node of the cluster that this run has not told yet.
// A node that is stopped hears when its own group starts it.
func (f fleet) SharePeers(ctx context.Context, patient bool) error {
	f.sharing.Lock()
	defer f.sharing.Unlock()
	if f.told == nil {
		f.told = map[int64][]nodeconfig.Peer{}
	}
	peers := f.peers()
	var mutex sync.Mutex
	var behind []string
	for _, s := range f.Servers() {
		told, isTold := f.told[s.ID]
		if s.Phase == rollout.Joined && s.Running && (!isTold || !slices.Equal(told, peers)) {
			behind = append(behind, s.Name)
		}
	}
	return rollout.Each(behind, func(name string) error {
		s, err := f.Named(name)
		if err != nil {
			return nil // Another group has removed it.
		}
		if err := f.Nodes.Share(ctx, s, peers, patient); err != nil {
			if now, _ := f.Named(name); now.Phase == rollout.Joined {
				return err
			}
			return nil
		}
		mutex.Lock()
		defer mutex.Unlock()
		f.told[s.ID] = peers
		return nil
	})
}

func (f fleet) List(context.Context) ([]rollout.Machine, error) {
	servers := slices.DeleteFunc(f.Servers(), func(s hetznerapi.Server) bool { return s.Group != f.group })
	return nodegroup.Judge(f.record, servers), nil
}

func (f fleet) Launch(ctx context.Context, name string) (rollout.Machine, error) {
	keys, err := f.Nodes.Keys(ctx)
	if err != nil {
		return rollout.Machine{}, err
	}
	wanted := f.newServer(name)
	hostKey := keys.BootKey(wanted.Seed)
	userData := userdata.WithHostKey(f.launch.UserData.Get(), hostKey.Private, hostKey.Public)
	s, err := f.Project.Launch(ctx, wanted, f.launch.Offer.Get().Image, number(f.launch.SSHKey.Get()), userData)
	return s.ToRollout(), err
}

func (f fleet) newServer(name string) hetznerapi.Server {
	n := numberIn(name)
	slot := f.record.Slot(n)
	server := hetznerapi.Server{
		Name:     name,
		Group:    f.group,
		Role:     f.record.Role,
		Seed:     strings.ToLower(rand.Text()),
		UserData: f.record.UserData,
		Image:    f.record.Image,
		Type:     f.record.MachineType,
		Location: slot.Location,
		Private:  slot.Private,
		Network:  number(f.launch.Network.Get()),
		Version:  f.launch.Version,
	}
	if i := (n - 1) / PlacementGroupSize; i < len(f.launch.PlacementGroups) {
		server.PlacementGroup = number(f.launch.PlacementGroups[i].Get())
	}
	if n <= len(f.launch.PrimaryIPs) {
		server.PrimaryIP = number(f.launch.PrimaryIPs[n-1].Get())
	}
	return server
}

func (f fleet) Start(ctx context.Context, name string) error { return f.Power(ctx, name, true) }

func (f fleet) Stop(ctx context.Context, name string) error { return f.Power(ctx, name, false) }

func (f fleet) Terminate(ctx context.Context, name string) error {
	s, err := f.Named(name)
	if err != nil {
		return err
	}
	return f.DeleteServer(ctx, s)
}

// SetPhase notes in the group's record that a worker has joined, since a label would cost a request for each.
func (f fleet) SetPhase(ctx context.Context, name string, phase rollout.Phase) error {
	if s, _ := f.Named(name); s.Role == nodeconfig.Worker && s.Phase == rollout.Booting && phase == rollout.Joined {
		f.NoteJoined(s)
		return f.WriteRecord(ctx, f.group, f.record)
	}
	return f.Project.SetPhase(ctx, name, phase)
}

func (f fleet) Connect(ctx context.Context, name string) (rollout.Agent, error) {
	s, err := f.Named(name)
	if err != nil {
		return nil, err
	}
	return f.Nodes.Agent(ctx, s, hetznerapi.Delivery{Assets: f.launch.Assets.Get(), Peers: f.peers()})
}

func (f fleet) BootID(ctx context.Context, name string) (string, error) {
	s, err := f.Named(name)
	if err != nil {
		return "", err
	}
	return f.Nodes.BootID(ctx, s)
}

func (f fleet) BootLog(ctx context.Context, name string) (string, error) {
	s, err := f.Named(name)
	if err != nil {
		return "", err
	}
	return f.Nodes.BootLog(ctx, s)
}

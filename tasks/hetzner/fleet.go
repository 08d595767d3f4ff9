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
)

// fleet is one group's servers, as a rollout sees them.
type fleet struct {
	*Client
	group  string
	record groupRecord
	launch Launch
}

func (f fleet) servers() []hetznerapi.Server {
	return slices.DeleteFunc(f.Servers(), func(s hetznerapi.Server) bool { return s.Group != f.group })
}

func (f fleet) rollout(ctx context.Context) (*rollout.Rollout, error) {
	api, err := f.Nodes.API(ctx)
	return &rollout.Rollout{
		Group: f.fullName(f.group), Role: f.record.Role, Count: f.record.Count, Fingerprint: f.record.UserData, Config: []byte(f.launch.Config.Get()),
		LabelsAndTaints: f.record.LabelsAndTaints, Earlier: f.record.Earlier, Reached: f.record.Reached, GroupSettings: f.launch.GroupSettings,
		Fleet: f, API: api, ControlPlane: f.Nodes.ControlPlane(), Store: f.Store, Run: &f.Run,
	}, err
}

// converge tells every node of a new server before it joins, and of an old one's going only when it has gone.
func (f fleet) converge(ctx context.Context, survey rollout.Survey) error {
	r, err := f.rollout(ctx)
	if err != nil {
		return err
	}
	r.Survey = survey
	_ = f.share(ctx, false) // a node that does not answer may be the one to go
	if err := r.Converge(ctx); err != nil {
		return err
	}
	return f.share(ctx, true)
}

// peers returns those that are wanted, and those that have not gone yet.
func (f fleet) peers() []nodeconfig.Peer {
	peers := slices.Clone(f.launch.Peers.Get())
	for _, s := range f.Servers() {
		if s.Private.IsValid() && !slices.ContainsFunc(peers, func(peer nodeconfig.Peer) bool { return peer.Name == s.Name || peer.Private == s.Private }) {
			peers = append(peers, f.Layout.Peer(s.Name, s.Private, s.Public))
		}
	}
	slices.SortFunc(peers, func(a, b nodeconfig.Peer) int { return a.Private.Compare(b.Private) })
	return peers
}

// share tells each running node of the cluster that this run has not told yet. One that is stopped hears when its own group starts it.
func (f fleet) share(ctx context.Context, patient bool) error {
	f.sharing.Lock()
	defer f.sharing.Unlock()
	if f.told == nil {
		f.told = map[int64][]nodeconfig.Peer{}
	}
	peers := f.peers()
	var mutex sync.Mutex
	var behind []string
	for _, s := range f.Servers() {
		if told, isTold := f.told[s.ID]; s.Phase == rollout.Joined && s.Running && (!isTold || !slices.Equal(told, peers)) {
			behind = append(behind, s.Name)
		}
	}
	return rollout.Each(behind, func(name string) error {
		s, err := f.Named(name)
		if err != nil {
			return nil // another group has removed it
		} else if err := f.Nodes.Share(ctx, s, peers, patient); err != nil {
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
	return f.record.toMachines(f.servers()), nil
}

func (f fleet) Launch(ctx context.Context, name string) (rollout.Machine, error) {
	keys, err := f.Nodes.Keys(ctx)
	if err != nil {
		return rollout.Machine{}, err
	}
	n, record, launch := numberIn(name), f.record, f.launch
	wanted := hetznerapi.Server{
		Name: name, Group: f.group, Role: record.Role, Seed: strings.ToLower(rand.Text()), UserData: record.UserData, Image: record.Image, Type: record.MachineType,
		Location: record.Slot(n).Location, Private: record.Slot(n).Private,
		Network: number(launch.Network.Get()), Version: launch.Version,
	}
	if i := (n - 1) / PlacementGroupSize; i < len(launch.PlacementGroups) {
		wanted.PlacementGroup = number(launch.PlacementGroups[i].Get())
	}
	if n <= len(launch.PrimaryIPs) {
		wanted.PrimaryIP = number(launch.PrimaryIPs[n-1].Get())
	}
	key := keys.BootKey(wanted.Seed)
	s, err := f.Project.Launch(ctx, wanted, launch.Offer.Get().Image, number(launch.SSHKey.Get()), userdata.WithHostKey(launch.UserData.Get(), key.Private, key.Public))
	return s.ToRollout(), err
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

func (f fleet) SetPhase(ctx context.Context, name string, phase rollout.Phase) error {
	if s, _ := f.Named(name); s.Role == nodeconfig.Worker && s.Phase == rollout.Booting && phase == rollout.Joined {
		f.NoteJoined(s)
		return f.writeGroup(ctx, f.group, f.record)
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

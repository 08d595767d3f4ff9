package hetznerapi

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/remote"
	"github.com/planner/planner/internal/node/rollout"
	"github.com/planner/planner/internal/state/pki"
	"github.com/planner/planner/internal/state/store"
)

// A Delivery is what a new server cannot fetch by itself.
type Delivery struct {
	// Assets are the hashes of files in the store.
	Assets []string
	Peers  []nodeconfig.Peer
}

// PeerOf returns a server as the others see it.
func (a *Access) PeerOf(s Server) nodeconfig.Peer { return a.Layout.Peer(s.Name, s.Private, s.Public) }

// receive is a command that writes its input to a file, whole or not at all. The size tells a cut connection from the input's end.
func receive(target string, size int, filter string) string {
	const command = `mkdir -p %s && (umask 077 && %s >%[3]s.partial) && ` +
		`[ "$(stat -c %%s %[3]s.partial)" = %[4]d ] && mv %[3]s.partial %[3]s`
	return fmt.Sprintf(command, path.Dir(target), filter, target, size)
}

// Agent delivers what a server lacks, and returns a channel to its nodeup.
func (a *Access) Agent(ctx context.Context, s Server, d Delivery) (rollout.Agent, error) {
	client, err := a.SSH(ctx, s)
	if err != nil {
		return nil, err
	}
	if err := a.deliver(ctx, client, s, d); err != nil {
		_ = client.Close()
		return nil, err
	}
	agent, err := client.Agent(ctx)
	if err != nil {
		return nil, engine.Transient(err)
	}
	return agent, nil
}

func (a *Access) deliver(ctx context.Context, client *remote.Client, s Server, d Delivery) error {
	listing, err := client.Output(ctx, "ls -d "+nodeconfig.JoinedPath+" "+nodeconfig.Inbox+"/* 2>/dev/null; true", nil)
	if err != nil || strings.Contains(listing, nodeconfig.JoinedPath) {
		return err
	}
	place, err := a.place(ctx, s)
	if err != nil {
		return err
	}
	shared, err := a.shared(ctx, d.Peers)
	if err != nil {
		return err
	}
	mac, err := a.Project.PrivateMAC(ctx, s)
	if err != nil {
		return err
	}
	delivered := map[string][]byte{
		nodeconfig.PlacePath:      place,
		nodeconfig.SharedPath:     shared,
		nodeconfig.PrivateMACPath: []byte(mac.String()),
	}
	if s.Role == nodeconfig.ControlPlane {
		keys, err := a.Keys(ctx)
		if err != nil {
			return err
		}
		delivered[nodeconfig.SealingKeyPath] = keys.Snapshots()
	}
	for target, data := range delivered {
		if _, err := client.Output(ctx, receive(target, len(data), "cat"), bytes.NewReader(data)); err != nil {
			return err
		}
	}
	for _, hash := range d.Assets {
		target := path.Join(nodeconfig.Inbox, hash)
		if slices.Contains(strings.Fields(listing), target) {
			continue
		}
		asset, err := a.pack(ctx, hash)
		if err != nil {
			return err
		}
		if _, err := client.Output(ctx, receive(target, asset.size, "gzip -d"), bytes.NewReader(asset.data)); err != nil {
			return err
		}
	}
	return nil
}

// place returns the file that tells a server its own addresses and keys.
func (a *Access) place(ctx context.Context, s Server) ([]byte, error) {
	keys, err := a.Keys(ctx)
	if err != nil {
		return nil, err
	}
	place := nodeconfig.Place{FormatVersion: nodeconfig.FormatVersion, Peer: a.PeerOf(s), HostKey: keys.HostKey(s.Seed).Private}
	if a.Layout.Communication == nodeconfig.WireGuard {
		place.WireGuardKey = keys.WireGuard(s.Name).Private
	}
	return json.Marshal(place)
}

type packedAsset struct {
	data []byte
	size int // unpacked
}

// pack compresses an asset once for all the servers, since each gets it over this host's own line.
func (a *Access) pack(ctx context.Context, hash string) (packedAsset, error) {
	a.mutex.Lock()
	if a.packed == nil {
		a.packed = map[string]func() (packedAsset, error){}
	}
	if a.packed[hash] == nil {
		a.packed[hash] = sync.OnceValues(func() (packedAsset, error) { return a.compress(ctx, hash) })
	}
	once := a.packed[hash]
	a.mutex.Unlock()
	return once()
}

func (a *Access) compress(ctx context.Context, hash string) (packedAsset, error) {
	asset, err := a.Store.Download(ctx, path.Join(store.AssetFolder, hash))
	if err != nil {
		return packedAsset{}, err
	}
	defer asset.Close()
	var out bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed) // It fails only for a level that does not exist.
	size, err := io.Copy(writer, asset)
	if err := errors.Join(err, writer.Close()); err != nil {
		return packedAsset{}, fmt.Errorf("reading the asset %s from the store: %w", hash, err)
	}
	// The copy is kept for the whole run, without the buffer's spare room.
	return packedAsset{bytes.Clone(out.Bytes()), int(size)}, nil
}

func (a *Access) shared(ctx context.Context, peers []nodeconfig.Peer) ([]byte, error) {
	shared := nodeconfig.Shared{FormatVersion: nodeconfig.FormatVersion, SSHKeys: a.SSHKeys}
	// A server is made with one key of planner's, and in a rotation it needs both.
	login, err := pki.LoadSigner(ctx, a.Store, pki.SSH)
	if err != nil {
		return nil, err
	}
	if own := strings.Split(strings.TrimSpace(login.Bundle), "\n"); len(own) > 1 {
		shared.SSHKeys = slices.Concat(own, a.SSHKeys)
	}
	if a.Layout.NeedsPeers() {
		shared.Peers = slices.Clone(peers)
	}
	if a.AdminPeer {
		shared.Peers = append(shared.Peers, a.Layout.AdminPeer())
	}
	if a.Layout.Communication == nodeconfig.WireGuard {
		keys, err := a.Keys(ctx)
		if err != nil {
			return nil, err
		}
		for i, peer := range shared.Peers {
			shared.Peers[i].PublicKey = keys.WireGuard(peer.Name).Public
		}
	}
	return json.Marshal(shared)
}

// Share tells a node of its peers, and of the keys that may log in. If patient is set, it waits for a node that is starting.
func (a *Access) Share(ctx context.Context, s Server, peers []nodeconfig.Peer, patient bool) error {
	const failure = "telling %s of its peers: %w"
	data, err := a.shared(ctx, peers)
	if err != nil {
		return fmt.Errorf(failure, s.Name, err)
	}
	limit := 15 * time.Second
	if patient {
		limit = loginLimit
	}
	command := receive(nodeconfig.SharedPath, len(data), "cat") + " && systemctl reload-or-restart " + nodeconfig.NetworkUnit
	if mac, err := net.ParseMAC(s.mac); err == nil { // It changes if someone detaches the server, and attaches it again.
		command = fmt.Sprintf("echo %s >%s && %s", mac, nodeconfig.PrivateMACPath, command)
	}
	if _, err := a.run(ctx, s, limit, command, string(data)); err != nil {
		return fmt.Errorf(failure, s.Name, err)
	}
	return nil
}

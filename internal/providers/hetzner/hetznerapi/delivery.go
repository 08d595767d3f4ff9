package hetznerapi

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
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
	return fmt.Sprintf(`mkdir -p %s && (umask 077 && %s >%[3]s.partial) && [ "$(stat -c %%s %[3]s.partial)" = %[4]d ] && mv %[3]s.partial %[3]s`, path.Dir(target), filter, target, size)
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
	keys, err := a.Keys(ctx)
	shared, sharedErr := a.shared(ctx, d.Peers)
	present, listErr := client.Output(ctx, "ls -d "+nodeconfig.JoinedPath+" "+nodeconfig.Inbox+"/* 2>/dev/null; true", nil)
	if err := cmp.Or(err, sharedErr, listErr); err != nil || strings.Contains(present, nodeconfig.JoinedPath) {
		return err
	}
	place := nodeconfig.Place{FormatVersion: nodeconfig.FormatVersion, Peer: a.PeerOf(s), HostKey: keys.HostKey(s.Seed).Private}
	if a.Layout.Communication == nodeconfig.WireGuard {
		place.WireGuardKey = keys.WireGuard(s.Name).Private
	}
	placeJSON, err := json.Marshal(place)
	for target, data := range map[string][]byte{nodeconfig.PlacePath: placeJSON, nodeconfig.SharedPath: shared} {
		if err == nil {
			_, err = client.Output(ctx, receive(target, len(data), "cat"), bytes.NewReader(data))
		}
	}
	for _, hash := range d.Assets {
		if target := path.Join(nodeconfig.Inbox, hash); err == nil && !slices.Contains(strings.Fields(present), target) {
			var asset packedAsset
			if asset, err = a.pack(ctx, hash); err == nil {
				_, err = client.Output(ctx, receive(target, asset.size, "gzip -d"), bytes.NewReader(asset.data))
			}
		}
	}
	return err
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
		a.packed[hash] = sync.OnceValues(func() (packedAsset, error) {
			data, err := a.Store.Get(ctx, path.Join(store.AssetFolder, hash))
			var out bytes.Buffer
			writer, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed) // the level is sound
			_, writeErr := writer.Write(data)
			err = errors.Join(err, writeErr, writer.Close())
			return packedAsset{out.Bytes(), len(data)}, err
		})
	}
	once := a.packed[hash]
	a.mutex.Unlock()
	return once()
}

func (a *Access) shared(ctx context.Context, peers []nodeconfig.Peer) ([]byte, error) {
	shared := nodeconfig.Shared{FormatVersion: nodeconfig.FormatVersion, SSHKeys: a.SSHKeys}
	// A server is made with one key of planner's, and in a rotation it needs both.
	if login, err := pki.LoadSigner(ctx, a.Store, pki.SSH); err != nil {
		return nil, err
	} else if own := strings.Split(strings.TrimSpace(login.Bundle), "\n"); len(own) > 1 {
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

// Share tells a node of its peers, and of the keys that may log in. An impatient caller does not wait for one that is starting.
func (a *Access) Share(ctx context.Context, s Server, peers []nodeconfig.Peer, patient bool) error {
	data, err := a.shared(ctx, peers)
	if limit := 15 * time.Second; err == nil {
		if patient {
			limit = loginLimit
		}
		_, err = a.run(ctx, s, limit, receive(nodeconfig.SharedPath, len(data), "cat")+" && systemctl reload-or-restart "+nodeconfig.NetworkUnit, string(data))
	}
	if err != nil {
		return fmt.Errorf("telling %s of its peers: %w", s.Name, err)
	}
	return nil
}

package hetznerapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/remote"
	"github.com/planner/planner/internal/state/environment"
	"github.com/planner/planner/internal/state/pki"
)

const (
	// builderLabel is on the server and the key of a build, so that the next build removes what a killed one left.
	builderLabel = "planner/image-build"
	// writeImage runs in the rescue system. $1 is the image's URL.
	writeImage = `set -eu
cd /tmp
wget --quiet --tries=5 --output-document=image.qcow2 "$1"
sum=$(wget --quiet --tries=5 --output-document=- "$1.sha256" | grep -oE -m 1 '^[0-9a-f]{64}')
echo "$sum  image.qcow2" | sha256sum --check --quiet
qemu-img convert -f qcow2 -O host_device image.qcow2 /dev/sda
sync`
)

// microOSBuilds have the smallest disks, since a snapshot fits only a disk as large as its own.
var microOSBuilds = map[string]struct {
	url   string
	types []string
}{
	"amd64": {
		"https://download.opensuse.org/tumbleweed/appliances/openSUSE-MicroOS.x86_64-ContainerHost-OpenStack-Cloud.qcow2",
		[]string{"cx23", "cpx11", "cpx12"},
	},
	"arm64": {
		"https://download.opensuse.org/ports/aarch64/tumbleweed/appliances/openSUSE-MicroOS.aarch64-ContainerHost-OpenStack-Cloud.qcow2",
		[]string{"cax11"},
	},
}

// BuildMicroOS writes openSUSE's image to a server's disk from the rescue system, and returns the ID of a snapshot of it.
func (p *Project) BuildMicroOS(ctx context.Context, arch, location string, progress io.Writer) (id int64, err error) {
	if err := p.RemoveBuilders(ctx); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, p.RemoveBuilders(context.WithoutCancel(ctx))) }()
	pair, privateKey, err := pki.Generate(pki.Login, "", time.Now())
	if err != nil {
		return 0, err
	}
	fmt.Fprintln(progress, "booting a rescue system for", arch)
	server, err := p.bootRescue(ctx, arch, location, pair.Public)
	if err != nil {
		return 0, err
	}
	fmt.Fprintln(progress, "writing", microOSBuilds[arch].url)
	script := "set -- " + microOSBuilds[arch].url + "\n" + writeImage
	if err := runInRescue(ctx, Addr(server.PublicNet.IPv4.IP), privateKey, script, progress); err != nil {
		return 0, err
	}
	if err := p.Act(ctx, func() (*hcloud.Action, *hcloud.Response, error) { return p.Server.Poweroff(ctx, server) }); err != nil {
		return 0, err
	}
	fmt.Fprintln(progress, "taking the snapshot")
	err = p.Act(ctx, func() (*hcloud.Action, *hcloud.Response, error) {
		result, response, err := p.Server.CreateImage(ctx, server, &hcloud.ServerCreateImageOpts{
			Type:        hcloud.ImageTypeSnapshot,
			Description: new("openSUSE MicroOS for " + arch),
			Labels:      map[string]string{snapshotLabel: "yes"},
		})
		id = cmp.Or(result.Image, &hcloud.Image{}).ID
		return result.Action, response, err
	})
	return id, err
}

func (p *Project) bootRescue(ctx context.Context, arch, location, publicKey string) (*hcloud.Server, error) {
	options, err := p.builderOptions(ctx, arch, location)
	if err != nil {
		return nil, err
	}
	err = p.Call(ctx, func() error {
		key, _, err := p.SSHKey.Create(ctx, hcloud.SSHKeyCreateOpts{Name: options.Name, PublicKey: publicKey, Labels: options.Labels})
		options.SSHKeys = []*hcloud.SSHKey{key}
		return err
	})
	if err != nil {
		return nil, err
	}
	var server *hcloud.Server
	err = p.Act(ctx, func() (*hcloud.Action, *hcloud.Response, error) {
		result, response, err := p.Server.Create(ctx, options)
		server = result.Server
		return result.Action, response, err
	})
	if err != nil {
		return nil, err
	}
	err = p.Act(ctx, func() (*hcloud.Action, *hcloud.Response, error) {
		rescue := hcloud.ServerEnableRescueOpts{Type: hcloud.ServerRescueTypeLinux64, SSHKeys: options.SSHKeys}
		result, response, err := p.Server.EnableRescue(ctx, server, rescue)
		return result.Action, response, err
	})
	if err != nil {
		return nil, err
	}
	return server, p.Act(ctx, func() (*hcloud.Action, *hcloud.Response, error) { return p.Server.Poweron(ctx, server) })
}

// builderOptions describes the server of a build, of the first type that the location has.
func (p *Project) builderOptions(ctx context.Context, arch, location string) (hcloud.ServerCreateOpts, error) {
	catalog, err := p.ReadCatalog(ctx)
	if err != nil {
		return hcloud.ServerCreateOpts{}, err
	}
	var serverType string
	for _, serverType = range microOSBuilds[arch].types {
		if err = catalog.CheckType(serverType, arch, location); err == nil {
			break
		}
	}
	if err != nil {
		return hcloud.ServerCreateOpts{}, err
	}
	image, err := catalog.FindImage(nodeconfig.Debian, "", arch) // Any image will do, since it never boots.
	return hcloud.ServerCreateOpts{
		Name:             FullName(p.Cluster, "image-build"),
		ServerType:       &hcloud.ServerType{Name: serverType},
		Image:            &hcloud.Image{ID: image},
		Location:         &hcloud.Location{Name: location},
		Labels:           map[string]string{builderLabel: p.Cluster},
		StartAfterCreate: new(false),
	}, err
}

// runInRescue pins no host key, since Hetzner does not tell the rescue system's.
// Nothing secret is sent, and an impostor cannot write the disk.
func runInRescue(ctx context.Context, address netip.Addr, privateKey, script string, output io.Writer) error {
	var client *remote.Client
	err := engine.Wait(ctx, "the rescue system", 10*time.Minute, func(ctx context.Context) (err error) {
		// Only the command line builds images, so the variables are the process's.
		client, err = remote.Dial(ctx, environment.Variables{}, address, remote.Login{PrivateKey: privateKey, Unpinned: true})
		return err
	})
	if err != nil {
		return err
	}
	defer client.Close()
	status, err := client.Run(ctx, script, nil, output, output)
	if err == nil && status != 0 {
		err = fmt.Errorf("writing the image failed with status %d", status)
	}
	return err
}

// RemoveBuilders deletes what a killed build has left.
func (p *Project) RemoveBuilders(ctx context.Context) error {
	own := hcloud.ListOpts{LabelSelector: builderLabel + "=" + p.Cluster}
	return p.Call(ctx, func() error {
		servers, err := p.Server.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: own})
		for _, server := range servers {
			err = errors.Join(err, p.DeleteServer(ctx, toServer(server, 0)))
		}
		keys, keysErr := p.SSHKey.AllWithOpts(ctx, hcloud.SSHKeyListOpts{ListOpts: own})
		for _, key := range keys {
			err = errors.Join(err, p.Remove(ctx, func() (*hcloud.Response, error) { return p.SSHKey.Delete(ctx, key) }))
		}
		return errors.Join(err, keysErr)
	})
}

package machines

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/planner/planner/engine"
	"github.com/planner/planner/internal/node/nodeconfig"
	"github.com/planner/planner/internal/node/remote"
	"github.com/planner/planner/internal/node/rollout"
)

// importLoads imports the loads that a machine lacks. It needs nothing of nodeup, so it suits a machine of any age.
const importLoads = `set -e
mkdir -p ` + nodeconfig.ImportedDir + `
for load in ` + mirrorMount + "/" + loadedDir + `/*; do
  mark=` + nodeconfig.ImportedDir + `/${load##*/}
  if [ -d "$load" ] && [ ! -e "$mark" ]; then
    ctr --namespace k8s.io images import "$load/` + loadTarball + `" >/dev/null
    touch "$mark"
  fi
done
`

// undoImport takes the names on its stdin from a failed import, which has claimed them, and imports every load again.
// Only a load's mark has a hyphen: the others are the hashes of the cluster's own images.
const undoImport = `xargs -d '\n' ctr --namespace k8s.io images rm -- >/dev/null 2>&1
rm -f ` + nodeconfig.ImportedDir + "/*-*\n" + importLoads

const importLoadsPath = "usr/local/sbin/planner-import-images"

// importFiles have a machine import the loads before its kubelet starts, so that no pod comes before its image.
var importFiles = []diskFile{
	{importLoadsPath, importLoads, 0o644},
	{"etc/systemd/system/planner-images.service", `[Unit]
Description=Import the images of planner image load
ConditionDirectoryNotEmpty=` + mirrorMount + "/" + loadedDir + `
After=containerd.service
[Service]
Type=oneshot
ExecStart=/bin/sh /` + importLoadsPath + "\n", 0o644},
	{"etc/systemd/system/kubelet.service.d/planner-images.conf", `[Unit]
Wants=planner-images.service
After=planner-images.service
`, 0o644},
}

// loginLimit is how long a load waits for a machine that is starting.
const loginLimit = time.Minute

// LoadImages gives a tarball's images to every machine, and returns their names. One that is not running, or is made later,
// imports them as it boots. The caller holds the lock.
func (a Access) LoadImages(ctx context.Context, tarball io.Reader) ([]string, error) {
	all, err := a.Host.Machines(ctx)
	if err != nil {
		return nil, err
	}
	added, err := a.Host.addLoad(ctx, tarball)
	if err != nil {
		return nil, err
	}
	var nodes []string
	for _, m := range all {
		if m.Running && m.Phase.MayBeNode() {
			nodes = append(nodes, m.Name)
		}
	}
	err = rollout.Each(nodes, func(name string) error { return a.runImport(ctx, name, importLoads, "") })
	if err != nil {
		return nil, errors.Join(err, a.undoLoad(ctx, added, nodes))
	}
	return added.names, a.Host.forgetImages(added.names, added.id)
}

// undoLoad keeps what containerd has refused from later machines, and gives the present ones their earlier images back.
func (a Access) undoLoad(ctx context.Context, refused load, nodes []string) error {
	if err := a.Host.removeLoad(refused); err != nil {
		return err
	}
	names := strings.Join(refused.names, "\n")
	return rollout.Each(nodes, func(name string) error { return a.runImport(ctx, name, undoImport, names) })
}

func (a Access) runImport(ctx context.Context, machine, script, stdin string) error {
	var client *remote.Client
	err := engine.Wait(ctx, machine+" to answer", loginLimit, func(ctx context.Context) (err error) {
		client, err = a.Login(ctx, machine)
		return err
	})
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := client.Output(ctx, script, strings.NewReader(stdin)); err != nil {
		return fmt.Errorf("%s could not import it: %w", machine, err)
	}
	return nil
}

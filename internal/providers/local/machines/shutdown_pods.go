package machines

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/planner/planner/internal/node/remote"
)

// A wave is a set of containers that are stopped together.
type wave int

const (
	workloads wave = iota
	apiServers
	etcdMembers
)

const (
	defaultGrace = 30 * time.Second
	maxGrace     = 5 * time.Minute
	// apiServerGrace is short because an API server holds no data, and would wait a minute for its clients' watches.
	apiServerGrace = time.Second
	// answerLimit is how long a machine may take over anything but its containers' grace.
	answerLimit = time.Minute
)

// listContainers describes the containers that run. One may be gone by the time that it is asked about.
const listContainers = `systemctl -q is-active containerd || exit 0
for id in $(ctr -n k8s.io tasks ls -q); do ctr -n k8s.io containers info "$id" || true; done`

// stopFunction signals a container, and kills it if it is still there after its grace.
const stopFunction = `stop() {
  pid=$(cat "/run/containerd/io.containerd.runtime.v2.task/k8s.io/$1/init.pid") || return
  ctr -n k8s.io tasks kill --signal "$2" "$1" || ctr -n k8s.io tasks kill "$1" || return
  timeout "$3" tail --pid="$pid" -s 0.1 -f /dev/null || ctr -n k8s.io tasks kill --signal SIGKILL "$1"
}
`

// stopKubelet comes first, since a kubelet would start the containers again.
func stopKubelet(ctx context.Context, client *remote.Client, _ string) error {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	_, err := client.Output(ctx, "systemctl stop kubelet", nil)
	return err
}

// stop stops containers as the kubelet would, with their image's signal and their pod's grace period, and leaves their pods be.
// systemd would not do: it gives containers no turn of their own when it shuts down.
func (w wave) stop(ctx context.Context, client *remote.Client, machine string) error {
	listing, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	described, err := client.Output(listing, listContainers, nil)
	if err != nil {
		return err
	}
	script, err := stopScript(described, machine, w)
	if err != nil {
		return err
	}
	stopping, cancel := context.WithTimeout(ctx, maxGrace+answerLimit)
	defer cancel()
	_, err = client.Output(stopping, "sh", strings.NewReader(script))
	return err
}

// A container is what `ctr containers info` prints, with the parts that containerd's CRI plugin adds.
type container struct {
	ID     string
	Labels struct {
		Kind      string `json:"io.cri-containerd.kind"`
		Namespace string `json:"io.kubernetes.pod.namespace"`
		Pod       string `json:"io.kubernetes.pod.name"`
	}
	Extensions struct {
		CRI struct{ Value []byte } `json:"io.cri-containerd.container.metadata"`
	}
}

type criMetadata struct {
	Metadata struct {
		StopSignal string
		Config     struct {
			Annotations struct {
				Grace string `json:"io.kubernetes.pod.terminationGracePeriod"`
			}
		}
	}
}

// plainWord matches what is safe in a script. A stop signal is any text that an image's author chose.
var plainWord = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9+_-]*$`)

// stopScript returns the script that stops a wave's containers, all at once.
func stopScript(described, machine string, w wave) (string, error) {
	var script strings.Builder
	script.WriteString(stopFunction)
	for decoder := json.NewDecoder(strings.NewReader(described)); decoder.More(); {
		var c container
		if err := decoder.Decode(&c); err != nil {
			return "", fmt.Errorf("reading its containers: %w", err)
		}
		if c.Labels.Kind != "container" || c.wave(machine) != w || !plainWord.MatchString(c.ID) {
			continue
		}
		signal, grace := c.howToStop()
		if w == apiServers {
			grace = apiServerGrace
		}
		fmt.Fprintf(&script, "stop %s %s %d &\n", c.ID, signal, int(grace.Seconds()))
	}
	return script.String() + "wait\n", nil
}

func (c container) wave(machine string) wave {
	switch c.Labels.Namespace + "/" + c.Labels.Pod {
	case "kube-system/kube-apiserver-" + machine:
		return apiServers
	case "kube-system/etcd-" + machine:
		return etcdMembers
	}
	return workloads
}

func (c container) howToStop() (signal string, grace time.Duration) {
	var cri criMetadata
	_ = json.Unmarshal(c.Extensions.CRI.Value, &cri) // What cannot be read has the defaults.
	if plainWord.MatchString(cri.Metadata.StopSignal) {
		signal = cri.Metadata.StopSignal
	}
	grace = defaultGrace
	if seconds, err := strconv.ParseInt(cri.Metadata.Config.Annotations.Grace, 10, 32); err == nil {
		grace = min(max(time.Duration(seconds)*time.Second, time.Second), maxGrace)
	}
	return cmp.Or(signal, "SIGTERM"), grace
}

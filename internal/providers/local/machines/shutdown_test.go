package machines

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

// described returns a container as ctr prints it.
func described(id, kind, pod, signal, grace string) string {
	metadata := fmt.Sprintf(`{"Version": "v1", "Metadata": {"StopSignal": %q,
		"Config": {"annotations": {"io.kubernetes.pod.terminationGracePeriod": %q}}}}`, signal, grace)
	namespace, name, _ := strings.Cut(pod, "/")
	return fmt.Sprintf(`{"ID": %q,
		"Labels": {"io.cri-containerd.kind": %q, "io.kubernetes.pod.namespace": %q, "io.kubernetes.pod.name": %q},
		"Extensions": {"io.cri-containerd.container.metadata": {"value": %q}}}
`, id, kind, namespace, name, base64.StdEncoding.EncodeToString([]byte(metadata)))
}

func TestContainersAreStoppedWithTheirOwnSignalAndGrace(t *testing.T) {
	all := described("pause", "sandbox", "shop/db", "", "") +
		described("db", "container", "shop/db", "SIGINT", "60") +
		described("slow", "container", "shop/etcd-control-1", "", "3600") +
		described("odd", "container", "shop/odd", "TERM; reboot", "0") +
		described("api", "container", "kube-system/kube-apiserver-control-1", "", "30") +
		described("etcd", "container", "kube-system/etcd-control-1", "", "")
	for w, want := range map[wave]string{
		workloads:   "stop db SIGINT 60 &\nstop slow SIGTERM 300 &\nstop odd SIGTERM 1 &\nwait\n",
		apiServers:  "stop api SIGTERM 1 &\nwait\n",
		etcdMembers: "stop etcd SIGTERM 30 &\nwait\n",
	} {
		script, err := stopScript(all, "control-1", w)
		if got := strings.TrimPrefix(script, stopFunction); err != nil || got != want {
			t.Errorf("wave %d: got %q and %v, want %q", w, got, err, want)
		}
	}
}

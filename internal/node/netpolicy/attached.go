package netpolicy

import (
	"errors"
	"io/fs"
	"net/netip"
	"path"
	"strings"

	"github.com/containernetworking/cni/libcni"
	"github.com/spf13/afero"
	"k8s.io/apimachinery/pkg/types"
)

// ResultsDir is where the container runtime, through libcni, records each pod that it has attached, before any container starts.
const ResultsDir = "/var/lib/cni/results"

// attachedPods returns the machine's pods by address. The host-local plugin's leases say which sandbox has each address,
// and the runtime's records say which pod each sandbox is for. The records outlive a reboot, and the leases do not.
func attachedPods(fsys afero.Fs, leaseDir string) (map[netip.Addr]types.NamespacedName, error) {
	attachments, err := new(libcni.CNIConfig).GetCachedAttachments("")
	if err != nil {
		return nil, err
	}
	bySandbox := map[string]types.NamespacedName{}
	for _, attachment := range attachments {
		if name := podName(attachment); name.Name != "" {
			bySandbox[attachment.ContainerID] = name
		}
	}
	leases, err := afero.ReadDir(fsys, leaseDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // the first pod makes the folder
		return nil, err
	}
	attached := map[netip.Addr]types.NamespacedName{}
	for _, lease := range leases {
		address, err := netip.ParseAddr(lease.Name())
		if err != nil {
			continue // the plugin's lock is here too
		}
		holder, err := afero.ReadFile(fsys, path.Join(leaseDir, lease.Name()))
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // a pod may go at any moment
			return nil, err
		}
		sandbox, _, _ := strings.Cut(string(holder), "\r\n")
		if name, found := bySandbox[sandbox]; found {
			attached[address] = name
		}
	}
	return attached, nil
}

func podName(attachment *libcni.NetworkAttachment) (name types.NamespacedName) {
	for _, argument := range attachment.CniArgs {
		switch argument[0] {
		case "K8S_POD_NAMESPACE":
			name.Namespace = argument[1]
		case "K8S_POD_NAME":
			name.Name = argument[1]
		}
	}
	return name
}

//go:build e2e && linux

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/providers/local/machines"
	"github.com/planner/planner/internal/providers/local/provisioner"
	"github.com/planner/planner/internal/testing/testrig"
)

// A volumeRig runs the provisioner's passes one by one, with its own rights, against a real API server and its controllers.
type volumeRig struct {
	*testrig.ControlPlane
	provisioner.Provisioner
	t    *testing.T
	host *machines.Host
}

func newVolumeRig(t *testing.T) *volumeRig {
	r := &volumeRig{ControlPlane: testrig.StartControlPlane(t), t: t, host: machines.Open(afero.NewOsFs(), t.TempDir())}
	testrig.Must(t, r.host.MountVolumes(t.Context()))
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "volumes"}, Rules: provisioner.Rules()}
	_, err := kubernetes.NewForConfigOrDie(r.Config).RbacV1().ClusterRoles().Create(t.Context(), role, metav1.CreateOptions{})
	testrig.Must(t, err)
	r.kubectl("create", "clusterrolebinding", "volumes", "--clusterrole=volumes", "--user="+provisioner.User)
	class, err := json.Marshal(provisioner.Class(true))
	testrig.Must(t, err)
	r.apply(string(class))
	config := rest.CopyConfig(r.Config)
	config.Impersonate.UserName = provisioner.User
	r.Provisioner = provisioner.Provisioner{Kube: kubernetes.NewForConfigOrDie(config), Disk: r.host, Log: slog.Default()}
	return r
}

func (r *volumeRig) kubectl(args ...string) string {
	r.t.Helper()
	return r.ControlPlane.Run(args...)
}

func (r *volumeRig) apply(documents ...string) {
	r.t.Helper()
	path := filepath.Join(r.t.TempDir(), "objects.yaml")
	testrig.Must(r.t, os.WriteFile(path, []byte("---\n"+strings.Join(documents, "\n---\n")), 0o600))
	r.kubectl("apply", "-f", path)
}

// passUntil makes passes until kubectl get prints a text.
func (r *volumeRig) passUntil(want string, args ...string) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		err := r.Pass(r.t.Context())
		output, _ := r.Try(append([]string{"get"}, args...)...)
		if err == nil && strings.Contains(output, want) {
			return
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("kubectl get %v has not printed %q: %s (the last pass: %v)", args, want, output, err)
		}
	}
}

// bind makes a claim, writes a file in its folder, and returns its volume.
func (r *volumeRig) bind(name, settings string) string {
	r.t.Helper()
	r.apply(claim(name, settings))
	r.passUntil("Bound", "pvc", name)
	volume := r.kubectl("get", "pvc", name, "-o", "jsonpath={.spec.volumeName}")
	testrig.Must(r.t, os.WriteFile(r.folder(volume, "file"), nil, 0o600))
	return volume
}

func (r *volumeRig) folder(elements ...string) string {
	return filepath.Join(r.host.VolumesFolder().HostPath, filepath.Join(elements...))
}

func (r *volumeRig) expectFolder(volume string, want bool) {
	r.t.Helper()
	_, err := os.Stat(r.folder(volume))
	testrig.Equal(r.t, "whether there is a folder "+volume, err == nil, want)
}

// claim returns a PersistentVolumeClaim. settings are more fields of its spec.
func claim(name, settings string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s},
  spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}, %s}}`, name, settings)
}

// A dyingDisk ends the provisioner's pass just after it has made a folder.
type dyingDisk struct{ provisioner.Disk }

func (d dyingDisk) MakeVolume(ctx context.Context, name, claim string) error {
	return errors.Join(d.Disk.MakeVolume(ctx, name, claim), errors.New("killed"))
}

func TestTheProvisioner(t *testing.T) {
	t.Parallel()
	r := newVolumeRig(t)

	t.Log("a claim from before the class was the default is served, and can be enlarged")
	data := r.bind("data", "")
	r.kubectl("patch", "pvc", "data", "--patch", `{"spec": {"resources": {"requests": {"storage": "5Gi"}}}}`)
	r.passUntil("5Gi", "pvc", "data", "-o", "jsonpath={.status.capacity.storage}")

	t.Log("a volume that is deleted ahead of its claim keeps its data until the claim goes")
	r.kubectl("delete", "pv", data, "--wait=false")
	r.passUntil("Terminating", "pv", data)
	r.expectFolder(data+"/file", true)
	r.kubectl("delete", "pvc", "data")
	r.passUntil("NotFound", "pv", data)
	r.expectFolder(data, false)

	t.Log("a kill between the folder and the volume is made good, whether the claim stays or goes")
	r.apply(claim("stays", ""), claim("goes", ""))
	names := map[string]string{}
	for _, name := range []string{"stays", "goes"} {
		r.Eventually(time.Minute, provisioner.Name, "get", "pvc", name, "-o", "yaml")
		names[name] = "pvc-" + r.kubectl("get", "pvc", name, "-o", "jsonpath={.metadata.uid}")
	}
	dying := r.Provisioner
	dying.Disk = dyingDisk{r.Disk}
	testrig.Fails(t, dying.Pass(t.Context()), "killed")
	r.expectFolder(names["goes"], true)
	r.kubectl("delete", "pvc", "goes")
	testrig.Equal(t, "the volume", r.bind("stays", ""), names["stays"])
	r.expectFolder(names["goes"], false)

	t.Log("a claim that is deleted while the provisioner is down takes its folder once that is back")
	r.kubectl("delete", "pvc", "stays")
	r.Eventually(time.Minute, "Released", "get", "pv", names["stays"])
	r.passUntil("NotFound", "pv", names["stays"])
	r.expectFolder(names["stays"], false)

	t.Log("the user's default class wins for as long as it exists, and its retained data outlasts the volume")
	const isDefault = `jsonpath={.metadata.annotations.storageclass\.kubernetes\.io/is-default-class}`
	r.apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: planner/host-folder, reclaimPolicy: Retain,
  metadata: {name: kept, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`)
	r.passUntil("false", "storageclass", "standard", "-o", isDefault)
	kept := r.bind("kept", "")
	r.kubectl("delete", "pvc/kept", "storageclass/kept")
	r.passUntil("Released", "pv", kept)
	r.kubectl("delete", "pv", kept, "--wait=false")
	r.passUntil("NotFound", "pv", kept)
	r.passUntil("true", "storageclass", "standard", "-o", isDefault)
	r.expectFolder(kept+"/file", true)

	t.Log("a user's own volume is bound first, and its folder is never deleted, even if it is a copy of one of planner's")
	testrig.Must(t, os.Mkdir(r.folder("mine"), 0o755))
	r.apply(`{apiVersion: v1, kind: PersistentVolume,
  metadata: {name: mine, annotations: {pv.kubernetes.io/provisioned-by: planner/host-folder}},
  spec: {storageClassName: standard, capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], persistentVolumeReclaimPolicy: Delete,
    local: {path: /mnt/planner-volumes/mine},
    nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]}}}}`)
	r.Eventually(time.Minute, "Available", "get", "pv", "mine")
	testrig.Equal(t, "the volume", r.bind("mine", ""), "mine")
	r.kubectl("delete", "pvc", "mine")
	r.passUntil("NotFound", "pv", "mine")
	r.expectFolder("mine/file", true)

	t.Log("a claim that no folder can serve is told why")
	r.apply(claim("block", "volumeMode: Block"), claim("clone", "dataSource: {kind: PersistentVolumeClaim, name: block}"))
	r.passUntil("cannot be a block device", "events")
	r.passUntil("cannot be filled from a data source", "events")
	testrig.Equal(t, "the volumes", r.kubectl("get", "pv", "-o", "name"), "")
}

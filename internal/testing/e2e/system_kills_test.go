//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/planner/planner/internal/kube/kubeaddons"
	"github.com/planner/planner/internal/kube/kubeapi"
	"github.com/planner/planner/internal/testing/testrig"
)

// sweep does some damage, kills its repair at one half-write, and has check carry on from there. It repeats that for each half-write.
func sweep(t *testing.T, fuse *testrig.Fuse, damage func(), repair func() error, check func()) {
	for halfWrite := 1; ; halfWrite++ {
		damage()
		fuse.Set(halfWrite)
		err := repair()
		killed := fuse.Blown()
		fuse.Set(0)
		check()
		if !killed {
			testrig.Must(t, err)
			testrig.Equal(t, "whether the repair wrote anything", halfWrite > 1, true)
			t.Logf("killed %d times", halfWrite-1)
			return
		}
	}
}

func TestSystemAddonsAreRepairedThroughAKillAtEveryWrite(t *testing.T) {
	testrig.Soak(t)
	config := addonsConfig
	plane := startOtherCluster(t)
	plane.InstallKubeadmAddons(config)
	kubectl := func(command string) string { return plane.Run(strings.Fields("-n kube-system " + command)...) }
	var fuse testrig.Fuse
	login := rest.CopyConfig(plane.Config)
	login.Wrap(fuse.Transport)
	kube := kubernetes.NewForConfigOrDie(login)
	// As in an apply, only what a comparison shows is repaired.
	var differing []string
	repair := func() (err error) {
		differing = nil
		for _, name := range []kubeaddons.Name{kubeaddons.CoreDNS, kubeaddons.KubeProxy} {
			addon := kubeaddons.Addon{Name: name, Kube: kube, Settings: kubeaddons.SettingsOf(config)}
			differences, failed := addon.Compare(t.Context())
			differing = slices.AppendSeq(differing, maps.Keys(differences))
			err = errors.Join(err, failed, addon.Repair(t.Context(), differing))
		}
		return err
	}
	// The pod old stands for that of a node from before an upgrade, which must stay.
	const pod = `run %s --labels=k8s-app=kube-proxy --image=%s ` +
		`--overrides={"spec":{"serviceAccountName":"kube-proxy","hostNetwork":true}} ` +
		`--command -- /usr/local/bin/kube-proxy --config=/var/lib/kube-proxy/config.conf --hostname-override=$(NODE_NAME)`
	for _, damage := range []struct {
		name     string
		commands []string
		pods     string
	}{
		{"everything is deleted", []string{"delete " + strings.Join(slices.Sorted(maps.Keys(addonObjects)), " ")}, ""},
		{"the Service has another address", []string{
			"delete service/kube-dns", "create service clusterip kube-dns --tcp=53 --clusterip=10.96.0.99",
		}, ""},
		{"an account is deleted", []string{fmt.Sprintf(pod, "tokenless", "any"), "delete serviceaccount/kube-proxy"}, ""},
		{"a pod runs an edited image", []string{
			`patch daemonset/kube-proxy -p {"spec":{"updateStrategy":{"type":"OnDelete"}}}`,
			"set image daemonset/kube-proxy kube-proxy=broken",
			"delete pod old --ignore-not-found", fmt.Sprintf(pod, "old", "older"), fmt.Sprintf(pod, "edited", "broken"),
		}, "pod/old"},
	} {
		t.Run(damage.name, func(t *testing.T) {
			sweep(t, &fuse, func() {
				for _, command := range damage.commands {
					kubectl(command)
				}
			}, repair, func() {
				testrig.Must(t, errors.Join(repair(), repair()))
				testrig.Equal(t, "what still differs", differing, nil)
				testrig.Equal(t, "the pods", kubectl("get pods -o name"), damage.pods)
			})
		})
	}
}

func TestSecretsAreNotCalledEncryptedUntilEachIsStoredAgain(t *testing.T) {
	testrig.Soak(t)
	plane := startOtherCluster(t)
	const secrets = 3
	for i := range secrets {
		plane.Run("create", "secret", "generic", fmt.Sprint("secret-", i))
	}
	var fuse testrig.Fuse
	stored := map[string]bool{}
	config := rest.CopyConfig(plane.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return putRecorder{next, stored} })
	config.Wrap(fuse.Transport)
	api, err := kubeapi.Connect(config)
	testrig.Must(t, err)
	repair := func() error { return api.EncryptSecrets(t.Context()) }
	sweep(t, &fuse, func() {
		clear(stored)
		plane.Run("-n", "kube-system", "delete", "configmaps", "--all")
	}, repair, func() {
		isEncrypted, err := api.HasEncryptedSecrets(t.Context())
		testrig.Must(t, err)
		if !isEncrypted {
			testrig.Must(t, repair())
		}
		testrig.Equal(t, "the Secrets that were stored again", len(stored), secrets)
	})
}

// A putRecorder notes the path of each update that it sends.
type putRecorder struct {
	next  http.RoundTripper
	paths map[string]bool
}

func (r putRecorder) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodPut {
		r.paths[request.URL.Path] = true
	}
	return r.next.RoundTrip(request)
}

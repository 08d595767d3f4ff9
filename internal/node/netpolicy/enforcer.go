package netpolicy

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"reflect"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/spf13/afero"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/planner/planner/internal/kube/mirror"
)

// rewritePause is how long the table can stay wrong after something else has changed or flushed it.
const rewritePause = 30 * time.Second

// An Enforcer keeps one machine's rules in line with the cluster.
type Enforcer struct {
	Kube kubernetes.Interface
	FS   afero.Fs
	// Subnet holds the machine's pods, and LeaseDir the host-local plugin's file for each.
	Subnet   netip.Prefix
	LeaseDir string
	Log      *slog.Logger
}

// Run returns when ctx ends, or when the rules cannot be written. It leaves the last ones in force.
func (e Enforcer) Run(ctx context.Context) error {
	if err := Close(e.Subnet); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	changes := mirror.NewChanges()
	changed := changes.Signal
	if err := watchFolder(ctx, ResultsDir, changed); err != nil {
		return fmt.Errorf("watching %s: %w", ResultsDir, err)
	}
	policies := mirror.Start[*networkingv1.NetworkPolicy](ctx, e.Kube.NetworkingV1().RESTClient(), "networkpolicies", changed)
	namespaces := mirror.Start[*corev1.Namespace](ctx, e.Kube.CoreV1().RESTClient(), "namespaces", changed)
	pods := mirror.Start[*corev1.Pod](ctx, e.Kube.CoreV1().RESTClient(), "pods", changed, cache.WithTransformer(trim))

	rewrite := time.NewTicker(rewritePause)
	defer rewrite.Stop()
	var installed Rules
	for {
		isDue := false
		select {
		case <-ctx.Done():
			return nil
		case <-changes:
		case <-rewrite.C:
			isDue = true
		}
		// A list that has not arrived is not an empty one, which would open every pod.
		if !policies.Filled() || !namespaces.Filled() || !pods.Filled() {
			continue
		}
		started := time.Now()
		attached, err := attachedPods(e.FS, e.LeaseDir)
		if err != nil {
			return err
		}
		state := State{Policies: policies.Objects(), Namespaces: namespaces.Objects(), Pods: pods.Objects(), Attached: attached}
		rules := Compile(e.Subnet, state)
		isNew := !reflect.DeepEqual(rules, installed)
		if isNew || isDue {
			if err := Install(rules); err != nil {
				return err
			}
		}
		if isNew {
			installed = rules
			e.Log.Info("enforcing", "policies", len(state.Policies), "pods", len(attached))
		}
		// Pods change all the time in a large cluster, and this must not take a whole core.
		time.Sleep(min(4*time.Since(started), time.Second))
	}
}

// watchFolder calls changed whenever a file in a folder may have changed, until ctx ends.
func watchFolder(ctx context.Context, folder string, changed func()) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	go func() {
		defer watcher.Close()
		for {
			select {
			case <-ctx.Done():
				return
			case <-watcher.Events:
			case <-watcher.Errors: // events were lost
			}
			changed()
		}
	}()
	return watcher.Add(folder)
}

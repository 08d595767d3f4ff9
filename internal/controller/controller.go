// Package controller keeps the clusters of PlannedCluster resources true to their specs. The work is done by the package cluster.
//
// Plans and applies have separate controllers, so that each has its own bound. They hand a resource to each other through its
// status. A plan that may be applied goes into status.applying, and from when that has started until it ends, only the applier
// writes the status. Every write names the version that it is based on. So all that a successor needs is in the resource.
package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/planner/planner/internal/cluster"
	v1 "github.com/planner/planner/internal/controller/api/v1"
)

// programName is what the controller calls itself in Events and Leases.
const programName = "planner-controller"

// These are the defaults of the options.
const (
	DefaultConcurrentPlans   = 16
	DefaultConcurrentApplies = 4
	DefaultPlanTimeout       = 5 * time.Minute
)

// Options are the operator's settings. Only Cluster.Providers is needed.
type Options struct {
	// Cluster is what every cluster is opened with: Providers, Formats, Assets and Nodeup.
	Cluster cluster.Options
	// Selector picks the resources of this shard by their labels. The empty one picks all.
	Selector string
	// AllowedRoles has the roles that the resources of each namespace may name.
	AllowedRoles map[string][]string

	ConcurrentPlans, ConcurrentApplies int
	// PlanTimeout bounds one plan.
	PlanTimeout time.Duration

	// LeaderElect has the replicas of a shard choose one to do the work, through a Lease in LeaderElectionNamespace.
	LeaderElect             bool
	LeaderElectionNamespace string
	// MetricsAddress and HealthAddress are where to listen. An empty one serves nothing.
	MetricsAddress, HealthAddress string
	// Logger may be left zero, which logs nothing.
	Logger logr.Logger
}

// A shard is what the planners and the applier of one process share.
type shard struct {
	Options
	selector labels.Selector
	// client reads from the cache, and live from the API server.
	client  client.Client
	live    client.Reader
	events  events.EventRecorder
	sources *sources
	roles   *roles
	metrics *metrics
}

// Run is the controller for the cluster that a config leads to. It returns when ctx ends, or when it loses the leadership.
func Run(ctx context.Context, server *rest.Config, options Options) error {
	selector, err := labels.Parse(options.Selector)
	if err != nil {
		return fmt.Errorf("the label selector %q: %w", options.Selector, err)
	}
	options.ConcurrentPlans = cmp.Or(options.ConcurrentPlans, DefaultConcurrentPlans)
	options.ConcurrentApplies = cmp.Or(options.ConcurrentApplies, DefaultConcurrentApplies)
	options.PlanTimeout = cmp.Or(options.PlanTimeout, DefaultPlanTimeout)
	if options.Logger.GetSink() == nil {
		options.Logger = logr.New(log.NullLogSink{})
	}
	log.SetLogger(options.Logger)

	s := &shard{Options: options, selector: selector, roles: newRoles(options.AllowedRoles)}
	m, err := s.newManager(server)
	if err != nil {
		return err
	}
	s.client = m.GetClient()
	s.live = m.GetAPIReader()
	s.events = m.GetEventRecorder(programName)
	s.sources = newSources(s.live)
	s.metrics = newMetrics(s, m.Elected())

	if err := addIndexes(ctx, m); err != nil {
		return err
	}
	if err := errors.Join(s.addPlanners(m), s.addApplier(m), s.metrics.serve(m), addProbes(ctx, m)); err != nil {
		return err
	}
	return m.Start(ctx)
}

func (s *shard) newManager(server *rest.Config) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), v1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	server = rest.CopyConfig(server)
	server.QPS = -1    // The workers bound the requests in flight, and the server has its own fairness.
	server.Timeout = 0 // It would cut every watch short.
	return manager.New(server, manager.Options{
		Scheme: scheme,
		Logger: s.Logger,
		// A read of a kind that is not watched fails, where it would otherwise start to cache all objects of that kind.
		Cache:                         cache.Options{DefaultTransform: s.trim, ReaderFailOnMissingInformer: true},
		Controller:                    config.Controller{SkipNameValidation: new(true)},
		Metrics:                       metricsserver.Options{BindAddress: "0"},
		HealthProbeBindAddress:        s.HealthAddress,
		LeaderElection:                s.LeaderElect,
		LeaderElectionID:              leaseName(s.selector),
		LeaderElectionNamespace:       s.LeaderElectionNamespace,
		LeaderElectionReleaseOnCancel: true,
	})
}

// leaseName gives each shard its own election.
func leaseName(selector labels.Selector) string {
	if selector.Empty() {
		return programName
	}
	sum := sha256.Sum256([]byte(selector.String()))
	return fmt.Sprintf("%s-%x", programName, sum[:5])
}

// addProbes calls a replica ready once it has read the resources, whether or not it leads.
func addProbes(ctx context.Context, m manager.Manager) error {
	informer, err := m.GetCache().GetInformer(ctx, &v1.PlannedCluster{})
	if err != nil {
		return err
	}
	hasSynced := func(*http.Request) error {
		if !informer.HasSynced() {
			return errors.New("the resources have not been read yet")
		}
		return nil
	}
	return errors.Join(m.AddHealthzCheck("ping", healthz.Ping), m.AddReadyzCheck("cache", hasSynced))
}

// owns reports whether a resource is this shard's to work on.
func (s *shard) owns(resource *v1.PlannedCluster) bool {
	return resource.DeletionTimestamp == nil && s.selector.Matches(labels.Set(resource.Labels))
}

// find returns a resource of this shard, or nil if it has gone or is another's.
func (s *shard) find(ctx context.Context, from client.Reader, key client.ObjectKey) (*v1.PlannedCluster, error) {
	resource := &v1.PlannedCluster{}
	if err := from.Get(ctx, key, resource); err != nil || !s.owns(resource) {
		return nil, client.IgnoreNotFound(err)
	}
	return resource, nil
}

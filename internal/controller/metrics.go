package controller

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	v1 "github.com/planner/planner/internal/controller/api/v1"
)

// scrapeLimit bounds the reading of a scrape's request, and of the cache for it.
const scrapeLimit = 10 * time.Second

// metrics has what no status holds. The rest is read from the cache at each scrape, so that none of it outlives its resource.
type metrics struct {
	shard    *shard
	elected  <-chan struct{}
	failures *prometheus.CounterVec
	lastPlan *prometheus.GaugeVec
	gauges   []gauge
}

// A gauge is a figure in a resource's status. A resource may lack it.
type gauge struct {
	description *prometheus.Desc
	read        func(*v1.PlannedCluster) (value float64, has bool)
}

func newMetrics(s *shard, elected <-chan struct{}) *metrics {
	const prefix = "planner_cluster_"
	labels := []string{"namespace", "name"}
	failures := prometheus.CounterOpts{Name: prefix + "failures_total", Help: "Plans and applies that failed, by reason."}
	lastPlan := prometheus.GaugeOpts{Name: prefix + "last_plan_timestamp_seconds", Help: "When the last plan was made."}
	m := &metrics{
		shard:    s,
		elected:  elected,
		failures: prometheus.NewCounterVec(failures, []string{"namespace", "name", "reason"}),
		lastPlan: prometheus.NewGaugeVec(lastPlan, labels),
	}
	add := func(name, help string, read func(*v1.PlannedCluster) (float64, bool)) {
		m.gauges = append(m.gauges, gauge{prometheus.NewDesc(prefix+name, help, labels, nil), read})
	}
	add("ready", "1 if the cluster matches its spec.", func(r *v1.PlannedCluster) (float64, bool) {
		return oneIf(isReady(r)), true
	})
	add("suspended", "1 if the resource is suspended.", func(r *v1.PlannedCluster) (float64, bool) {
		return oneIf(r.Spec.Suspend), true
	})
	add("drifted", "1 if the latest plan has changes. It is absent while that is not known.", func(r *v1.PlannedCluster) (float64, bool) {
		drifted := meta.IsStatusConditionTrue(r.Status.Conditions, v1.DriftedCondition)
		return oneIf(drifted), drifted || meta.IsStatusConditionFalse(r.Status.Conditions, v1.DriftedCondition)
	})
	add("planned_changes", "How many changes the latest plan has.", func(r *v1.PlannedCluster) (float64, bool) {
		if r.Status.Plan == nil {
			return 0, false
		}
		return float64(r.Status.Plan.Changes), true
	})
	add("certificate_expiry_timestamp_seconds", "When the first certificate ends.", func(r *v1.PlannedCluster) (float64, bool) {
		return seconds(r.Status.CertificatesExpireAt)
	})
	add("snapshot_age_seconds", "How old the newest snapshot of etcd is.", func(r *v1.PlannedCluster) (float64, bool) {
		taken, has := seconds(r.Status.LastSnapshotAt)
		return float64(time.Now().Unix()) - taken, has
	})
	return m
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func seconds(at *metav1.Time) (_ float64, has bool) {
	if at == nil {
		return 0, false
	}
	return float64(at.Unix()), true
}

func (m *metrics) countFailure(resource *v1.PlannedCluster, reason string) {
	m.failures.WithLabelValues(resource.Namespace, resource.Name, reason).Inc()
}

func (m *metrics) notePlan(resource *v1.PlannedCluster) {
	m.lastPlan.WithLabelValues(resource.Namespace, resource.Name).SetToCurrentTime()
}

func (m *metrics) forget(key client.ObjectKey) {
	m.failures.DeletePartialMatch(prometheus.Labels{"namespace": key.Namespace, "name": key.Name})
	m.lastPlan.DeleteLabelValues(key.Namespace, key.Name)
}

// Describe implements prometheus.Collector.
func (m *metrics) Describe(to chan<- *prometheus.Desc) {
	for _, g := range m.gauges {
		to <- g.description
	}
}

// Collect implements prometheus.Collector. Only the leader reports, so that a sum counts each cluster once.
func (m *metrics) Collect(to chan<- prometheus.Metric) {
	select {
	case <-m.elected:
	default:
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), scrapeLimit)
	defer cancel()
	var list v1.PlannedClusterList
	if err := m.shard.client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		to <- prometheus.NewInvalidMetric(m.gauges[0].description, err)
		return
	}
	for _, resource := range list.Items {
		if !m.shard.owns(&resource) {
			continue
		}
		for _, g := range m.gauges {
			if value, has := g.read(&resource); has {
				to <- prometheus.MustNewConstMetric(g.description, prometheus.GaugeValue, value, resource.Namespace, resource.Name)
			}
		}
	}
}

// serve has a registry of its own beside controller-runtime's, which is one for the whole process.
func (m *metrics) serve(with manager.Manager) error {
	if m.shard.MetricsAddress == "" {
		return nil
	}
	own := prometheus.NewRegistry()
	own.MustRegister(m, m.failures, m.lastPlan)
	routes := http.NewServeMux()
	routes.Handle("/metrics", promhttp.HandlerFor(prometheus.Gatherers{runtimemetrics.Registry, own}, promhttp.HandlerOpts{}))
	server := &http.Server{Addr: m.shard.MetricsAddress, Handler: routes, ReadHeaderTimeout: scrapeLimit}
	return with.Add(&manager.Server{Name: "metrics", Server: server, ShutdownTimeout: new(scrapeLimit)})
}

package controller

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
)

var (
	reconcilesTotal = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "bindery_reconciles_total",
		Help: "Reconciles by outcome: success, waiting, stalled or retry.",
	}, []string{"controller", "export", "outcome"})
	recentReconciles = telemetry.NewLazyGauge("bindery_tenant_recent_reconciles",
		"Reconciles in the last 5 to 10 minutes, of the ten tenants with the most.",
		"controller", "export", "workspace")
	recentFailures = telemetry.NewLazyGauge("bindery_tenant_recent_failures",
		"Failed reconciles in the last 5 to 10 minutes, of the ten tenants with the most.",
		"controller", "export", "workspace")
)

// initReconcileCounters creates a controller's series at 0, because Prometheus sees no increase in a series
// that starts at 1. It returns the one for successes.
func initReconcileCounters(spec Spec) prometheus.Counter {
	for _, class := range []status.Class{status.Waiting, status.Stalled, status.Retry} {
		reconcilesTotal.WithLabelValues(spec.Name, spec.Export, string(class))
	}
	fightsTotal.WithLabelValues(spec.Name, spec.Export)
	return reconcilesTotal.WithLabelValues(spec.Name, spec.Export, "success")
}

// countReconcile counts a reconcile that ended with err, which may be nil.
func (s *tenantSubscription) countReconcile(err error) {
	c := s.controller
	now := currentWindow()
	s.reconciles.increment(now)
	if err == nil {
		c.successes.Inc()
		return
	}
	class := status.Classify(err).Class
	reconcilesTotal.WithLabelValues(c.Name, c.Export, string(class)).Inc()
	if class != status.Waiting {
		s.failures.increment(now)
	}
}

// addGauges reports the controller's top tenants in each scrape, until remove is called.
func (c *controller) addGauges() (remove func()) {
	removeReconciles := recentReconciles.AddSource(c.reportTop(reconcilesOf))
	removeFailures := recentFailures.AddSource(c.reportTop(failuresOf))
	return func() {
		removeReconciles()
		removeFailures()
	}
}

func reconcilesOf(s *tenantSubscription) *windowCounter { return &s.reconciles }

func failuresOf(s *tenantSubscription) *windowCounter { return &s.failures }

func (c *controller) reportTop(counterOf func(*tenantSubscription) *windowCounter) telemetry.GaugeSource {
	return func(add telemetry.AddFunc) {
		now := currentWindow()
		var top telemetry.TopTenants
		for _, s := range c.allSubscriptions() {
			top.Offer(s.tenant.Path.String(), float64(counterOf(s).recent(now)))
		}
		for _, t := range top {
			add(t.Value, c.Name, c.Export, t.Workspace)
		}
	}
}

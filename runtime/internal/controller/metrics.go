package controller

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// topTenants is the number of tenants for which each controller has series of their own. A series for every
// tenant would overload Prometheus.
const topTenants = 10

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
		for _, top := range c.topTenants(counterOf) {
			add(float64(top.count), c.Name, c.Export, top.tenant.Path.String())
		}
	}
}

type tenantCount struct {
	tenant *tenant.Tenant
	count  uint64
}

// topTenants returns the tenants with the highest recent counts, highest first.
func (c *controller) topTenants(counterOf func(*tenantSubscription) *windowCounter) []tenantCount {
	now := currentWindow()
	var top []tenantCount
	for _, s := range c.allSubscriptions() {
		candidate := tenantCount{tenant: s.tenant, count: counterOf(s).recent(now)}
		if candidate.count == 0 {
			continue
		}
		position, _ := slices.BinarySearchFunc(top, candidate, byCountDescending)
		top = slices.Insert(top, position, candidate)
		top = top[:min(len(top), topTenants)]
	}
	return top
}

// byCountDescending breaks ties by name, so that the same tenants have series in every scrape.
func byCountDescending(a, b tenantCount) int {
	return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.tenant.Name, b.tenant.Name))
}

package controller

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
)

// Series for single tenants exist for the topTenants of each controller, over the current window and the last.
const topTenants, window = 10, 5 * time.Minute

var (
	outcomes = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "bindery_reconciles_total",
		Help: "Reconciles by outcome: success, waiting, stalled or retry.",
	}, []string{"controller", "export", "outcome"})
	busiest = telemetry.NewLazyGauge("bindery_tenant_recent_reconciles", "Reconciles in the last 5 to 10 minutes, of the ten tenants with the most.", "controller", "export", "workspace")
	failing = telemetry.NewLazyGauge("bindery_tenant_recent_failures", "Failed reconciles in the last 5 to 10 minutes, of the ten tenants with the most.", "controller", "export", "workspace")
	epoch   = time.Now()
)

// A tally counts recent events in one word: 16 bits for its window, and 24 each for the counts in the one before and in that.
type windowCounter struct{ packed atomic.Uint64 }

const countMask = 1<<24 - 1

func currentWindow() uint16 { return uint16(time.Since(epoch) / window) }

func unpack(packed uint64, now uint16) (before, current uint64) {
	switch now - uint16(packed>>48) {
	case 0:
		return packed >> 24 & countMask, packed & countMask
	case 1:
		return packed & countMask, 0
	}
	return 0, 0
}

func (t *windowCounter) add(now uint16) {
	for {
		old := t.packed.Load()
		before, current := unpack(old, now)
		if t.packed.CompareAndSwap(old, uint64(now)<<48|before<<24|min(current+1, countMask)) {
			return
		}
	}
}

func (t *windowCounter) recent(now uint16) uint64 {
	before, current := unpack(t.packed.Load(), now)
	return before + current
}

// startCounting returns the counter of successes. It makes the others too, since Prometheus sees no increase in a series that starts at 1.
func startCounting(spec Spec) prometheus.Counter {
	for _, class := range []status.Class{status.Waiting, status.Stalled, status.Retry} {
		outcomes.WithLabelValues(spec.Name, spec.Export, string(class))
	}
	return outcomes.WithLabelValues(spec.Name, spec.Export, "success")
}

// count takes the error of a reconcile.
func (m *tenantSubscription) count(err error) {
	now, c := currentWindow(), m.controller
	if m.reconciles.add(now); err == nil {
		c.successes.Inc()
		return
	}
	class := status.Classify(err).Class
	if outcomes.WithLabelValues(c.Name, c.Export, string(class)).Inc(); class != status.Waiting {
		m.failures.add(now)
	}
}

// top returns the source of a gauge that has the members with the highest tallies.
func (c *controller) top(of func(*tenantSubscription) *windowCounter) telemetry.GaugeSource {
	return func(add func(float64, ...string)) {
		type entry struct {
			count uint64
			*tenantSubscription
		}
		now, best := currentWindow(), []entry{}
		for _, m := range c.allMembers() {
			if e := (entry{of(m).recent(now), m}); e.count > 0 {
				// Ties go by name, so that the series stay the same from scrape to scrape.
				at, _ := slices.BinarySearchFunc(best, e, func(a, b entry) int {
					return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.tenant.Name, b.tenant.Name))
				})
				best = slices.Insert(best, at, e)[:min(len(best)+1, topTenants)]
			}
		}
		for _, e := range best {
			add(float64(e.count), c.Name, c.Export, e.tenant.Path.String())
		}
	}
}

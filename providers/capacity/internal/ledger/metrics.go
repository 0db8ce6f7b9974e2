package ledger

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var writes = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "bindery_capacity_ledger_writes_total",
	Help: "Writes to the ledger that ended in success, conflict or failure.",
}, []string{"outcome"})

var successes, conflicts, failures = writes.WithLabelValues("success"), writes.WithLabelValues("conflict"), writes.WithLabelValues("failure")

func countWrite(err error) {
	switch {
	case err == nil:
		successes.Inc()
	case IsStale(err):
		conflicts.Inc()
	default:
		failures.Inc()
	}
}

package ledger

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	writes = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "bindery_capacity_ledger_writes_total",
		Help: "Writes to the ledger that ended in success, conflict or failure.",
	}, []string{"outcome"})

	successfulWrites  = writes.WithLabelValues("success")
	conflictingWrites = writes.WithLabelValues("conflict")
	failedWrites      = writes.WithLabelValues("failure")
)

func countWrite(err error) {
	switch {
	case err == nil:
		successfulWrites.Inc()
	case IsStale(err):
		conflictingWrites.Inc()
	default:
		failedWrites.Inc()
	}
}

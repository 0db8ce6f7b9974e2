package allocator

import (
	"context"
	"encoding/json"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
)

// countsPeriod keeps a burst of sales from becoming as many writes of one Offering.
const countsPeriod = time.Second

var (
	instancesGauge = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "bindery_capacity_instances",
		Help: "Instances that are in stock, free, or returning: released and waiting for their Node to go or for cleaning.",
	}, []string{"offering", "state"})
	waitingGauge = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "bindery_capacity_waiting_reservations",
		Help: "Reservations that wait for stock.",
	}, []string{"offering"})
)

// keepCounts keeps each Offering's status and metrics until ctx ends.
func (a *Allocator) keepCounts(ctx context.Context) {
	defer instancesGauge.Reset()
	defer waitingGauge.Reset()
	bell := work.NewSignal()
	due := work.New(ctx, "offering", bell)
	a.Ledger.Offerings.ObserveObjects(ctx, func(o *v1alpha1.Offering) { due.Add(o.Name) })
	a.Ledger.Instances.ObserveObjects(ctx, func(i *v1alpha1.Instance) { due.Add(i.Spec.Offering) })
	a.Ledger.Transactions.ObserveObjects(ctx, func(t *v1alpha1.Transaction) { due.Add(t.Spec.Offering) })
	due.Pace(ctx, countsPeriod, limited(a.count))
}

func (a *Allocator) count(ctx context.Context, name string) (time.Duration, error) {
	l := a.Ledger
	offering := l.Offerings.Get(name)
	if offering == nil {
		instancesGauge.DeletePartialMatch(prometheus.Labels{"offering": name})
		waitingGauge.DeleteLabelValues(name)
		return 0, nil
	}
	status := v1alpha1.OfferingStatus{
		Stock: int32(l.Instances.Count(ledger.Stock.Of(name))), Free: int32(l.Instances.Count(ledger.Free.Of(name))),
		Waiting: int32(l.Transactions.Count(ledger.Waiting.Of(name))),
	}
	instancesGauge.WithLabelValues(name, "stock").Set(float64(status.Stock))
	instancesGauge.WithLabelValues(name, "free").Set(float64(status.Free))
	instancesGauge.WithLabelValues(name, "returning").Set(float64(l.Instances.Count(ledger.Returning.Of(name))))
	waitingGauge.WithLabelValues(name).Set(float64(status.Waiting))
	if status == offering.Status {
		return 0, nil
	}
	patch, err := json.Marshal(map[string]v1alpha1.OfferingStatus{"status": status})
	if err != nil {
		return 0, err
	}
	return 0, a.Client.Status().Patch(ctx, offering.DeepCopy(), client.RawPatch(types.MergePatchType, patch))
}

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

// statusInterval is the least time between two writes of an Offering's status, however many sales there are.
const statusInterval = time.Second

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

// runOfferingStatus keeps the status and the metrics of each Offering up to date until ctx ends.
func (a *Allocator) runOfferingStatus(ctx context.Context) {
	defer instancesGauge.Reset()
	defer waitingGauge.Reset()

	queue := work.NewQueue(ctx, "offering", work.NewSignal())
	a.Ledger.Offerings.ObserveObjects(ctx, func(o *v1alpha1.Offering) { queue.Add(o.Name) })
	a.Ledger.Instances.ObserveObjects(ctx, func(i *v1alpha1.Instance) { queue.Add(i.Spec.Offering) })
	a.Ledger.Transactions.ObserveObjects(ctx, func(t *v1alpha1.Transaction) { queue.Add(t.Spec.Offering) })
	queue.Run(ctx, statusInterval, withTimeout(a.syncOfferingStatus))
}

func (a *Allocator) syncOfferingStatus(ctx context.Context, name string) (time.Duration, error) {
	offering := a.Ledger.Offerings.Get(name)
	if offering == nil {
		instancesGauge.DeletePartialMatch(prometheus.Labels{"offering": name})
		waitingGauge.DeleteLabelValues(name)
		return 0, nil
	}

	status := v1alpha1.OfferingStatus{
		Stock:   int32(a.Ledger.Instances.Count(ledger.StockByOffering.Key(name))),
		Free:    int32(a.Ledger.Instances.Count(ledger.FreeByOffering.Key(name))),
		Waiting: int32(a.Ledger.Transactions.Count(ledger.WaitingByOffering.Key(name))),
	}
	released := a.Ledger.Instances.Count(ledger.ReleasedByOffering.Key(name))
	instancesGauge.WithLabelValues(name, "stock").Set(float64(status.Stock))
	instancesGauge.WithLabelValues(name, "free").Set(float64(status.Free))
	instancesGauge.WithLabelValues(name, "returning").Set(float64(released))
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

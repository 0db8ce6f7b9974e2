package runnable

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/runtime/internal/apiexport"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// A census lists every binding, so one serves all who have left since the last, and they are
// at least censusGap apart. Another follows after doubtPeriod if it could not tell, and after
// quietPeriod anyway, for tenants of shards that this replica does not watch.
const censusGap, doubtPeriod, quietPeriod = time.Second, 8 * time.Second, time.Minute

var orphanGauge = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "bindery_tenants_orphaned",
	Help: "Recorded tenants that are out of sight, without evidence of whether they have left.",
}, []string{"hook", "export"})

func (r *runner) sweep(ctx context.Context) {
	gauge := orphanGauge.WithLabelValues(r.Name, r.Export)
	defer gauge.Set(0)
	var reported sets.Set[string]
	for {
		orphans, cause := r.census(ctx)
		next := quietPeriod
		if cause != nil {
			next = doubtPeriod
		}
		if errors.Is(cause, listwatch.ErrPending) {
			next = 0
		} else if ctx.Err() == nil {
			gauge.Set(float64(len(orphans)))
			if !orphans.Equal(reported) && len(orphans) > 0 {
				telemetry.Warn(r.Log, "Tenants are orphaned: it is not known whether they have left, so nothing of theirs is removed",
					"export", r.Export, "count", len(orphans), "workspaces", sets.List(orphans)[:min(10, len(orphans))], "err", cause.Error())
			}
			reported = orphans
		}
		if !async.Sleep(ctx, censusGap) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-r.suspect:
		case <-time.After(next):
		}
	}
}

// census queues Left for the tenants that are gone, and returns the paths of those of which it cannot tell.
func (r *runner) census(ctx context.Context) (orphans sets.Set[string], cause error) {
	if err := r.records.WaitUntilReadable(ctx); err != nil {
		return nil, err
	}
	missing, urls := map[client.Object]TenantRecord{}, sets.New[string]()
	for _, stored := range r.records.List(r.records.SingleCluster) {
		if record, ok := recordOf(stored); ok && record.Hook == r.Name && record.Export == r.Export && r.Table.Get(tenant.NameOf(r.Export, record.Cluster)) == nil {
			missing[stored] = record
			urls.Insert(record.URL)
		}
	}
	if len(missing) == 0 {
		return nil, nil
	}
	census, err := r.Exports.ListBound(ctx, r.Export, urls)
	if errors.Is(err, apiexport.ErrWithdrawn) {
		return nil, err
	}
	orphans = sets.New[string]()
	for stored, record := range missing {
		switch doubt := cmp.Or(err, census.Failed[record.URL]); {
		case census.Bound.Has(record.Cluster):
		case doubt != nil:
			orphans, cause = orphans.Insert(record.Path.String()), doubt
		case record.ExportCluster != census.ExportCluster:
			orphans, cause = orphans.Insert(record.Path.String()), errors.New("their records were made in another provider workspace")
		default:
			r.mu.Lock()
			r.gone[record.Cluster] = stored
			r.mu.Unlock()
			r.queue.Add(record.Cluster)
		}
	}
	return orphans, cause
}

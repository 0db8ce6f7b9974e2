package runnable

import (
	"context"
	"errors"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/runtime/internal/apiexport"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/deletion"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// A check for departures lists all bindings of the export, so one check covers every tenant that has left
// since the previous one.
const (
	minCheckInterval = time.Second
	// failedCheckInterval is the wait after a check that could not tell whether some tenant has left.
	failedCheckInterval = 8 * time.Second
	// routineCheckInterval finds the departures on shards that this replica does not watch.
	routineCheckInterval = time.Minute
	// departureLifetime is how long a check's finding is used. The tenant may bind again on a shard that this
	// replica does not watch, so a finding that has waited in the queue for longer needs a new check.
	departureLifetime = 3 * time.Second
	// maxLoggedOrphans limits the workspaces that one log line names.
	maxLoggedOrphans = 10
)

var (
	orphanedTenants = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "bindery_tenants_orphaned",
		Help: "Recorded tenants that are out of sight, without evidence of whether they have left.",
	}, []string{"hook", "export"})

	// errNotProvedGone is not a failure. It is not a success either, which would reset the backoff of Left.
	errNotProvedGone = errors.New("no live list has shown that the tenant is gone")

	errOtherProvider = errors.New("their records were made in another provider workspace")
)

// watchForDepartures checks for departures until ctx ends. It runs on the holder of the global Lease.
func (r *hookRunner) watchForDepartures(ctx context.Context) {
	gauge := orphanedTenants.WithLabelValues(r.Name, r.Export)
	defer gauge.Set(0)
	var reported sets.Set[string]
	for {
		orphans, err := r.checkForDepartures(ctx)
		if isStarting := errors.Is(err, listwatch.ErrPending); !isStarting && ctx.Err() == nil {
			gauge.Set(float64(len(orphans)))
			if len(orphans) > 0 && !orphans.Equal(reported) {
				r.logOrphans(orphans, err)
			}
			reported = orphans
		}

		if !async.Sleep(ctx, minCheckInterval) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-r.tenantMayHaveLeft:
		case <-time.After(intervalAfter(err)):
		}
	}
}

func intervalAfter(checkErr error) time.Duration {
	switch {
	case checkErr == nil:
		return routineCheckInterval
	case errors.Is(checkErr, listwatch.ErrPending):
		return 0
	default:
		return failedCheckInterval
	}
}

func (r *hookRunner) logOrphans(orphans sets.Set[string], cause error) {
	named := sets.List(orphans)[:min(maxLoggedOrphans, len(orphans))]
	telemetry.Warn(r.Log, "Tenants are orphaned: it is not known whether they have left, so nothing of theirs is removed",
		"export", r.Export, "count", len(orphans), "workspaces", named, "err", cause.Error())
}

// checkForDepartures enqueues each recorded tenant that live lists show to be gone. It returns the paths of
// the orphans, which are the tenants that may or may not be gone, and an error that says why.
func (r *hookRunner) checkForDepartures(ctx context.Context) (orphans sets.Set[string], cause error) {
	if err := r.records.WaitUntilReadable(ctx); err != nil {
		return nil, err
	}
	r.setEngagedDuringCheck(sets.New[logicalcluster.Name]())
	defer r.setEngagedDuringCheck(nil)
	missing, urls := r.recordsWithoutTenant()
	if len(missing) == 0 {
		return nil, nil
	}
	bound, listErr := r.Exports.ListBound(ctx, r.Export, urls)
	if errors.Is(listErr, apiexport.ErrWithdrawn) {
		return nil, listErr
	}

	orphans = sets.New[string]()
	for configMap, record := range missing {
		if bound.Clusters.Has(record.Cluster) {
			continue
		}
		if err := checkAbsenceIsProof(record, bound, listErr); err != nil {
			orphans.Insert(record.Path.String())
			cause = err
			continue
		}
		r.setDeparted(record.Cluster, configMap)
		r.queue.Add(record.Cluster)
	}
	return orphans, cause
}

// recordsWithoutTenant returns the hook's records whose tenants are not engaged, and the URLs in them.
func (r *hookRunner) recordsWithoutTenant() (records map[client.Object]TenantRecord, urls sets.Set[string]) {
	records = map[client.Object]TenantRecord{}
	urls = sets.New[string]()
	for _, configMap := range r.records.List(r.records.SingleCluster) {
		record, ok := r.ownRecord(configMap)
		if ok && r.engagedTenant(record.Cluster) == nil {
			records[configMap] = record
			urls.Insert(record.URL)
		}
	}
	return records, urls
}

// checkAbsenceIsProof returns an error unless a tenant's absence from the bindings proves that it has left.
func checkAbsenceIsProof(record TenantRecord, bound apiexport.BoundClusters, listErr error) error {
	if listErr != nil {
		return listErr
	}
	if err := bound.ListErrs[record.URL]; err != nil {
		return err
	}
	if record.ExportCluster != bound.ExportCluster {
		return errOtherProvider
	}
	return nil
}

// leave calls Left and deletes the record, if a check has found the tenant gone. Each finding is used only
// once. A retry needs a new one, because the tenant may have bound again meanwhile.
func (r *hookRunner) leave(ctx context.Context, cluster logicalcluster.Name) error {
	found, ok := r.takeDeparted(cluster)
	isCurrent := ok && time.Since(found.at) < departureLifetime && r.records.Get(r.records.KeyOf(found.record)) == found.record
	if !isCurrent {
		r.tenantMayHaveLeft.Notify()
		return errNotProvedGone
	}
	record, _ := recordOf(found.record) // The check has read it.
	record.UnboundAt = r.unboundAt(record)
	if err := r.Left(ctx, record); err != nil {
		return err
	}
	evidence := deletion.Evidence{Reason: "TenantLeft", Message: "live lists at all endpoints lack the tenant's binding"}
	return deletion.Delete(ctx, tenantclient.NewLive(r.Provider), found.record, evidence)
}

// A departure is the finding of a check that a tenant is gone.
type departure struct {
	record client.Object
	at     time.Time
}

func (r *hookRunner) setEngagedDuringCheck(clusters sets.Set[logicalcluster.Name]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.engagedDuringCheck = clusters
}

// noteReturn voids all that is known about the departure of a tenant that has been engaged.
func (r *hookRunner) noteReturn(cluster logicalcluster.Name) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.departed, cluster)
	delete(r.unbound, cluster)
	if r.engagedDuringCheck != nil {
		r.engagedDuringCheck.Insert(cluster)
	}
}

// setDeparted stores a finding, unless the tenant has bound again since the check's lists began.
func (r *hookRunner) setDeparted(cluster logicalcluster.Name, record client.Object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.engagedDuringCheck.Has(cluster) {
		r.departed[cluster] = departure{record: record, at: time.Now()}
	}
}

// takeDeparted removes and returns the finding that a tenant is gone.
func (r *hookRunner) takeDeparted(cluster logicalcluster.Name) (departure, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found, ok := r.departed[cluster]
	delete(r.departed, cluster)
	return found, ok
}

// Package orphans looks after what tenants leave behind in a backend.
//
// If Bindery sees a tenant unbinding, the tenant's namespaces are deleted. If the tenant is merely missing, as after
// a restore of kcp, they are held until the tenant comes back or the retention is over. Package controller does the
// same for the children of single objects. This package reports both kinds, in a metric and in the provider workspace.
//
// It is the last package below the manager, which runs one Keeper for each backend on the leader.
package orphans

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/runnable"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// A scan lists all of Bindery's namespaces in the backend, so one scan covers all changes since the previous one.
const (
	minScanInterval     = time.Second
	failedScanInterval  = 10 * time.Second
	routineScanInterval = 5 * time.Minute
	scanTimeout         = 5 * time.Minute
)

var heldGauge = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "bindery_orphans_held",
	Help: "Objects and tenants' namespaces that are gone without being seen deleted, and whose data a backend still holds.",
}, []string{"backend"})

// Exports is the part of *apiexport.Supervisors that a Keeper uses.
type Exports interface {
	runnable.BindingLister
	Current(export string) *apisv1alpha1.APIExport
}

// Options say which backend a Keeper looks after, and for which manager.
type Options struct {
	// Name is the backend's name, and Backend is a standalone tenant for it.
	Name    string
	Backend *tenant.Tenant
	// Installation may be empty, as in runtime.Config.
	Installation string
	Retention    children.Retention

	Table   *tenant.Table
	Exports Exports
	// Provider is the provider workspace, which holds the records of tenants and the reports in Namespace.
	Provider  *tenant.Tenant
	Namespace string
}

// A Keeper holds, releases, deletes and reports the orphans in one backend.
type Keeper struct {
	Options
	// Changed is notified to ask for a new scan.
	Changed async.Signal

	mu sync.Mutex
	// exports has, for each export with children in the backend, when a controller of it was last registered.
	exports map[string]time.Time
	// heldTenants are those whose namespaces the latest scan has found held.
	heldTenants sets.Set[children.BackendTenant]
}

// NewKeeper returns a Keeper that does nothing until Run.
func NewKeeper(opts Options) *Keeper {
	heldGauge.WithLabelValues(opts.Name)
	return &Keeper{Options: opts, Changed: async.NewSignal(), exports: map[string]time.Time{}}
}

// PlacementHook is the name of the tenant hook that calls Left for all backends, for an export whose objects are placed.
// It is stored in records, so it must never change.
const PlacementHook = "bindery.dev/placement"

// HookName returns the name of the tenant hook that calls Left. It is stored in records, so it must never change.
func (k *Keeper) HookName() string { return "bindery.dev/backend/" + k.Name }

// TaskName returns the name of the task that calls Run.
func (k *Keeper) TaskName() string { return "bindery.dev/orphans/" + k.Name }

// AddExport includes an export's tenants from now on. It reports whether that is the Keeper's first export.
func (k *Keeper) AddExport(export string) (isFirst bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	isFirst = len(k.exports) == 0
	k.exports[export] = time.Now()
	k.Changed.Notify()
	return isFirst
}

// ExportNames returns the exports that were passed to AddExport.
func (k *Keeper) ExportNames() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Sorted(maps.Keys(k.exports))
}

// Run scans the backend after each change, until ctx ends. It runs on the holder of the global Lease.
func (k *Keeper) Run(ctx context.Context) error {
	defer heldGauge.WithLabelValues(k.Name).Set(0)
	records, reports, stopWatching, err := k.watch()
	if err != nil {
		return err
	}
	defer stopWatching()

	var failures telemetry.FailureLog
	for {
		began := time.Now()
		s := &scan{Keeper: k, records: records, reports: reports, nextDue: routineScanInterval}
		err := s.run(ctx)
		if ctx.Err() != nil {
			return nil
		}
		k.recordResult(logr.FromContextOrDiscard(ctx), &failures, err)
		if err != nil {
			s.nextDue = min(s.nextDue, failedScanInterval)
		}

		// The longer a scan takes, the longer the pause, so that scanning does not load a large backend.
		async.Sleep(ctx, min(max(minScanInterval, time.Since(began)), failedScanInterval))
		select {
		case <-ctx.Done():
			return nil
		case <-k.Changed:
		case <-time.After(s.nextDue):
		}
	}
}

func (k *Keeper) recordResult(log logr.Logger, failures *telemetry.FailureLog, err error) {
	if isStarting := errors.Is(err, listwatch.ErrPending); isStarting {
		return
	}
	if err != nil {
		runnable.CountFailure(k.TaskName())
	}
	failures.Record(log, "Looking for orphans", err)
}

// watch starts the informers for the records and the reports, and notifies Changed of all that needs a scan.
func (k *Keeper) watch() (records, reports *cache.Informer, stop func(), err error) {
	informers := k.Provider.Endpoint.Informers
	records, err = informers.GetOrStart(runnable.RecordKind(k.Namespace))
	if err != nil {
		return nil, nil, nil, err
	}
	reports, err = informers.GetOrStart(reportKind(k.Namespace))
	if err != nil {
		return nil, nil, nil, err
	}

	var goroutines async.Group
	records.Subscribe(records.SingleCluster, recordHandler{k})
	reports.Subscribe(reports.SingleCluster, reportHandler{k})
	unsubscribe := k.Table.Subscribe("", &goroutines, k.handleTenantEvent)
	return records, reports, func() {
		records.Unsubscribe(records.SingleCluster, recordHandler{k})
		reports.Unsubscribe(reports.SingleCluster, reportHandler{k})
		unsubscribe()
		goroutines.Close()
	}, nil
}

// A recordHandler asks for a scan when a tenant's record is gone. Left has then run, or a restore has lost the record.
type recordHandler struct{ keeper *Keeper }

func (h recordHandler) Handle(event cache.Event) {
	if event.New == nil {
		h.keeper.Changed.Notify()
	}
}

// A reportHandler asks for a scan when a report changes, which is how an operator requests a deletion.
type reportHandler struct{ keeper *Keeper }

func (h reportHandler) Handle(cache.Event) { h.keeper.Changed.Notify() }

func (k *Keeper) handleTenantEvent(event tenant.Event) {
	t := event.Tenant
	k.mu.Lock()
	defer k.mu.Unlock()
	_, hasExport := k.exports[t.Export]
	hasGone := event.Type == tenant.Disengaged && hasExport
	isBack := event.Type == tenant.Engaged && k.heldTenants.Has(children.NewBackendTenant(k.Installation, t.Endpoint.ExportID(), t.Cluster))
	if hasGone || isBack {
		k.Changed.Notify()
	}
}

// isOurs reports whether a tenant in the backend belongs to this installation, and to an export that it serves.
func (k *Keeper) isOurs(t children.BackendTenant) bool {
	export := k.Exports.Current(t.Export)
	return k.hasExport(t.Export) && export != nil && t == children.NewBackendTenant(k.Installation, kcpapi.IDOf(export), t.Cluster)
}

func (k *Keeper) hasExport(export string) bool { return !k.addedAt(export).IsZero() }

func (k *Keeper) addedAt(export string) time.Time {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.exports[export]
}

func (k *Keeper) backendClient() client.Client { return tenantclient.NewLive(k.Backend) }

package runnable

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/runtime/internal/apiexport"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/queue"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// hookWorkers is the number of tenants for which a hook can run at once.
const hookWorkers = 8

var hookFailuresTotal = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "bindery_hook_failures_total",
	Help: "Failed calls of a tenant hook, each of which is retried.",
}, []string{"hook"})

// A Hook is told when tenants of an export join and leave. It has Joined, Left or both.
//
// Joined runs on the replica that holds the tenant's Lease. If the hook has Left, a TenantRecord is stored
// first. The holder of the global Lease compares those records with live lists of the bindings, calls Left
// for each tenant that is gone, and then deletes its record.
type Hook struct {
	Name    string
	Export  string
	Joined  func(context.Context, *tenant.Tenant) error
	Left    func(context.Context, TenantRecord) error
	Timeout time.Duration
	Filter  tenant.Filter
	// TracksUnbinding sets UnboundAt in the records that Left gets.
	TracksUnbinding bool

	Table   *tenant.Table
	Exports BindingLister
	// Provider is the provider workspace, which holds the records in Namespace.
	Provider  *tenant.Tenant
	Namespace string
	Global    *election.Fence
	Log       logr.Logger
}

// A BindingLister finds out which clusters bind an export. *apiexport.Supervisors is one.
type BindingLister interface {
	ListBound(ctx context.Context, export string, formerURLs sets.Set[string]) (apiexport.BoundClusters, error)
}

type hookRunner struct {
	Hook
	// queue has one key for each cluster, so that Joined and Left never run for it at the same time.
	queue *queue.Queue[logicalcluster.Name]
	// records holds the TenantRecords of all hooks. It is nil if the hook has no Left.
	records *cache.Informer
	// tenantMayHaveLeft is notified to ask for a new check of the records against the bindings.
	tenantMayHaveLeft async.Signal

	mu sync.Mutex
	// joined holds the tenants for which Joined is running or has succeeded.
	joined map[logicalcluster.Name]*tenant.Tenant
	// departed holds each tenant that the latest check has found to be gone.
	departed map[logicalcluster.Name]departure
	// engagedDuringCheck holds the tenants that were engaged after the latest check began. It is nil between checks.
	engagedDuringCheck sets.Set[logicalcluster.Name]
	// unbound holds the tenants that this replica has seen unbinding.
	unbound map[logicalcluster.Name]unbinding
}

// RunHook runs a hook until ctx ends.
func RunHook(ctx context.Context, hook Hook) error {
	// The series is created at 0, because Prometheus sees no increase in a series that starts at 1.
	hookFailuresTotal.WithLabelValues(hook.Name)
	r := newHookRunner(hook)
	var goroutines async.Group
	defer goroutines.Close()
	defer r.queue.ShutDown()

	if hook.Left != nil {
		records, err := hook.Provider.Endpoint.Informers.GetOrStart(RecordKind(hook.Namespace))
		if err != nil {
			return err
		}
		r.records = records
		records.Subscribe(records.SingleCluster, r)
		defer records.Unsubscribe(records.SingleCluster, r)
		goroutines.Go(func() { hook.Global.RunEachTerm(ctx, r.watchForDepartures) })
	}
	unsubscribe := hook.Table.Subscribe(hook.Export, &goroutines, r.handleTenantEvent)
	defer unsubscribe()
	for range hookWorkers {
		goroutines.Go(func() { r.runWorker(ctx) })
	}
	<-ctx.Done()
	return nil
}

func newHookRunner(hook Hook) *hookRunner {
	hook.Log = hook.Log.WithValues("hook", hook.Name)
	return &hookRunner{
		Hook: hook,
		queue: queue.New(queue.Options[logicalcluster.Name]{
			Name:     "hook-" + hook.Name,
			Workers:  hookWorkers,
			TenantOf: logicalcluster.Name.String,
			Limiter:  workqueue.NewTypedItemExponentialFailureRateLimiter[logicalcluster.Name](50*time.Millisecond, 10*time.Second),
		}),
		tenantMayHaveLeft: async.NewSignal(),
		joined:            map[logicalcluster.Name]*tenant.Tenant{},
		departed:          map[logicalcluster.Name]departure{},
		unbound:           map[logicalcluster.Name]unbinding{},
	}
}

func (r *hookRunner) handleTenantEvent(event tenant.Event) {
	cluster := event.Tenant.Cluster
	switch event.Type {
	case tenant.Engaged:
		r.noteReturn(cluster)
	case tenant.FenceChanged, tenant.Disengaged:
		r.noteUnbinding(event.Tenant)
		r.clearJoined(cluster)
		r.tenantMayHaveLeft.Notify()
	}
	r.queue.Add(cluster)
}

// Handle implements cache.Handler for the records.
func (r *hookRunner) Handle(event cache.Event) {
	record, ok := r.ownRecord(event.Object())
	if !ok {
		return
	}
	// A tenant can bind again while another replica runs Left and then deletes the record. It is then
	// recorded and joined once more.
	if wasDeleted := event.New == nil; wasDeleted {
		r.forgetUnbinding(record.Cluster)
		r.clearJoined(record.Cluster)
		r.queue.Add(record.Cluster)
		return
	}
	if r.engagedTenant(record.Cluster) == nil {
		r.tenantMayHaveLeft.Notify()
	}
	// A tenant can unbind before its record is listed. The unbinding can be stored only now.
	if _, hasUnbound := r.seenUnbinding(record.Cluster); hasUnbound && record.UnboundAt.IsZero() {
		r.queue.Add(record.Cluster)
	}
}

// ownRecord returns the record in a ConfigMap if it belongs to this hook.
func (r *hookRunner) ownRecord(obj client.Object) (TenantRecord, bool) {
	record, ok := recordOf(obj)
	return record, ok && record.Hook == r.Name && record.Export == r.Export
}

func (r *hookRunner) engagedTenant(cluster logicalcluster.Name) *tenant.Tenant {
	return r.Table.Get(tenant.NameOf(r.Export, cluster))
}

func (r *hookRunner) runWorker(ctx context.Context) {
	for {
		cluster, shutdown := r.queue.Get()
		if shutdown {
			return
		}
		r.process(ctx, cluster)
		r.queue.Done(cluster)
	}
}

// process joins a cluster if it is engaged, and otherwise checks whether Left is due for it.
func (r *hookRunner) process(ctx context.Context, cluster logicalcluster.Name) {
	t := r.engagedTenant(cluster)
	fence := r.Global
	log := r.Log.WithValues("export", r.Export, "cluster", cluster.String())
	if t != nil {
		fence = t.Fence
		log = t.Logger(r.Log)
	} else {
		r.storeUnbinding(logr.NewContext(ctx, log), cluster)
	}

	fence.RunIfOpen(logr.NewContext(ctx, log), func(ctx context.Context) {
		err := r.joinOrLeave(ctx, cluster, t)
		if err == nil {
			r.queue.Forget(cluster)
			return
		}
		wasAborted := ctx.Err() != nil || (t != nil && t.Lifetime.Ended())
		if wasAborted || errors.Is(err, errNotProvedGone) {
			return
		}
		hookFailuresTotal.WithLabelValues(r.Name).Inc()
		log.Error(err, "A tenant hook has failed; retrying")
		r.queue.AddRateLimited(cluster)
	})
}

func (r *hookRunner) joinOrLeave(ctx context.Context, cluster logicalcluster.Name, t *tenant.Tenant) error {
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	return async.CatchPanic(func() error {
		if t != nil {
			return r.join(ctx, t)
		}
		return r.leave(ctx, cluster)
	})
}

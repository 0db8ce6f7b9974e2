package controller

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/lru"
	crcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/queue"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

const (
	initialRetryDelay = 5 * time.Millisecond
	// rememberedNoOpPatches is the size of children.ApplySet.NoOpPatches.
	rememberedNoOpPatches = 4096
	// normalPriority is for changes. Initial lists and resyncs have handler.LowPriority.
	normalPriority = 0
)

// A request names one object of one tenant. It is the key in the work queue.
type request = mcreconcile.Request

// A controller connects the tenant table and the cache to a fair queue. It leaves the workers, their metrics
// and the recovery from panics to controller-runtime.
type controller struct {
	Spec
	log           logr.Logger
	queue         *queue.Queue[request]
	ready         *status.ReadyUpdater
	writes        writeCache
	tombstones    tombstones
	seenDeletions seenDeletions
	fights        fights
	blocked       blockedOwners
	placed        placedBackends
	limit         limitState
	noOpPatches   *lru.Cache
	successes     prometheus.Counter
	// enqueueEverything is notified to enqueue every object of every tenant.
	enqueueEverything async.Signal
	// goroutines holds all of the controller's goroutines other than the workers.
	goroutines async.Group

	mu            sync.RWMutex
	subscriptions map[multicluster.ClusterName]*tenantSubscription
	// informers counts the subscriptions to each endpoint's informer.
	informers map[*cache.Informer]int
	// inFlight holds the cancel function of each running reconcile, to stop it if its tenant is disengaged.
	// Deriving the reconcile's context from the tenant's would leave a map and a channel in every tenant.
	inFlight map[request]context.CancelFunc
}

// Run reconciles until ctx ends, and returns when the last reconcile has finished.
func Run(ctx context.Context, spec Spec, log logr.Logger) error {
	spec.Backends = slices.Clone(spec.Backends) // Start modifies them, and the caller still reads its own.
	for i := range spec.Backends {
		if err := spec.Backends[i].Start(); err != nil {
			return err
		}
	}
	c := newController(spec, log)
	workers, err := c.newWorkers()
	if err != nil {
		return err
	}
	if err := c.startLimit(); err != nil {
		return err
	}

	if spec.Enqueuer != nil {
		spec.Enqueuer.running.Store(c)
		defer spec.Enqueuer.running.Store(nil)
	}

	stopFuncs := []func(){c.followPlacements(), c.watchTenants(ctx), c.addGauges()}
	for _, backend := range c.Backends {
		stopFuncs = append(stopFuncs, c.watchBackend(backend))
	}
	for _, w := range c.Watches {
		stopFuncs = append(stopFuncs, c.startWatch(ctx, w))
	}
	c.goroutines.Go(func() { c.resyncLoop(ctx) })
	c.goroutines.Go(func() { c.recordStartOfLimit(ctx) })

	err = workers.Start(ctx)

	c.goroutines.Close()
	for _, stop := range stopFuncs {
		stop()
	}
	for _, s := range c.allSubscriptions() {
		s.unsubscribe()
	}
	return err
}

func newController(spec Spec, log logr.Logger) *controller {
	return &controller{
		Spec: spec,
		log:  log.WithValues("controller", spec.Name),
		queue: queue.New(queue.Options[request]{
			Name:             spec.Name,
			Workers:          spec.Workers,
			WorkersPerTenant: spec.WorkersPerTenant,
			TenantOf:         func(req request) string { return req.ClusterName.String() },
			Limiter:          newLimiter(spec),
		}),
		ready:             &status.ReadyUpdater{Accessor: spec.Status, Type: spec.ConditionType},
		fights:            fights{recent: lru.New(rememberedWrites)},
		noOpPatches:       lru.New(rememberedNoOpPatches),
		successes:         initReconcileCounters(spec),
		enqueueEverything: async.NewSignal(),
		subscriptions:     map[multicluster.ClusterName]*tenantSubscription{},
		informers:         map[*cache.Informer]int{},
		inFlight:          map[request]context.CancelFunc{},
	}
}

func newLimiter(spec Spec) workqueue.TypedRateLimiter[request] {
	first := cmp.Or(spec.Backoff, initialRetryDelay)
	longest := cmp.Or(spec.MaxBackoff, max(first, queue.MaxRetryDelay))
	return workqueue.NewTypedItemExponentialFailureRateLimiter[request](first, longest)
}

// newWorkers returns a controller-runtime controller without watches, which works off c's queue.
func (c *controller) newWorkers() (crcontroller.TypedController[request], error) {
	return crcontroller.NewTypedUnmanaged(c.Name, crcontroller.TypedOptions[request]{
		Reconciler:              c,
		MaxConcurrentReconciles: c.Workers,
		ReconciliationTimeout:   c.Timeout,
		SkipNameValidation:      new(true), // Names are unique per manager, not per process.
		LogConstructor:          c.loggerFor,
		NewQueue: func(string, workqueue.TypedRateLimiter[request]) workqueue.TypedRateLimitingInterface[request] {
			return c.queue
		},
	})
}

func (c *controller) loggerFor(req *request) logr.Logger {
	if req == nil {
		return c.log.WithValues("export", c.Export)
	}
	var t *tenant.Tenant
	if s := c.subscription(req.ClusterName); s != nil {
		t = s.tenant
	}
	return tenant.RequestLogger(c.log, t, *req)
}

// resyncLoop enqueues all objects every ResyncPeriod, and whenever enqueueEverything is notified.
// It also expires what the controller remembers of deletions.
func (c *controller) resyncLoop(ctx context.Context) {
	ticker := time.NewTicker(c.ResyncPeriod)
	defer ticker.Stop()
	expiry := time.NewTicker(time.Minute)
	defer expiry.Stop()
	for {
		opts := enqueueOptions{priority: handler.LowPriority}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			opts.isResync = true
		case <-c.enqueueEverything:
		case <-expiry.C:
			c.tombstones.expire()
			c.seenDeletions.expire()
			continue
		}
		for _, s := range c.allSubscriptions() {
			s.enqueueAll(opts)
		}
	}
}

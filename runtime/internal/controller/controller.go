// Package controller runs one reconciler over all tenants of an export.
package controller

import (
	"context"
	"fmt"
	"maps"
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
	"github.com/bindery-kcp/bindery/runtime/internal/queue"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

type request = mcreconcile.Request

// A controller connects the tenant table and the routers to a fair queue, and
// leaves the workers, their metrics and the recovery from panics to controller-runtime.
type controller struct {
	Spec
	log        logr.Logger
	queue      *queue.Queue[request]
	keeper     *status.ReadyUpdater
	written    writeCache
	tombstones tombstones
	// idle is shared by the families of all reconciles.
	idle *lru.Cache
	// everything is raised to wake every object of every tenant.
	everything async.Signal
	helpers    async.Group
	successes  prometheus.Counter

	mu            sync.RWMutex
	subscriptions map[multicluster.ClusterName]*tenantSubscription
	// running ends the reconciles of a tenant that is released. Hanging them on
	// the tenant's context would leave a map and a channel behind in every tenant.
	running map[request]context.CancelFunc
}

// Run reconciles until ctx ends, and returns when the last reconcile has.
func Run(ctx context.Context, spec Spec, log logr.Logger) error {
	spec.Backends = slices.Clone(spec.Backends) // The caller still reads its own.
	for i := range spec.Backends {
		if err := spec.Backends[i].Start(); err != nil {
			return err
		}
	}
	c := &controller{
		Spec: spec, log: log.WithValues("controller", spec.Name), idle: lru.New(4096), everything: async.NewSignal(),
		successes: startCounting(spec),
		keeper:    &status.ReadyUpdater{Accessor: spec.Status}, subscriptions: map[multicluster.ClusterName]*tenantSubscription{}, running: map[request]context.CancelFunc{},
		queue: queue.New(queue.Options[request]{
			Name: spec.Name, Workers: spec.Workers, WorkersPerTenant: spec.WorkersPerTenant,
			TenantOf: func(r request) string { return r.ClusterName.String() },
			Limiter:  workqueue.NewTypedItemExponentialFailureRateLimiter[request](5*time.Millisecond, queue.MaxRetryDelay),
		}),
	}
	workers, err := crcontroller.NewTypedUnmanaged(spec.Name, crcontroller.TypedOptions[request]{
		Reconciler:              c,
		MaxConcurrentReconciles: spec.Workers,
		ReconciliationTimeout:   spec.Timeout,
		SkipNameValidation:      new(true), // Names are unique per manager, not per process.
		LogConstructor:          c.logFor,
		NewQueue: func(string, workqueue.TypedRateLimiter[request]) workqueue.TypedRateLimitingInterface[request] {
			return c.queue
		},
	})
	if err != nil {
		return err
	}

	stops := []func(){c.Table.Subscribe(spec.Export, &c.helpers, func(change tenant.Event) {
		if ctx.Err() == nil {
			c.observe(change)
		}
	}), c.watchBackends(),
		busiest.AddSource(c.top(func(m *tenantSubscription) *windowCounter { return &m.reconciles })), failing.AddSource(c.top(func(m *tenantSubscription) *windowCounter { return &m.failures })),
	}
	for _, w := range c.Watches {
		stops = append(stops, c.watch(ctx, w))
	}
	c.helpers.Go(func() { c.resync(ctx) })
	err = workers.Start(ctx)
	c.helpers.Close()
	for _, stop := range stops {
		stop()
	}
	for _, m := range c.subscriptions {
		m.leave()
	}
	return err
}

func (c *controller) observe(change tenant.Event) {
	t := change.Tenant
	defer func() {
		if cause := recover(); cause != nil {
			t.Logger(c.log).Error(fmt.Errorf("panic: %v", cause), "The Workspaces filter panicked; the tenant is held back")
		}
	}()
	m := c.member(t.Name)
	switch {
	case change.Type == tenant.Engaged && t.MatchesFilter(c.Filter):
		if err := c.admit(t, change.Initial); err != nil {
			t.Logger(c.log).Error(err, "Cannot serve the tenant")
		}
	case m == nil:
	case change.Type == tenant.GrantsChanged:
		// What failed for want of a claim need not sit out its backoff.
		m.enqueueAll(0)
		m.wakeGraves()
	case change.Type == tenant.FenceChanged && t.Fence.IsOpen():
		m.enqueueAll(handler.LowPriority)
		m.wakeBackendOwners()
		m.wakeGraves()
	case change.Type == tenant.Disengaged:
		m.leave()
		c.mu.Lock()
		delete(c.subscriptions, t.Name)
		for r, cancel := range c.running {
			if r.ClusterName == t.Name {
				cancel()
			}
		}
		c.mu.Unlock()
		c.queue.DropTenant(t.Name.String())
		c.written.dropTenant(t.Name)
		c.tombstones.dropTenant(t.Name)
	}
}

func (c *controller) member(name multicluster.ClusterName) *tenantSubscription {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.subscriptions[name]
}

func (c *controller) allMembers() []*tenantSubscription {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.subscriptions))
}

func (c *controller) enter(r request, cancel context.CancelFunc) *tenantSubscription {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running[r] = cancel
	return c.subscriptions[r.ClusterName]
}

func (c *controller) exit(r request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.running, r)
}

func (c *controller) resync(ctx context.Context) {
	tick := time.NewTicker(c.ResyncPeriod)
	defer tick.Stop()
	for {
		periodic := false
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			periodic = true
		case <-c.everything:
		}
		for _, m := range c.allMembers() {
			m.wakeIn("", handler.LowPriority, periodic)
		}
	}
}

func (c *controller) logFor(r *request) logr.Logger {
	if r == nil {
		return c.log.WithValues("export", c.Export)
	}
	var t *tenant.Tenant
	if m := c.member(r.ClusterName); m != nil {
		t = m.tenant
	}
	return tenant.RequestLogger(c.log, t, *r)
}

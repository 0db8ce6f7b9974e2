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
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/informer"
	"github.com/bindery-kcp/bindery/runtime/internal/queue"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/task"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// Func is a reconciler or a finalizer.
type Func func(context.Context, *tenant.Tenant, client.Object) (reconcile.Result, error)

// Spec is a controller with its defaults filled in.
type Spec struct {
	Name, Export string
	Kind         informer.Kind
	Owns         []informer.Kind
	Shape        status.Shape
	KeepReady    bool
	Finalizer    string
	Filter       func(path string) bool

	Workers, WorkersPerTenant int
	Timeout, ResyncPeriod     time.Duration

	Reconcile, Finalize Func
}

type request = mcreconcile.Request

// A controller connects the tenant table and the routers to a fair queue, and
// leaves the workers, their metrics and the recovery from panics to controller-runtime.
type controller struct {
	Spec
	log     logr.Logger
	queue   *queue.Queue[request]
	keeper  *status.Keeper
	written written

	mu      sync.RWMutex
	members map[multicluster.ClusterName]*member
	// running ends the reconciles of a tenant that is released. Hanging them on
	// the tenant's context would leave a map and a channel behind in every tenant.
	running map[request]context.CancelFunc
}

// Run reconciles until ctx ends, and returns when the last reconcile has.
func Run(ctx context.Context, spec Spec, table *tenant.Table, log logr.Logger) error {
	c := &controller{
		Spec: spec, log: log.WithValues("controller", spec.Name),
		keeper: &status.Keeper{Shape: spec.Shape}, members: map[multicluster.ClusterName]*member{}, running: map[request]context.CancelFunc{},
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

	var helpers task.Group
	stop := table.Observe(spec.Export, &helpers, func(change tenant.Change) {
		if ctx.Err() == nil {
			c.observe(change)
		}
	})
	helpers.Go(func() { c.resync(ctx) })
	err = workers.Start(ctx)
	stop()
	helpers.Close()
	for _, m := range c.members {
		m.leave()
	}
	return err
}

func (c *controller) observe(change tenant.Change) {
	t := change.Tenant
	defer func() {
		if cause := recover(); cause != nil {
			t.Log(c.log).Error(fmt.Errorf("panic: %v", cause), "The Workspaces filter panicked; the tenant is held back")
		}
	}()
	m := c.member(t.Name)
	switch {
	case change.What == tenant.Engaged && t.Passes(c.Filter):
		if err := c.admit(t, change.Initial); err != nil {
			t.Log(c.log).Error(err, "Cannot serve the tenant")
		}
	case m == nil:
	case change.What == tenant.TermsChanged:
		// What failed for want of a claim need not sit out its backoff.
		m.wakeAll(0)
	case change.What == tenant.Released:
		m.leave()
		c.mu.Lock()
		delete(c.members, t.Name)
		for r, cancel := range c.running {
			if r.ClusterName == t.Name {
				cancel()
			}
		}
		c.mu.Unlock()
		c.queue.DropTenant(t.Name.String())
		c.written.dropTenant(t.Name)
	}
}

func (c *controller) member(name multicluster.ClusterName) *member {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.members[name]
}

func (c *controller) enter(r request, cancel context.CancelFunc) *member {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running[r] = cancel
	return c.members[r.ClusterName]
}

func (c *controller) exit(r request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.running, r)
}

func (c *controller) resync(ctx context.Context) {
	for task.Sleep(ctx, c.ResyncPeriod) {
		c.mu.RLock()
		members := slices.Collect(maps.Values(c.members))
		c.mu.RUnlock()
		for _, m := range members {
			m.wakeAll(handler.LowPriority)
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
	return tenant.LogRequest(c.log, t, *r)
}

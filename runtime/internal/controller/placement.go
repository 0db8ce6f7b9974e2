package controller

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/backends"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
)

// placedBackends are the backends that a controller with a Placement watches: those in which something is placed.
type placedBackends struct {
	backends.User
	// inUse is read without the lock, and replaced with it.
	inUse atomic.Pointer[[]children.Backend]

	mu sync.Mutex
	// stopFuncs ends the watch of each backend. It is nil once the controller has stopped.
	stopFuncs map[string]func()
}

// allBackends returns those in which the controller may have children.
func (c *controller) allBackends() []children.Backend {
	if inUse := c.placed.inUse.Load(); inUse != nil {
		return *inUse
	}
	return c.Backends
}

// followPlacements keeps the placedBackends up to date.
func (c *controller) followPlacements() (stop func()) {
	if c.Placement == nil {
		return func() {}
	}
	c.placed.stopFuncs = map[string]func(){}
	c.placed.User = backends.User{Export: c.Export, Use: c.useBackend}
	stopObserving := c.Placement.Placer.Backends.Observe(func() {
		c.dropRemovedBackends()
		c.enqueueEverything.Notify() // Objects may be waiting for a backend.
	})
	removeUser := c.Placement.Placer.AddUser(&c.placed.User)

	return func() {
		removeUser()
		stopObserving()
		c.placed.mu.Lock()
		defer c.placed.mu.Unlock()
		for _, stop := range c.placed.stopFuncs {
			stop()
		}
		c.placed.stopFuncs = nil
	}
}

func (c *controller) backendInUse(name string) (children.Backend, bool) {
	all := c.allBackends()
	if index := slices.IndexFunc(all, func(b children.Backend) bool { return b.Name == name }); index >= 0 {
		return all[index], true
	}
	return children.Backend{}, false
}

// useBackend is the Use of the controller's backends.User.
func (c *controller) useBackend(name string) (children.Backend, bool) {
	if backend, ok := c.backendInUse(name); ok {
		return backend, true
	}
	c.placed.mu.Lock()
	defer c.placed.mu.Unlock()
	if backend, ok := c.backendInUse(name); ok {
		return backend, true
	}
	found, exists := c.Placement.Placer.Backends.Get(name)
	backend := found.For(c.Placement.Kinds)
	// Start fails only for a kind that is not in the scheme, which Register has checked.
	if !exists || c.placed.stopFuncs == nil || backend.Start() != nil {
		return children.Backend{}, false
	}

	c.placed.inUse.Store(new(append(slices.Clone(c.allBackends()), backend)))
	c.placed.stopFuncs[name] = c.watchBackend(backend)
	backends.Engage(c.Placement.Table, backend.Cluster)
	return backend, true
}

func (c *controller) dropRemovedBackends() {
	c.placed.mu.Lock()
	defer c.placed.mu.Unlock()
	var remaining []children.Backend
	for _, backend := range c.allBackends() {
		if _, exists := c.Placement.Placer.Backends.Get(backend.Name); exists {
			remaining = append(remaining, backend)
		} else if stop := c.placed.stopFuncs[backend.Name]; stop != nil {
			stop()
			delete(c.placed.stopFuncs, backend.Name)
			c.Placement.Table.Remove(backend.Cluster.Endpoint, backend.Cluster.Cluster)
		}
	}
	c.placed.inUse.Store(&remaining)
}

func (r *reconciliation) placementRequest() backends.Request {
	return backends.Request{
		User:            &r.controller.placed.User,
		Owner:           r.backendOwner(),
		Workspace:       r.tenant.Path.String(),
		MayHaveChildren: r.namespaceMayHaveChildren,
	}
}

// namespaceMayHaveChildren goes by finalizers, because an object gets its own after its placement and before its
// first child. A tenant who removes them risks only its own data.
func (r *reconciliation) namespaceMayHaveChildren() bool {
	inNamespace := r.informer.Select(cache.Query{Cluster: r.tenant.Cluster, Namespace: r.req.Namespace})
	return slices.ContainsFunc(inNamespace, func(item cache.Item) bool {
		return controllerutil.ContainsFinalizer(item.Object, r.controller.Finalizer)
	})
}

// place narrows r.backends to the object's own, which it chooses if need be.
func (r *reconciliation) place(ctx context.Context) error {
	placement := r.controller.Placement
	if placement == nil {
		return nil
	}
	r.backends = nil
	req := r.placementRequest()
	name := placement.Placer.Installed(req)
	if name == "" {
		selector, err := placement.Select(ctx, r.newCall(deepCopy(r.stored)))
		if err != nil {
			return err
		}
		if name, err = placement.Placer.Place(ctx, req, selector); err != nil {
			return err
		}
	}
	return r.narrowBackendsTo(name)
}

// findPlacement is place for an object that is being deleted, and so needs no new backend.
func (r *reconciliation) findPlacement(ctx context.Context) error {
	placement := r.controller.Placement
	if placement == nil {
		return nil
	}
	r.backends = nil
	req := r.placementRequest()
	if name := placement.Placer.Installed(req); name != "" {
		return r.narrowBackendsTo(name)
	}
	names, err := placement.Placer.Find(ctx, req)
	if err != nil {
		return err
	}
	return r.narrowBackendsTo(names...)
}

func (r *reconciliation) narrowBackendsTo(names ...string) error {
	for _, name := range names {
		backend, exists := r.controller.useBackend(name)
		if !exists {
			return backends.Missing(name)
		}
		r.backends = append(r.backends, backend)
		r.placedIn = name
	}
	return nil
}

// releasePlacement lets the namespace of an object that is gone be placed anew, if that was its last.
func (r *reconciliation) releasePlacement(ctx context.Context) (reconcile.Result, error) {
	isInNamespace := func(key client.ObjectKey) bool { return key.Namespace == r.req.Namespace }
	if r.controller.Placement == nil || slices.ContainsFunc(r.informer.Keys(r.tenant.Cluster), isInNamespace) {
		return reconcile.Result{}, nil
	}
	mustRetry, err := r.controller.Placement.Placer.ReleaseIfEmpty(ctx, r.backendOwner())
	if mustRetry {
		return retryQuietly, nil
	}
	return reconcile.Result{}, err
}

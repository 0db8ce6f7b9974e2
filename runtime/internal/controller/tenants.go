package controller

import (
	"context"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/internal/steering"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// watchTenants keeps one tenantSubscription for each tenant that the controller serves.
func (c *controller) watchTenants(ctx context.Context) (stop func()) {
	return c.Table.Subscribe(c.Export, &c.goroutines, func(event tenant.Event) {
		if ctx.Err() == nil {
			c.handleTenantEvent(event)
		}
	})
}

func (c *controller) handleTenantEvent(event tenant.Event) {
	t := event.Tenant
	if event.Type == tenant.Engaged {
		c.addTenant(t, event.Initial)
		return
	}
	s := c.subscription(t.Name)
	if s == nil {
		// The filter has excluded the tenant, or is waiting for the check of its path.
		if event.Type == tenant.PathChecked {
			c.addTenant(t, true)
		}
		return
	}
	s.limit.forget() // Another replica may have served the tenant meanwhile.
	switch event.Type {
	case tenant.GrantsChanged:
		// Reconciles that failed for lack of a claim need not wait for their backoff.
		s.enqueueAll(enqueueOptions{priority: normalPriority})
		s.enqueueBackendOwners()
		s.enqueueTombstones()
	case tenant.FenceChanged:
		// Events were dropped while the fence was closed, so a replica that takes over starts from the cache.
		if t.Fence.IsOpen() {
			s.enqueueAll(enqueueOptions{priority: handler.LowPriority})
			s.enqueueBackendOwners()
			s.enqueueTombstones()
		}
	case tenant.PauseChanged:
		s.enqueueRegardless(steering.Retry{}, handler.LowPriority)
		s.enqueueBackendOwners()
		s.enqueueTombstones()
	case tenant.RetryRequested:
		s.enqueueRegardless(*event.Retry, normalPriority)
	case tenant.Disengaged:
		c.removeTenant(s)
	}
}

func (c *controller) addTenant(t *tenant.Tenant, initial bool) {
	if !t.IsCachedHere() {
		return
	}
	matches, err := c.matchesFilter(t)
	if err != nil {
		t.Logger(c.log).Error(err, "The Workspaces filter panicked; the tenant is held back")
		return
	}
	if !matches {
		return
	}
	if c.Filter.Paths != nil && !t.IsPathChecked() {
		t.RequestPathCheck()
		return
	}
	if err := c.subscribe(t, initial); err != nil {
		t.Logger(c.log).Error(err, "Cannot serve the tenant")
	}
}

// matchesFilter calls the user's filter, and returns an error if that panics.
func (c *controller) matchesFilter(t *tenant.Tenant) (matches bool, err error) {
	err = async.CatchPanic(func() error {
		matches = t.MatchesFilter(c.Filter)
		return nil
	})
	return matches, err
}

// removeTenant stops all work for a disengaged tenant, and frees what the controller holds for it.
func (c *controller) removeTenant(s *tenantSubscription) {
	name := s.tenant.Name
	s.unsubscribe()

	c.mu.Lock()
	delete(c.subscriptions, name)
	c.informers[s.informer]--
	if c.informers[s.informer] == 0 {
		delete(c.informers, s.informer)
	}
	for req, cancel := range c.inFlight {
		if req.ClusterName == name {
			cancel()
		}
	}
	c.mu.Unlock()

	c.queue.DropTenant(name.String())
	c.writes.dropTenant(name)
	c.tombstones.dropTenant(name)
	c.seenDeletions.dropTenant(name)
	c.fights.dropTenant(name)
	c.blocked.dropTenant(name)
}

// subscription returns nil for a tenant that the controller does not serve.
func (c *controller) subscription(name multicluster.ClusterName) *tenantSubscription {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.subscriptions[name]
}

func (c *controller) allSubscriptions() []*tenantSubscription {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Values(c.subscriptions))
}

// addInFlight registers a running reconcile, and returns its tenant's subscription or nil. Doing both under
// one lock means that removeTenant either cancels the reconcile or has already removed the subscription.
func (c *controller) addInFlight(req request, cancel context.CancelFunc) *tenantSubscription {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inFlight[req] = cancel
	return c.subscriptions[req.ClusterName]
}

func (c *controller) removeInFlight(req request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.inFlight, req)
}

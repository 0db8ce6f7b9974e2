package controller

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// A watcher runs one Watch of a controller.
type watcher struct {
	Watch
	controller *controller
	// subscriptions is used only by the tenant table's dispatcher, and after that has ended.
	subscriptions map[*tenant.Tenant]*watchSubscription
}

// A change is something that a Watch has seen.
type change struct {
	// scope is what is enqueued if the Watch has no Map or its Map fails.
	scope Target
	// tenant and object are nil for a change outside kcp.
	tenant   *tenant.Tenant
	object   client.Object
	priority int
}

// startWatch starts a Watch. stop must be called after the controller's goroutines have ended.
func (c *controller) startWatch(ctx context.Context, spec Watch) (stop func()) {
	if spec.References != nil {
		spec.Map = c.mapToReferrers(spec.References)
	}
	w := &watcher{Watch: spec, controller: c, subscriptions: map[*tenant.Tenant]*watchSubscription{}}
	if spec.Run != nil {
		c.goroutines.Go(func() { w.runExternal(ctx) })
		return func() {}
	}

	unsubscribe := spec.Table.Subscribe(spec.Export, &c.goroutines, func(event tenant.Event) {
		switch event.Type {
		case tenant.Engaged:
			w.addTenant(ctx, event.Tenant)
		case tenant.Disengaged:
			w.removeTenant(event.Tenant)
		}
	})
	return func() {
		unsubscribe()
		for t := range w.subscriptions {
			w.removeTenant(t)
		}
	}
}

func (w *watcher) runExternal(ctx context.Context) {
	w.Run(ctx, func(scope Target) {
		w.enqueueTargets(ctx, change{scope: scope, priority: normalPriority})
	})
}

func (w *watcher) addTenant(ctx context.Context, t *tenant.Tenant) {
	if !t.IsCachedHere() {
		return
	}
	informer, err := t.Endpoint.Informers.GetOrStart(w.Kind)
	if err != nil {
		t.Logger(w.controller.log).Error(err, "Cannot watch the tenant")
		return
	}
	s := &watchSubscription{watcher: w, tenant: t, informer: informer}
	s.events.Group = &w.controller.goroutines
	s.events.Handle = func(event cache.Event) {
		if w.cannotMap(event) {
			s.scopeIsQueued.Store(false)
			w.enqueueScope(t)
			return
		}
		w.handleEvent(ctx, t, event)
		if eventsWereDropped := s.finish(event); eventsWereDropped {
			telemetry.Warn(t.Logger(w.controller.log),
				"A watch's Map cannot keep up; reconciling all objects that the changes may affect", "kind", w.Kind.String())
			w.enqueueScope(t)
		}
	}
	w.subscriptions[t] = s
	informer.Subscribe(t.Cluster, s)
}

func (w *watcher) removeTenant(t *tenant.Tenant) {
	if s := w.subscriptions[t]; s != nil {
		s.informer.Unsubscribe(t.Cluster, s)
		delete(w.subscriptions, t)
	}
}

// cannotMap reports whether an event has no whole object to give to the Map.
func (w *watcher) cannotMap(event cache.Event) bool {
	return w.Map != nil && len(wholeStates(event)) == 0
}

// wholeStates returns those of an event's old and new state that exist and are not partial.
func wholeStates(event cache.Event) []client.Object {
	var states []client.Object
	if event.Old != nil && !event.OldIsPartial {
		states = append(states, event.Old)
	}
	if event.New != nil && !event.NewIsPartial {
		states = append(states, event.New)
	}
	return states
}

// enqueueScope enqueues all that a change in a workspace may affect.
func (w *watcher) enqueueScope(t *tenant.Tenant) {
	var scope Target
	if t.Endpoint.IsVirtualWorkspace() {
		scope.Cluster = t.Cluster
	}
	w.controller.enqueueTarget(scope, handler.LowPriority)
}

func (w *watcher) handleEvent(ctx context.Context, t *tenant.Tenant, event cache.Event) {
	c := w.controller
	seen := change{tenant: t, priority: normalPriority}
	if t.Endpoint.IsVirtualWorkspace() {
		// A filter that panics is logged when the tenant is engaged.
		if matches, _ := c.matchesFilter(t); !matches {
			return
		}
		seen.scope.Cluster = t.Cluster
	}
	hasPartialState := event.OldIsPartial || event.NewIsPartial
	passes := hasPartialState || c.passesPredicates(w.Predicates, event)
	if ctx.Err() != nil || !passes {
		return
	}
	if event.Initial {
		seen.priority = handler.LowPriority
	}
	// Both states are mapped, because an object that the old state referred to is affected too.
	for _, obj := range wholeStates(event) {
		seen.object = obj
		w.enqueueTargets(ctx, seen)
	}
	if hasPartialState {
		c.enqueueTarget(seen.scope, seen.priority)
	}
}

func (w *watcher) enqueueTargets(ctx context.Context, seen change) {
	for _, target := range w.targetsOf(ctx, seen) {
		target.Cluster = cmp.Or(target.Cluster, seen.scope.Cluster)
		w.controller.enqueueTarget(target, seen.priority)
	}
}

// targetsOf returns what the user's Map makes of a change, or the change's whole scope if that is not known.
func (w *watcher) targetsOf(ctx context.Context, seen change) []Target {
	if w.Map == nil {
		return []Target{seen.scope}
	}
	log := w.controller.log
	var obj client.Object
	if seen.tenant != nil {
		log = seen.tenant.Logger(log)
		obj = deepCopy(seen.object)
	}
	ctx, cancel := context.WithTimeout(logr.NewContext(ctx, log), w.controller.Timeout)
	defer cancel()

	var targets []Target
	err := async.CatchPanic(func() (err error) {
		targets, err = w.Map(ctx, seen.tenant, obj)
		return err
	})
	if err == nil {
		return targets
	}
	if disengaged := seen.tenant != nil && seen.tenant.Lifetime.Ended(); !disengaged {
		log.Error(err, "A watch's Map has failed; reconciling all objects that the change may affect")
	}
	return []Target{seen.scope}
}

func (c *controller) enqueueTarget(target Target, priority int) {
	if target == (Target{}) {
		// The signal merges a burst of such changes into one pass over all tenants.
		c.enqueueEverything.Notify()
		return
	}
	// A controller of the provider workspace has a single subscription, whatever the target's cluster.
	if target.Cluster == "" || c.Export == "" {
		for _, s := range c.allSubscriptions() {
			s.enqueueTarget(target, priority)
		}
		return
	}
	if s := c.subscription(tenant.NameOf(c.Export, target.Cluster)); s != nil {
		s.enqueueTarget(target, priority)
	}
}

func (s *tenantSubscription) enqueueTarget(target Target, priority int) {
	if !s.informer.Namespaced() {
		target.Namespace = ""
	}
	if target.Name == "" {
		s.enqueueAll(enqueueOptions{namespace: target.Namespace, priority: priority})
		return
	}
	s.enqueue(client.ObjectKey{Namespace: target.Namespace, Name: target.Name}, priority)
}

// An Enqueuer enqueues the objects of a controller from outside. The zero value is ready for use.
type Enqueuer struct{ running atomic.Pointer[controller] }

// Enqueue does nothing unless the controller runs. It reconciles all objects when it starts.
func (e *Enqueuer) Enqueue(target Target) {
	if c := e.running.Load(); c != nil {
		c.enqueueTarget(target, normalPriority)
	}
}

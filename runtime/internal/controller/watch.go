package controller

import (
	"cmp"
	"context"
	"fmt"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// watch starts a source. stop must be called after the controller's helpers have ended.
func (c *controller) watch(ctx context.Context, w Watch) (stop func()) {
	if w.Run != nil {
		c.helpers.Go(func() { w.Run(ctx, func(scope Target) { c.follow(ctx, &w, scope, nil, nil, 0) }) })
		return func() {}
	}
	lookouts := map[*tenant.Tenant]*watchSubscription{}
	unobserve := w.Table.Subscribe(w.Export, &c.helpers, func(change tenant.Event) {
		t := change.Tenant
		switch change.Type {
		case tenant.Engaged:
			objects, err := t.Endpoint.Informers.GetOrStart(w.Kind)
			if err != nil {
				t.Logger(c.log).Error(err, "Cannot watch the tenant")
				return
			}
			l := &watchSubscription{tenant: t, objects: objects}
			l.Group, l.Dispatcher.Handle = &c.helpers, func(e cache.Event) { c.changed(ctx, &w, t, e) }
			lookouts[t] = l
			objects.Subscribe(t.Cluster, l)
		case tenant.Disengaged:
			lookouts[t].leave()
			delete(lookouts, t)
		}
	})
	return func() {
		unobserve()
		for _, l := range lookouts {
			l.leave()
		}
	}
}

// A lookout takes one tenant's changes of a watched kind to a mailbox, where Map may block or read.
type watchSubscription struct {
	async.Dispatcher[cache.Event]
	tenant  *tenant.Tenant
	objects *cache.Informer
}

func (l *watchSubscription) Handle(e cache.Event) {
	// The provider workspace concerns every replica.
	if l.tenant.Fence.IsOpen() || l.objects.SingleCluster != "" {
		l.Enqueue(e)
	}
}

func (l *watchSubscription) leave() {
	if l != nil {
		l.objects.Unsubscribe(l.tenant.Cluster, l)
	}
}

func (c *controller) changed(ctx context.Context, w *Watch, t *tenant.Tenant, e cache.Event) {
	var scope Target
	if t.Export() != "" {
		if scope.Cluster = t.Cluster; !c.admits(t) {
			return
		}
	}
	if ctx.Err() != nil || !c.passes(w.Predicates, e) {
		return
	}
	priority := 0
	if e.Initial {
		priority = handler.LowPriority
	}
	// Both states count: what the old one pointed to has to learn that it no longer does.
	for _, obj := range [...]client.Object{e.Old, e.New} {
		if obj != nil {
			c.follow(ctx, w, scope, t, obj, priority)
		}
	}
}

func (c *controller) admits(t *tenant.Tenant) (admitted bool) {
	defer func() { _ = recover() }() // observe reports a filter that panics.
	return t.MatchesFilter(c.Filter)
}

// follow wakes what Map makes of a change, and all of scope if there is no Map or it fails.
func (c *controller) follow(ctx context.Context, w *Watch, scope Target, t *tenant.Tenant, obj client.Object, priority int) {
	targets := []Target{scope}
	if w.Map != nil {
		log := c.log
		if t != nil {
			log, obj = t.Logger(log), copyOf(obj)
		}
		ctx, cancel := context.WithTimeout(logr.NewContext(ctx, log), c.Timeout)
		defer cancel()
		var mapped []Target
		err := async.CatchPanic(func() (err error) {
			mapped, err = w.Map(ctx, t, obj)
			return err
		})
		if err == nil {
			targets = mapped
		} else if t == nil || t.Err() == nil {
			log.Error(err, "A watch's Map has failed; waking all that the change may concern")
		}
	}
	for _, target := range targets {
		target.Cluster = cmp.Or(target.Cluster, scope.Cluster)
		c.wakeTarget(target, priority)
	}
}

func (c *controller) wakeTarget(target Target, priority int) {
	var members []*tenantSubscription
	switch {
	case target == Target{}:
		c.everything.Notify()
	case target.Cluster == "" || c.Export == "":
		members = c.allMembers()
	default:
		if m := c.member(tenant.NameOf(c.Export, target.Cluster)); m != nil {
			members = []*tenantSubscription{m}
		}
	}
	for _, m := range members {
		if !m.objects.Namespaced() {
			target.Namespace = ""
		}
		if target.Name == "" {
			m.wakeIn(target.Namespace, priority, false)
		} else {
			m.enqueue(client.ObjectKey{Namespace: target.Namespace, Name: target.Name}, priority)
		}
	}
}

// passes asks the predicates. An event that changes no version is a generic one.
func (c *controller) passes(predicates []predicate.Predicate, e cache.Event) bool {
	if len(predicates) == 0 {
		return true
	}
	all, passed := predicate.And(predicates...), true
	err := async.CatchPanic(func() error {
		switch {
		case e.Old == nil:
			passed = all.Create(event.CreateEvent{Object: e.New, IsInInitialList: e.Initial})
		case e.New == nil:
			passed = all.Delete(event.DeleteEvent{Object: e.Old})
		case e.Old.GetResourceVersion() == e.New.GetResourceVersion():
			passed = all.Generic(event.GenericEvent{Object: e.New})
		default:
			passed = all.Update(event.UpdateEvent{ObjectOld: e.Old, ObjectNew: e.New})
		}
		return nil
	})
	if err != nil {
		c.log.Error(err, "A predicate has failed; the change is let through", "object", fmt.Sprint(cache.KeyOf(e.Object())))
	}
	return passed
}

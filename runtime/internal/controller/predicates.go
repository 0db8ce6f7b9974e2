package controller

import (
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
)

// partialRecheck is the delay for an update that predicates have refused without seeing all of its old state.
// It keeps a reconciler that changes the status each time from running in a tight loop.
const partialRecheck = 30 * time.Second

// passesPredicates reports whether all predicates accept an event. If one panics, or would lack the fields of a
// partial object, the event is accepted, because a needless reconcile is better than a missed one.
func (c *controller) passesPredicates(predicates []predicate.Predicate, e cache.Event) bool {
	if len(predicates) == 0 || mustSkipPredicates(e) {
		return true
	}
	passes := true // This value remains if a predicate panics.
	err := async.CatchPanic(func() error {
		passes = callPredicate(predicate.And(predicates...), e)
		return nil
	})
	if err != nil {
		c.log.Error(err, "A predicate has failed; the change is let through", "object", fmt.Sprint(cache.KeyOf(e.Object())))
	}
	return passes
}

// mustSkipPredicates reports whether a partial object in an event could mislead a predicate. An update that keeps the
// generation is exempt, so that predicates can still filter out the controller's own writes of the status. If they refuse
// such an update, it is reconciled after partialRecheck.
func mustSkipPredicates(e cache.Event) bool {
	if e.NewIsPartial {
		return true
	}
	if !e.OldIsPartial {
		return false
	}
	keepsSpec := e.New != nil && e.New.GetGeneration() != 0 && e.New.GetGeneration() == e.Old.GetGeneration()
	return !keepsSpec
}

// callPredicate calls the method of p that fits the event. An update to the same resource version, such as
// a resync, is a generic event.
func callPredicate(p predicate.Predicate, e cache.Event) bool {
	switch {
	case e.Old == nil:
		return p.Create(event.CreateEvent{Object: e.New, IsInInitialList: e.Initial})
	case e.New == nil:
		return p.Delete(event.DeleteEvent{Object: e.Old})
	case e.Old.GetResourceVersion() == e.New.GetResourceVersion():
		return p.Generic(event.GenericEvent{Object: e.New})
	default:
		return p.Update(event.UpdateEvent{ObjectOld: e.Old, ObjectNew: e.New})
	}
}

package tenantclient

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

const (
	minResyncPeriod    = time.Second
	wholeObjectTimeout = 30 * time.Second
)

// A handlerRegistration connects a user's event handler to one tenant's objects. It calls the handler from
// a dispatcher, so the handler may block or read from the cache without holding up any other tenant.
type handlerRegistration struct {
	informer      tenantInformer
	handler       toolscache.ResourceEventHandler
	notifications async.Dispatcher[notification]
	// cancelAutoUnsubscribe cancels the automatic unsubscribe at the end of the tenant's lifetime.
	cancelAutoUnsubscribe func() bool
	unsubscribed          atomic.Bool
	resyncTimer           atomic.Pointer[time.Timer]

	// syncedOnce creates synced at the first call of HasSyncedChecker, since most users never call that.
	syncedOnce sync.Once
	synced     chan struct{}
}

// A notification is either an event, or a barrier that is closed once all earlier events have been handled.
type notification struct {
	event   cache.Event
	barrier chan struct{}
}

func (i tenantInformer) register(handler toolscache.ResourceEventHandler, resyncPeriod time.Duration) *handlerRegistration {
	r := &handlerRegistration{informer: i, handler: handler}
	r.notifications = async.Dispatcher[notification]{Group: i.tenant.Endpoint.Handlers, Handle: r.deliver}
	i.shared.Subscribe(i.tenant.Cluster, r)
	r.cancelAutoUnsubscribe = context.AfterFunc(i.tenant.Lifetime.Context(), r.unsubscribe)
	if resyncPeriod > 0 {
		r.scheduleResync(max(resyncPeriod, minResyncPeriod))
	}
	return r
}

// Handle implements cache.Handler. It drops the events of a tenant whose Lease another replica holds.
// When this replica takes over, Replay sends an add for each object. Dropped deletions are not sent, as after a restart.
func (r *handlerRegistration) Handle(event cache.Event) {
	if fence := r.informer.tenant.Fence; fence == nil || fence.IsOpen() {
		r.notifications.Enqueue(notification{event: event})
	}
}

// Replay sends an add event for each of a tenant's objects to the handlers that were registered through
// this package, as if the process had just started.
func Replay(t *tenant.Tenant) {
	for _, informer := range t.Endpoint.Informers.All() {
		informer.Replay(t.Cluster, isHandlerRegistration)
	}
}

func isHandlerRegistration(h cache.Handler) bool {
	_, ok := h.(*handlerRegistration)
	return ok
}

func (r *handlerRegistration) deliver(n notification) {
	if n.barrier != nil {
		close(n.barrier)
		return
	}
	if r.unsubscribed.Load() || r.informer.IsStopped() {
		return
	}

	event := n.event
	if event.NewIsPartial {
		event = r.withWholeObject(event)
	}
	defer r.logPanic(event)
	switch {
	case event.Old == nil:
		r.handler.OnAdd(event.New, event.Initial)
	case event.New == nil:
		r.handler.OnDelete(event.Old)
	default:
		r.handler.OnUpdate(event.Old, event.New)
	}
}

// withWholeObject reads the partial object of an event from the server, for the handler's predicates and mappings.
// If that fails, the handler still gets the event, with the object's metadata.
func (r *handlerRegistration) withWholeObject(event cache.Event) cache.Event {
	t := r.informer.tenant
	ctx, cancel := context.WithTimeout(t.Lifetime.Context(), wholeObjectTimeout)
	defer cancel()
	whole, err := GetWhole(ctx, t, r.informer.shared, client.ObjectKeyFromObject(event.New))
	if err != nil || whole.GetUID() != event.New.GetUID() {
		return event
	}
	if isResync := event.Old == event.New; isResync {
		event.Old = whole
	}
	event.New = whole
	return event
}

// logPanic recovers from a panic in the user's handler. It must be deferred directly.
func (r *handlerRegistration) logPanic(event cache.Event) {
	cause := recover()
	if cause == nil {
		return
	}
	t, obj := r.informer.tenant, event.Object()
	t.Logger(t.Endpoint.Log).Error(fmt.Errorf("panic: %v", cause), "An event handler panicked",
		"namespace", obj.GetNamespace(), "name", obj.GetName(), "stack", string(debug.Stack()))
}

// remove unregisters the handler early, while its tenant is still served.
func (r *handlerRegistration) remove() {
	r.cancelAutoUnsubscribe()
	r.unsubscribe()
}

func (r *handlerRegistration) unsubscribe() {
	r.unsubscribed.Store(true)
	r.informer.shared.Unsubscribe(r.informer.tenant.Cluster, r)
	if timer := r.resyncTimer.Load(); timer != nil {
		timer.Stop()
	}
}

func (r *handlerRegistration) scheduleResync(period time.Duration) {
	r.resyncTimer.Store(time.AfterFunc(period, func() {
		if r.unsubscribed.Load() {
			return
		}
		r.informer.shared.Resync(r.informer.tenant.Cluster, r)
		r.scheduleResync(period)
	}))
}

// HasSynced reports whether the handler has been called for every object of the first list.
func (r *handlerRegistration) HasSynced() bool { return toolscache.IsDone(r.HasSyncedChecker()) }

func (r *handlerRegistration) HasSyncedChecker() toolscache.DoneChecker {
	r.syncedOnce.Do(func() {
		r.synced = make(chan struct{})
		r.notifications.Group.Go(r.enqueueBarrierOnceSynced)
	})
	return doneChecker{name: r.informer.shared.Kind.String(), done: r.synced}
}

func (r *handlerRegistration) enqueueBarrierOnceSynced() {
	select {
	case <-r.informer.shared.Synced():
		r.notifications.Enqueue(notification{barrier: r.synced})
	case <-r.informer.tenant.Lifetime.Context().Done():
	}
}

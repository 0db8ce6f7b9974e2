package tenantclient

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	toolscache "k8s.io/client-go/tools/cache"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// A view is one tenant's share of an informer.
type tenantInformer struct {
	tenant   *tenant.Tenant
	informer *cache.Informer
}

func (v tenantInformer) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return v.AddEventHandlerWithResyncPeriod(handler, 0)
}

func (v tenantInformer) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	if options.ResyncPeriod == nil {
		return v.AddEventHandler(handler)
	}
	return v.AddEventHandlerWithResyncPeriod(handler, *options.ResyncPeriod)
}

func (v tenantInformer) AddEventHandlerWithResyncPeriod(handler toolscache.ResourceEventHandler, period time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	s := &handlerRegistration{tenantInformer: v, handler: handler}
	s.mailbox = async.Dispatcher[message]{Group: v.tenant.Endpoint.Handlers, Handle: s.deliver}
	v.informer.Subscribe(v.tenant.Cluster, s)
	s.unhook = context.AfterFunc(v.tenant.Context(), s.end)
	if period > 0 {
		s.resyncEvery(max(period, time.Second))
	}
	return s, nil
}

func (tenantInformer) RemoveEventHandler(registration toolscache.ResourceEventHandlerRegistration) error {
	s, ok := registration.(*handlerRegistration)
	if !ok {
		return fmt.Errorf("%T is not a registration of this informer", registration)
	}
	s.unhook()
	s.end()
	return nil
}

func (tenantInformer) AddIndexers(toolscache.Indexers) error {
	return errors.New("add indexes with IndexField")
}

func (v tenantInformer) HasSynced() bool { return toolscache.IsDone(v.HasSyncedChecker()) }

func (v tenantInformer) HasSyncedChecker() toolscache.DoneChecker {
	return checker{v.informer.Kind.String(), v.informer.Synced()}
}

func (v tenantInformer) IsStopped() bool { return v.tenant.Err() != nil }

type checker struct {
	name string
	done <-chan struct{}
}

func (c checker) Name() string          { return c.name }
func (c checker) Done() <-chan struct{} { return c.done }

// A subscription runs a user's handler from a mailbox, where it may block or
// read from the cache without holding up the router or any other tenant.
type handlerRegistration struct {
	tenantInformer
	handler toolscache.ResourceEventHandler
	mailbox async.Dispatcher[message]
	unhook  func() bool
	ended   atomic.Bool
	resync  atomic.Pointer[time.Timer]

	askedSynced sync.Once
	synced      chan struct{}
}

// A message is an event, or a mark to close once all before it are handled.
type message struct {
	cache.Event
	mark chan struct{}
}

// Handle drops the events of a tenant that another replica has. Replay makes up for them.
func (s *handlerRegistration) Handle(event cache.Event) {
	if s.tenant.Fence == nil || s.tenant.Fence.IsOpen() {
		s.mailbox.Enqueue(message{Event: event})
	}
}

// Replay hands a tenant's objects to the event handlers of its cluster, as a new start would.
func Replay(t *tenant.Tenant) {
	for _, i := range t.Endpoint.Informers.All() {
		i.Replay(t.Cluster, func(h cache.Handler) bool {
			_, ours := h.(*handlerRegistration)
			return ours
		})
	}
}

func (s *handlerRegistration) deliver(m message) {
	defer func() {
		if cause := recover(); cause != nil {
			s.tenant.Logger(s.tenant.Endpoint.Log).Error(fmt.Errorf("panic: %v", cause), "An event handler panicked",
				"namespace", m.Object().GetNamespace(), "name", m.Object().GetName(), "stack", string(debug.Stack()))
		}
	}()
	switch {
	case m.mark != nil:
		close(m.mark)
	case s.ended.Load() || s.IsStopped():
	case m.Old == nil:
		s.handler.OnAdd(m.New, m.Initial)
	case m.New == nil:
		s.handler.OnDelete(m.Old)
	default:
		s.handler.OnUpdate(m.Old, m.New)
	}
}

func (s *handlerRegistration) end() {
	s.ended.Store(true)
	s.informer.Unsubscribe(s.tenant.Cluster, s)
	if timer := s.resync.Load(); timer != nil {
		timer.Stop()
	}
}

func (s *handlerRegistration) resyncEvery(period time.Duration) {
	s.resync.Store(time.AfterFunc(period, func() {
		if !s.ended.Load() {
			s.informer.Resync(s.tenant.Cluster, s)
			s.resyncEvery(period)
		}
	}))
}

func (s *handlerRegistration) HasSynced() bool { return toolscache.IsDone(s.HasSyncedChecker()) }

func (s *handlerRegistration) HasSyncedChecker() toolscache.DoneChecker {
	s.askedSynced.Do(func() {
		s.synced = make(chan struct{})
		s.mailbox.Group.Go(func() {
			select {
			case <-s.informer.Synced():
				s.mailbox.Enqueue(message{mark: s.synced})
			case <-s.tenant.Context().Done():
			}
		})
	})
	return checker{s.informer.Kind.String(), s.synced}
}

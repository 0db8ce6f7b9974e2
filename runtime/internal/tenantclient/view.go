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
type view struct {
	tenant   *tenant.Tenant
	informer *cache.Informer
}

func (v view) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return v.AddEventHandlerWithResyncPeriod(handler, 0)
}

func (v view) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	if options.ResyncPeriod == nil {
		return v.AddEventHandler(handler)
	}
	return v.AddEventHandlerWithResyncPeriod(handler, *options.ResyncPeriod)
}

func (v view) AddEventHandlerWithResyncPeriod(handler toolscache.ResourceEventHandler, period time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	s := &subscription{view: v, handler: handler}
	s.mailbox = async.Mailbox[message]{Group: v.tenant.Endpoint.Tasks, Deliver: s.deliver}
	v.informer.Subscribe(v.tenant.Cluster, s)
	s.unhook = context.AfterFunc(v.tenant.Context(), s.end)
	if period > 0 {
		s.resyncEvery(max(period, time.Second))
	}
	return s, nil
}

func (view) RemoveEventHandler(registration toolscache.ResourceEventHandlerRegistration) error {
	s, ok := registration.(*subscription)
	if !ok {
		return fmt.Errorf("%T is not a registration of this informer", registration)
	}
	s.unhook()
	s.end()
	return nil
}

func (view) AddIndexers(toolscache.Indexers) error {
	return errors.New("add indexes with IndexField")
}

func (v view) HasSynced() bool { return toolscache.IsDone(v.HasSyncedChecker()) }

func (v view) HasSyncedChecker() toolscache.DoneChecker {
	return checker{v.informer.Kind.String(), v.informer.Synced()}
}

func (v view) IsStopped() bool { return v.tenant.Err() != nil }

type checker struct {
	name string
	done <-chan struct{}
}

func (c checker) Name() string          { return c.name }
func (c checker) Done() <-chan struct{} { return c.done }

// A subscription runs a user's handler from a mailbox, where it may block or
// read from the cache without holding up the router or any other tenant.
type subscription struct {
	view
	handler toolscache.ResourceEventHandler
	mailbox async.Mailbox[message]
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
func (s *subscription) Handle(event cache.Event) {
	if s.tenant.Gate == nil || s.tenant.Gate.IsOpen() {
		s.mailbox.Post(message{Event: event})
	}
}

// Replay hands a tenant's objects to the event handlers of its cluster, as a new start would.
func Replay(t *tenant.Tenant) {
	for _, i := range t.Endpoint.Informers.All() {
		i.Replay(t.Cluster, func(h cache.Handler) bool {
			_, ours := h.(*subscription)
			return ours
		})
	}
}

func (s *subscription) deliver(m message) {
	defer func() {
		if cause := recover(); cause != nil {
			s.tenant.Log(s.tenant.Endpoint.Log).Error(fmt.Errorf("panic: %v", cause), "An event handler panicked",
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

func (s *subscription) end() {
	s.ended.Store(true)
	s.informer.Unsubscribe(s.tenant.Cluster, s)
	if timer := s.resync.Load(); timer != nil {
		timer.Stop()
	}
}

func (s *subscription) resyncEvery(period time.Duration) {
	s.resync.Store(time.AfterFunc(period, func() {
		if !s.ended.Load() {
			s.informer.Resync(s.tenant.Cluster, s)
			s.resyncEvery(period)
		}
	}))
}

func (s *subscription) HasSynced() bool { return toolscache.IsDone(s.HasSyncedChecker()) }

func (s *subscription) HasSyncedChecker() toolscache.DoneChecker {
	s.askedSynced.Do(func() {
		s.synced = make(chan struct{})
		s.mailbox.Group.Go(func() {
			select {
			case <-s.informer.Synced():
				s.mailbox.Post(message{mark: s.synced})
			case <-s.tenant.Context().Done():
			}
		})
	})
	return checker{s.informer.Kind.String(), s.synced}
}

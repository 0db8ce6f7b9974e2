package controller

import (
	"sync"
	"sync/atomic"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// A watchSubscription is the cache.Handler for one tenant's objects of a watched kind. It passes their
// events to a dispatcher, because the user's Map may block or read from the cache.
type watchSubscription struct {
	watcher  *watcher
	tenant   *tenant.Tenant
	informer *cache.Informer
	events   async.Dispatcher[cache.Event]
	// scopeIsQueued is set while an event that cannot be mapped is queued. Later ones are dropped, since they would enqueue the same.
	scopeIsQueued atomic.Bool

	mu sync.Mutex
	// backlog counts the changes that wait for Map. Initial events are not counted, since the cache holds their objects anyway.
	backlog int
	// isDropping is set from the first change that does not fit until the backlog is empty.
	isDropping bool
}

// maxMapBacklog limits the changes of one tenant that wait for a slow Map. Each keeps two copies of its object alive.
const maxMapBacklog = 1000

// admit reports whether there is room for an event.
func (s *watchSubscription) admit(event cache.Event) bool {
	if s.watcher.cannotMap(event) {
		return !s.scopeIsQueued.Swap(true)
	}
	if event.Initial {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isDropping || s.backlog >= maxMapBacklog {
		s.isDropping = true
		return false
	}
	s.backlog++
	return true
}

// finish frees the room of an event. It returns true once the backlog is empty after events have been dropped.
func (s *watchSubscription) finish(event cache.Event) (eventsWereDropped bool) {
	if event.Initial {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backlog--
	if s.backlog > 0 || !s.isDropping {
		return false
	}
	s.isDropping = false
	return true
}

func (s *watchSubscription) Handle(event cache.Event) {
	// A change in the provider workspace or in a backend can affect any tenant, so every replica handles it.
	isOutsideTenants := !s.tenant.Endpoint.IsVirtualWorkspace()
	isOurs := isOutsideTenants || s.tenant.Fence.IsOpen()
	if isOurs && s.admit(event) {
		s.events.Enqueue(event)
	}
}

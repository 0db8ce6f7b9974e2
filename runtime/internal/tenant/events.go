package tenant

import (
	"slices"

	"github.com/bindery-kcp/bindery/internal/steering"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/election"
)

// EventType says what has happened to a tenant.
type EventType int

// A tenant is engaged once, changes any number of times, and is disengaged once.
const (
	Engaged EventType = iota
	GrantsChanged
	// PathChecked means that the tenant's path has been checked, and was not refuted.
	PathChecked
	// FenceChanged means that this replica has acquired or lost the tenant's Lease.
	FenceChanged
	// PauseChanged means that an operator has paused or resumed the tenant.
	PauseChanged
	// RetryRequested means that an operator has asked for the objects in the event's Retry.
	RetryRequested
	Disengaged
)

// An Event is a change to the Table.
type Event struct {
	Type   EventType
	Tenant *Tenant
	// Initial is true for an Engaged event if the tenant has not just bound: it was there before the
	// subscriber, or in the first list of bindings.
	Initial bool
	Retry   *steering.Retry
}

type subscriber struct {
	// export is empty for all exports.
	export string
	events async.Dispatcher[Event]
}

// Subscribe calls handle with the events of one export's tenants, or of all tenants if export is empty.
// It first sends an Engaged event for each current tenant. Each subscriber is called in order from a
// goroutine in group, so a slow one does not delay the others.
func (t *Table) Subscribe(export string, group *async.Group, handle func(Event)) (unsubscribe func()) {
	s := &subscriber{export: export, events: async.Dispatcher[Event]{Group: group, Handle: handle}}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.subscribers = append(t.subscribers, s)
	for _, tenant := range t.byName {
		s.send(Event{Type: Engaged, Tenant: tenant, Initial: true})
	}
	return func() { t.unsubscribe(s) }
}

func (t *Table) unsubscribe(s *subscriber) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.subscribers = slices.DeleteFunc(t.subscribers, func(other *subscriber) bool { return other == s })
}

// NotifyFenceChanged sends a FenceChanged event for each tenant that has the given fence.
func (t *Table) NotifyFenceChanged(fence *election.Fence) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, tenant := range t.byName {
		if tenant.Fence == fence {
			t.broadcast(Event{Type: FenceChanged, Tenant: tenant})
		}
	}
}

func (t *Table) broadcast(event Event) {
	for _, s := range t.subscribers {
		s.send(event)
	}
}

func (s *subscriber) send(event Event) {
	if s.export == "" || s.export == event.Tenant.Export {
		s.events.Enqueue(event)
	}
}

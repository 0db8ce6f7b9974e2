package tenant

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
)

// What has happened to a tenant.
type EventType int

// A tenant is engaged once, changes any number of times, and is released once.
const (
	Engaged EventType = iota
	GrantsChanged
	// GateChanged means that this replica has gained or lost the tenant.
	FenceChanged
	Disengaged
)

// A Change is news about a tenant.
type Event struct {
	Type   EventType
	Tenant *Tenant
	// Initial marks a tenant that was there before its observer.
	Initial bool
}

// A Table holds the engaged tenants of all exports.
type Table struct {
	// GateOf must be set before the first Put.
	FenceOf func(logicalcluster.Name) *election.Fence

	mu     sync.RWMutex
	byName map[multicluster.ClusterName]*Tenant
	byPath map[pathKey]*Tenant
	// spares has the other endpoints that show an engaged tenant, as happens when it moves between shards.
	spares    map[multicluster.ClusterName][]spare
	observers []*observer
}

type pathKey struct {
	export string
	path   logicalcluster.Path
}

type spare struct {
	Observation
	terms *Grants
}

type observer struct {
	export string
	async.Dispatcher[Event]
}

// Observe tells deliver of every tenant of an export, or of all exports if that
// is empty: first those there are, then each change, in order. Each observer has
// its own mailbox, so that a slow one holds up no other.
func (t *Table) Subscribe(export string, group *async.Group, deliver func(Event)) (stop func()) {
	o := &observer{export: export, Dispatcher: async.Dispatcher[Event]{Group: group, Handle: deliver}}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.observers = append(t.observers, o)
	for _, tenant := range t.byName {
		o.tell(Event{Type: Engaged, Tenant: tenant, Initial: true})
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.observers = slices.DeleteFunc(t.observers, func(other *observer) bool { return other == o })
	}
}

func (o *observer) tell(change Event) {
	if o.export == "" || o.export == change.Tenant.Export() {
		o.Enqueue(change)
	}
}

// Put records that an endpoint shows a tenant.
func (t *Table) Put(s Observation, terms *Grants) {
	name := NameOf(s.Endpoint.Export, s.Cluster)
	t.mu.Lock()
	defer t.mu.Unlock()
	switch current := t.byName[name]; {
	case current == nil:
		t.engage(name, s, terms)
	case current.Endpoint != s.Endpoint:
		t.dropSpare(name, s.Endpoint)
		t.spares[name] = append(t.spares[name], spare{s, terms})
	case current.Path != s.Path || current.PathKnown != s.PathKnown:
		t.release(current)
		t.engage(name, s, terms)
	case current.Grants() != *terms:
		current.terms.Store(terms)
		t.announce(Event{Type: GrantsChanged, Tenant: current})
	}
}

// Drop records that an endpoint no longer shows a tenant.
func (t *Table) Remove(from *endpoint.Endpoint, cluster logicalcluster.Name) {
	name := NameOf(from.Export, cluster)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dropSpare(name, from)
	if current := t.byName[name]; current != nil && current.Endpoint == from {
		t.release(current)
		if spares := t.spares[name]; len(spares) > 0 {
			next := spares[0]
			t.dropSpare(name, next.Endpoint)
			t.engage(name, next.Observation, next.terms)
		}
	}
}

// GateChanged tells the observers of the tenants behind a gate.
func (t *Table) NotifyFenceChanged(g *election.Fence) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, tenant := range t.byName {
		if tenant.Fence == g {
			t.announce(Event{Type: FenceChanged, Tenant: tenant})
		}
	}
}

// Get returns an engaged tenant, or nil.
func (t *Table) Get(name multicluster.ClusterName) *Tenant {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byName[name]
}

// GetByPath returns an engaged tenant, or nil.
func (t *Table) GetByPath(export string, path logicalcluster.Path) *Tenant {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byPath[pathKey{export, path}]
}

// List returns the engaged tenants of an export, or of all exports if that is empty.
func (t *Table) List(export string) []*Tenant {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(t.byName)), func(tenant *Tenant) bool {
		return export != "" && tenant.Export() != export
	})
}

func (t *Table) engage(name multicluster.ClusterName, s Observation, terms *Grants) {
	if t.byName == nil {
		t.byName, t.byPath, t.spares = map[multicluster.ClusterName]*Tenant{}, map[pathKey]*Tenant{}, map[multicluster.ClusterName][]spare{}
	}
	tenant := &Tenant{Observation: s, Name: name, Fence: t.FenceOf(s.Cluster)}
	tenant.terms.Store(terms)
	tenant.ctx, tenant.release = context.WithCancel(context.Background())
	t.byName[name], t.byPath[pathKey{tenant.Export(), s.Path}] = tenant, tenant
	t.announce(Event{Type: Engaged, Tenant: tenant, Initial: s.Initial})
}

func (t *Table) release(tenant *Tenant) {
	tenant.release()
	delete(t.byName, tenant.Name)
	// A new workspace may have taken the path over already.
	if key := (pathKey{tenant.Export(), tenant.Path}); t.byPath[key] == tenant {
		delete(t.byPath, key)
	}
	t.announce(Event{Type: Disengaged, Tenant: tenant})
}

func (t *Table) dropSpare(name multicluster.ClusterName, from *endpoint.Endpoint) {
	if left := slices.DeleteFunc(t.spares[name], func(s spare) bool { return s.Endpoint == from }); len(left) > 0 {
		t.spares[name] = left
	} else {
		delete(t.spares, name)
	}
}

func (t *Table) announce(change Event) {
	for _, o := range t.observers {
		o.tell(change)
	}
}

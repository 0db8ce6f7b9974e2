// Package backends holds a manager's backends, which can come and go while it runs, and chooses among them.
package backends

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// A Backend is one of a manager's backends.
type Backend struct {
	Name string
	// Cluster is a standalone tenant for the backend's endpoint.
	Cluster *tenant.Tenant
	Health  *children.Health
	// HeldChanged is that of the backend's children.Backend.
	HeldChanged async.Signal
	// Table has the backend as its only tenant, for the watches that name it.
	Table *tenant.Table

	Labels   labels.Set
	Cordoned bool
}

// For returns the backend as a controller uses it, for some kinds of children.
func (b Backend) For(kinds []cache.Kind) children.Backend {
	return children.Backend{Name: b.Name, Cluster: b.Cluster, Kinds: kinds, HeldChanged: b.HeldChanged, Health: b.Health}
}

// NewTable returns a table whose tenants are backends. Every replica watches those, so they have no fence.
func NewTable() *tenant.Table {
	return &tenant.Table{FenceOf: func(logicalcluster.Name) *election.Fence { return nil }}
}

// Engage puts a backend into a table from NewTable.
func Engage(table *tenant.Table, cluster *tenant.Tenant) {
	table.Put(tenant.Observation{Endpoint: cluster.Endpoint, Cluster: cluster.Cluster, Path: cluster.Path, Grants: &tenant.Grants{}})
}

// A Set holds backends by name.
type Set struct {
	// Table has all of them as its tenants.
	Table *tenant.Table

	mu        sync.Mutex
	byName    map[string]Backend
	observers map[*func()]struct{}
}

// NewSet returns an empty Set.
func NewSet() *Set {
	return &Set{Table: NewTable(), byName: map[string]Backend{}, observers: map[*func()]struct{}{}}
}

// Get returns the backend of a name, if there is one.
func (s *Set) Get(name string) (Backend, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b, ok := s.byName[name]
	return b, ok
}

// All returns the backends, sorted by name.
func (s *Set) All() []Backend {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.byName), func(a, b Backend) int { return strings.Compare(a.Name, b.Name) })
}

// Put adds a backend, or replaces its Labels and Cordoned.
func (s *Set) Put(b Backend) {
	s.mu.Lock()
	before, existed := s.byName[b.Name]
	s.byName[b.Name] = b
	s.mu.Unlock()
	if existed && before.Cordoned == b.Cordoned && maps.Equal(before.Labels, b.Labels) {
		return
	}
	Engage(b.Table, b.Cluster)
	Engage(s.Table, b.Cluster)
	s.notify()
}

// Remove removes a backend, and closes its connections.
func (s *Set) Remove(b Backend) {
	s.mu.Lock()
	delete(s.byName, b.Name)
	s.mu.Unlock()
	b.Table.Remove(b.Cluster.Endpoint, b.Cluster.Cluster)
	s.Table.Remove(b.Cluster.Endpoint, b.Cluster.Cluster)
	s.notify()
	b.Cluster.Endpoint.Close()
}

// Observe calls changed after each change of the Set, until stop is called.
func (s *Set) Observe(changed func()) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.observers[&changed] = struct{}{}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.observers, &changed)
	}
}

func (s *Set) notify() {
	s.mu.Lock()
	observers := slices.Collect(maps.Keys(s.observers))
	s.mu.Unlock()
	for _, changed := range observers {
		(*changed)()
	}
}

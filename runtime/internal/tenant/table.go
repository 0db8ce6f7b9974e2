package tenant

import (
	"slices"
	"sync"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
)

// An Observation is what one endpoint shows of a tenant.
type Observation struct {
	Endpoint *endpoint.Endpoint
	Cluster  logicalcluster.Name
	// Path holds the cluster ID if PathKnown is false.
	Path      logicalcluster.Path
	PathKnown bool
	// Grants may be shared with other tenants, and must not be modified.
	Grants *Grants
	// Initial is true if the tenant was in the endpoint's first list of bindings.
	Initial bool
}

// A Table holds the engaged tenants of all exports.
type Table struct {
	// FenceOf returns the fence for the tenants in a cluster. It must be set before the first Put.
	FenceOf func(logicalcluster.Name) *election.Fence

	mu     sync.RWMutex
	byName map[multicluster.ClusterName]*Tenant
	byPath map[pathKey]*Tenant
	// fallbacks holds the observations of an engaged tenant from endpoints other than its own, which occur
	// while a workspace moves between shards. The first takes over when the tenant's endpoint loses it.
	fallbacks   map[multicluster.ClusterName][]Observation
	subscribers []*subscriber
}

type pathKey struct {
	export string
	path   logicalcluster.Path
}

// Put records that an endpoint shows a tenant, and engages or updates that tenant.
func (t *Table) Put(observed Observation) {
	name := NameOf(observed.Endpoint.Export, observed.Cluster)
	t.mu.Lock()
	defer t.mu.Unlock()
	current := t.byName[name]
	switch {
	case current == nil:
		t.engage(name, observed)
	case current.Endpoint != observed.Endpoint:
		t.removeFallback(name, observed.Endpoint)
		t.fallbacks[name] = append(t.fallbacks[name], observed)
	case current.Path != observed.Path || current.PathKnown != observed.PathKnown:
		// Filters may decide differently about the new path, so subscribers get a new tenant.
		t.disengage(current)
		t.engage(name, observed)
	case current.Grants() != *observed.Grants:
		if before := current.Grants().Schemas; before != "" && before != observed.Grants.Schemas {
			current.schemasChangedAt.Store(new(time.Now()))
		}
		current.grants.Store(observed.Grants)
		t.broadcast(Event{Type: GrantsChanged, Tenant: current})
	}
}

// NoteUnbinding records that an endpoint's watch has reported the deletion of a tenant's last binding.
// Call it before Remove.
func (t *Table) NoteUnbinding(from *endpoint.Endpoint, cluster logicalcluster.Name) {
	if current := t.Get(NameOf(from.Export, cluster)); current != nil && current.Endpoint == from {
		current.unbound.Store(true)
	}
}

// Remove records that an endpoint no longer shows a tenant.
func (t *Table) Remove(from *endpoint.Endpoint, cluster logicalcluster.Name) {
	name := NameOf(from.Export, cluster)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.removeFallback(name, from)
	current := t.byName[name]
	if current == nil || current.Endpoint != from {
		return
	}
	t.disengage(current)

	if fallbacks := t.fallbacks[name]; len(fallbacks) > 0 {
		next := fallbacks[0]
		t.removeFallback(name, next.Endpoint)
		t.engage(name, next)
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
	return t.byPath[pathKey{export: export, path: path}]
}

// List returns the engaged tenants of an export, or of all exports if export is empty.
func (t *Table) List(export string) []*Tenant {
	t.mu.RLock()
	defer t.mu.RUnlock()
	var tenants []*Tenant
	for _, tenant := range t.byName {
		if export == "" || tenant.Export == export {
			tenants = append(tenants, tenant)
		}
	}
	return tenants
}

func (t *Table) engage(name multicluster.ClusterName, observed Observation) {
	if t.byName == nil {
		t.byName = map[multicluster.ClusterName]*Tenant{}
		t.byPath = map[pathKey]*Tenant{}
		t.fallbacks = map[multicluster.ClusterName][]Observation{}
	}
	tenant := &Tenant{
		Identity: Identity{
			Name:      name,
			Export:    observed.Endpoint.Export,
			Cluster:   observed.Cluster,
			Path:      observed.Path,
			PathKnown: observed.PathKnown,
		},
		Access:   Access{Endpoint: observed.Endpoint, Fence: t.FenceOf(observed.Cluster)},
		Lifetime: newLifetime(),
	}
	tenant.grants.Store(observed.Grants)

	t.byName[name] = tenant
	t.byPath[pathKey{export: tenant.Export, path: tenant.Path}] = tenant
	t.broadcast(Event{Type: Engaged, Tenant: tenant, Initial: observed.Initial})
}

func (t *Table) disengage(tenant *Tenant) {
	tenant.Lifetime.end()
	delete(t.byName, tenant.Name)
	// A new workspace may have the same path by now, and its entry must stay.
	key := pathKey{export: tenant.Export, path: tenant.Path}
	if t.byPath[key] == tenant {
		delete(t.byPath, key)
	}
	t.broadcast(Event{Type: Disengaged, Tenant: tenant})
}

func (t *Table) removeFallback(name multicluster.ClusterName, from *endpoint.Endpoint) {
	remaining := slices.DeleteFunc(t.fallbacks[name], func(o Observation) bool { return o.Endpoint == from })
	if len(remaining) == 0 {
		delete(t.fallbacks, name)
		return
	}
	t.fallbacks[name] = remaining
}

package tenant

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/steering"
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
	Trust     kcpapi.PathTrust
	resolver  *pathResolver
	// boundAt is when its binding was created. pathIsInitial is true if it had its path in the first list already.
	boundAt       unixTime
	pathIsInitial bool
	// Grants may be shared with other tenants, and must not be modified.
	Grants *Grants
	// Initial is true if the tenant was in the endpoint's first list of bindings.
	Initial bool
}

// withoutPath returns the observation with the cluster ID in place of the path.
func (o Observation) withoutPath() Observation {
	return Observation{Endpoint: o.Endpoint, Cluster: o.Cluster, Path: o.Cluster.Path(), Grants: o.Grants, Initial: o.Initial}
}

// A Table holds the engaged tenants of all exports.
type Table struct {
	// FenceOf returns the fence for the tenants in a cluster. It must be set before the first Put.
	FenceOf func(logicalcluster.Name) *election.Fence

	mu     sync.RWMutex
	byName map[multicluster.ClusterName]*Tenant
	// byPath has a map for every export that has had a tenant.
	byPath map[string]tenantsByPath
	// fallbacks holds the observations of an engaged tenant from endpoints other than its own, which occur
	// while a workspace moves between shards. The first takes over when the tenant's endpoint loses it.
	fallbacks   map[multicluster.ClusterName][]Observation
	subscribers []*subscriber
	// pauses has an entry for each export that has any.
	pauses map[string]steering.Pauses
}

type tenantsByPath map[logicalcluster.Path]*Tenant

// Put records that an endpoint shows a tenant, and engages or updates that tenant. It does nothing, and returns
// false, if another tenant of the export has a better claim to the path.
func (t *Table) Put(observed Observation) (accepted bool) {
	name := NameOf(observed.Endpoint.Export, observed.Cluster)
	t.mu.Lock()
	defer t.mu.Unlock()
	current := t.byName[name]
	if !t.claimPath(observed, current) {
		return false
	}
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
	default:
		t.update(current, observed)
	}
	return true
}

// claimPath reports whether an observed tenant may have its path. If so, it takes the path away from
// a tenant that only claims it. current is the observed tenant's present entry, or nil.
func (t *Table) claimPath(observed Observation, current *Tenant) bool {
	holder := t.byPath[observed.Endpoint.Export][observed.Path]
	if holder == nil || holder == current || !observed.PathKnown {
		return true
	}
	holderIsConfirmed := holder.pathTrust() == kcpapi.PathConfirmed
	cameFirst := observed.pathIsInitial && observed.boundAt < holder.boundAt && !holderIsConfirmed
	if observed.Trust != kcpapi.PathConfirmed && !cameFirst {
		return false
	}
	// Two confirmed tenants have the same path for a moment when a workspace is deleted and created again.
	if !holderIsConfirmed {
		t.disengage(holder)
		demoted := Observation{Endpoint: holder.Endpoint, Cluster: holder.Cluster, Grants: holder.grants.Load()}
		t.engage(holder.Name, demoted.withoutPath())
		// The holder may be on another shard. Its resolver logs the loss, or confirms the path and takes it back.
		if holder.resolver != nil {
			holder.resolver.enqueue(holder.Cluster)
		}
	}
	return true
}

func (t *Table) update(current *Tenant, observed Observation) {
	if before := current.Grants(); before != *observed.Grants {
		if before.Schemas != "" && before.Schemas != observed.Grants.Schemas {
			current.schemasChangedAt.Store(new(time.Now()))
		}
		current.grants.Store(observed.Grants)
		t.broadcast(Event{Type: GrantsChanged, Tenant: current})
	}
	if current.pathTrust() != observed.Trust {
		current.trust.Store(uint32(observed.Trust))
		t.broadcast(Event{Type: PathChecked, Tenant: current})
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
		if !t.claimPath(next, nil) {
			next = next.withoutPath()
		}
		t.engage(name, next)
	}
}

// Get returns an engaged tenant, or nil.
func (t *Table) Get(name multicluster.ClusterName) *Tenant {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byName[name]
}

// GetByPath returns the engaged tenant that has a path or a cluster ID, or nil.
func (t *Table) GetByPath(export string, path logicalcluster.Path) *Tenant {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.getByPath(export, path)
}

func (t *Table) getByPath(export string, path logicalcluster.Path) *Tenant {
	if cluster, isID := path.Name(); isID {
		return t.byName[NameOf(export, cluster)]
	}
	return t.byPath[export][path]
}

// GetInAllExports is GetByPath for every export. The result is sorted by export.
func (t *Table) GetInAllExports(path logicalcluster.Path) []*Tenant {
	t.mu.RLock()
	defer t.mu.RUnlock()
	var tenants []*Tenant
	for _, export := range slices.Sorted(maps.Keys(t.byPath)) {
		if tenant := t.getByPath(export, path); tenant != nil {
			tenants = append(tenants, tenant)
		}
	}
	return tenants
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
		t.byPath = map[string]tenantsByPath{}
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
		resolver: observed.resolver,
		boundAt:  observed.boundAt,
	}
	tenant.trust.Store(uint32(observed.Trust))
	tenant.grants.Store(observed.Grants)
	tenant.paused.Store(t.pauses[tenant.Export].Covers(tenant.Cluster))

	if t.byPath[tenant.Export] == nil {
		t.byPath[tenant.Export] = tenantsByPath{}
	}
	t.byName[name] = tenant
	t.byPath[tenant.Export][tenant.Path] = tenant
	t.broadcast(Event{Type: Engaged, Tenant: tenant, Initial: observed.Initial})
}

func (t *Table) disengage(tenant *Tenant) {
	tenant.Lifetime.end()
	delete(t.byName, tenant.Name)
	// A new workspace may have the same path by now, and its entry must stay.
	byPath := t.byPath[tenant.Export]
	if byPath[tenant.Path] == tenant {
		delete(byPath, tenant.Path)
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

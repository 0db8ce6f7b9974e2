package tenant

import (
	"fmt"
	"sync/atomic"
	"time"

	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
)

// A Tenant is a workspace that binds an export, from the time that it is engaged until it is disengaged.
// Only its Grants and its pause change. If its path or endpoint changes, it is disengaged and a new Tenant is engaged.
type Tenant struct {
	Identity
	Access
	Lifetime Lifetime
	grants   atomic.Pointer[Grants]
	// resolver checks the path, and is nil if there is no path to check.
	resolver *pathResolver
	// boundAt is when its binding was created.
	boundAt unixTime
	// schemasChangedAt is nil until the tenant's binding has moved to other schemas.
	schemasChangedAt atomic.Pointer[time.Time]
	// trust holds a kcpapi.PathTrust.
	trust atomic.Uint32
	// unbound is set before the tenant is disengaged, if a watch has reported the deletion of its last binding.
	unbound atomic.Bool
	paused  atomic.Bool
}

// A unixTime is a time in seconds since 1970. It takes a third of the memory of a time.Time.
type unixTime int64

// Access says how a tenant's clients reach it, and what they may do.
type Access struct {
	Endpoint *endpoint.Endpoint
	// Fence says whether this replica works on the tenant. If it is nil, every replica may write.
	Fence *election.Fence
	// NamespacedOnly makes the clients refuse cluster-scoped kinds.
	NamespacedOnly bool
}

// Standalone returns a Tenant for the provider workspace or a backend, so that they can use the same clients
// as real tenants. It is in no Table, has no Fence, and lives as long as the endpoint.
func Standalone(e *endpoint.Endpoint) *Tenant {
	t := &Tenant{
		Identity: Identity{Cluster: e.SingleCluster, Path: e.SingleCluster.Path(), PathKnown: true},
		Access:   Access{Endpoint: e},
	}
	t.Lifetime.follow(e.Context())
	t.grants.Store(&Grants{})
	return t
}

// Grants returns what the tenant's bindings grant now.
func (t *Tenant) Grants() Grants { return *t.grants.Load() }

// schemaPropagationDelay is how long kcp can go on serving a tenant the old schema, after its binding lists a new one.
const schemaPropagationDelay = 5 * time.Second

// UntilSchemasServed returns how long it may take until kcp serves the schemas in Grants. That is usually 0.
func (t *Tenant) UntilSchemasServed() time.Duration {
	changedAt := t.schemasChangedAt.Load()
	if changedAt == nil {
		return 0
	}
	return max(0, schemaPropagationDelay-time.Since(*changedAt))
}

// IsCachedHere returns false if the replicas split the cache, and the tenant belongs to another replica.
func (t *Tenant) IsCachedHere() bool { return t.Endpoint.CacheLimits.Caches(t.Cluster) }

// SeenUnbinding reports whether the tenant was disengaged because this replica saw its last binding being deleted.
func (t *Tenant) SeenUnbinding() bool { return t.unbound.Load() }

// Err returns nil until the tenant is disengaged, and then the error for any call of its clients.
func (t *Tenant) Err() error {
	if !t.Lifetime.Ended() {
		return nil
	}
	return fmt.Errorf("workspace %s is no longer served for export %q: %w", t.Path, t.Export, multicluster.ErrClusterNotFound)
}

// NotLeaderError returns the error for a write while the tenant's Fence is closed.
func (t *Tenant) NotLeaderError() error {
	return fmt.Errorf("this replica does not hold the Lease for workspace %s: %w", t.Path, multicluster.ErrClusterNotFound)
}

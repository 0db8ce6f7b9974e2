package tenant

import (
	"fmt"
	"sync/atomic"

	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
)

// A Tenant is a workspace that binds an export, from the time that it is engaged until it is disengaged.
// Only its Grants change. If its path or endpoint changes, it is disengaged and a new Tenant is engaged.
type Tenant struct {
	Identity
	Access
	Lifetime Lifetime
	grants   atomic.Pointer[Grants]
}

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
		Lifetime: Lifetime{ctx: e.Context()},
	}
	t.grants.Store(&Grants{})
	return t
}

// Grants returns what the tenant's bindings grant now.
func (t *Tenant) Grants() Grants { return *t.grants.Load() }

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

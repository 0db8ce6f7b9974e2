package runtime

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// A Tenant is a workspace that binds an export.
type Tenant struct {
	Export string
	// Cluster is the ID of the workspace's logical cluster. It never changes, and is never reused.
	Cluster logicalcluster.Name
	// Path is the workspace's path, such as root:acme. If the path cannot be found or is known to be false, it holds
	// the cluster ID. A workspace's administrator can forge the path, so call CheckPath before it grants anything.
	Path logicalcluster.Path
}

// ClusterName returns the tenant's name in multicluster-runtime: "<export>#<cluster>".
func (t Tenant) ClusterName() multicluster.ClusterName { return tenant.NameOf(t.Export, t.Cluster) }

// Tenants returns the tenants of an export, or of all exports if export is empty, sorted by export and path.
// Like the TenantBy methods, it ignores Config.Workspaces, because each controller may have its own filter.
func (m *Manager) Tenants(export string) []Tenant {
	tenants := toPublicTenants(m.tenants.List(export))
	slices.SortFunc(tenants, func(a, b Tenant) int {
		return cmp.Or(cmp.Compare(a.Export, b.Export), cmp.Compare(a.Path.String(), b.Path.String()))
	})
	return tenants
}

// TenantByPath returns the tenant of an export that has a workspace path or a cluster ID, if there is one. The first
// call for a tenant's path waits for CheckPath, and reports no tenant if the path turns out to be false.
func (m *Manager) TenantByPath(export string, path logicalcluster.Path) (Tenant, bool) {
	found := m.tenants.GetByPath(export, path)
	if found == nil || path == found.Cluster.Path() {
		return toOptionalTenant(found)
	}
	// A check that fails leaves the path unconfirmed. To report no tenant would tell the caller that it has left.
	_ = found.CheckPath(found.Lifetime.Context())
	return toOptionalTenant(m.tenants.GetByPath(export, path))
}

// CheckPath asks kcp whether a tenant's path leads to its cluster ID. It asks only once for each tenant.
//
// It returns an error if the path is false, and the tenant is then served under its cluster ID. It also returns an
// error if kcp does not answer. If the credentials may not read what it takes to tell, it returns nil. Set
// Config.RequireConfirmedPaths to hold such tenants back.
func (m *Manager) CheckPath(ctx context.Context, t Tenant) error {
	found := m.tenants.Get(t.ClusterName())
	if found == nil || found.Path != t.Path {
		return fmt.Errorf("%q is not a tenant with the path %s: %w", t.ClusterName(), t.Path, multicluster.ErrClusterNotFound)
	}
	return found.CheckPath(ctx)
}

// TenantByCluster returns the tenant of an export that has a cluster ID, if there is one.
func (m *Manager) TenantByCluster(export string, cluster logicalcluster.Name) (Tenant, bool) {
	return m.TenantByName(tenant.NameOf(export, cluster))
}

// TenantByName returns the tenant for the cluster name in a multicluster-runtime request, if there is one.
func (m *Manager) TenantByName(name multicluster.ClusterName) (Tenant, bool) {
	return toOptionalTenant(m.tenants.Get(name))
}

func toPublicTenant(t *tenant.Tenant) Tenant {
	return Tenant{Export: t.Export, Cluster: t.Cluster, Path: t.Path}
}

func toPublicTenants(tenants []*tenant.Tenant) []Tenant {
	var public []Tenant
	for _, t := range tenants {
		public = append(public, toPublicTenant(t))
	}
	return public
}

func toOptionalTenant(t *tenant.Tenant) (Tenant, bool) {
	if t == nil {
		return Tenant{}, false
	}
	return toPublicTenant(t), true
}

package runtime

import (
	"cmp"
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
	// Path is the workspace's path, such as root:acme. If the path cannot be found, it holds the cluster ID.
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

// TenantByPath returns the tenant of an export that has a workspace path, if there is one.
func (m *Manager) TenantByPath(export string, path logicalcluster.Path) (Tenant, bool) {
	return toOptionalTenant(m.tenants.GetByPath(export, path))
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

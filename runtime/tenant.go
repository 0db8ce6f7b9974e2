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
	// Cluster is the ID of the workspace, which never changes and is never used again.
	Cluster logicalcluster.Name
	// Path is where the workspace is, such as root:acme. If kcp will not tell, it is the ID.
	Path logicalcluster.Path
}

// ClusterName returns the tenant's name in multicluster-runtime: "<export>#<cluster>".
func (t Tenant) ClusterName() multicluster.ClusterName { return tenant.NameOf(t.Export, t.Cluster) }

// Tenants returns the tenants of an export, or of all exports if that is empty,
// by export and path. Like the lookups, it applies no Workspaces filter, since
// each controller may have its own.
func (m *Manager) Tenants(export string) []Tenant {
	var tenants []Tenant
	for _, t := range m.tenants.List(export) {
		tenants = append(tenants, publicTenant(t))
	}
	slices.SortFunc(tenants, func(a, b Tenant) int {
		return cmp.Or(cmp.Compare(a.Export, b.Export), cmp.Compare(a.Path.String(), b.Path.String()))
	})
	return tenants
}

// TenantByPath looks a tenant of an export up by its workspace path.
func (m *Manager) TenantByPath(export string, path logicalcluster.Path) (Tenant, bool) {
	return found(m.tenants.GetByPath(export, path))
}

// TenantByCluster looks a tenant of an export up by its cluster ID.
func (m *Manager) TenantByCluster(export string, cluster logicalcluster.Name) (Tenant, bool) {
	return m.TenantByName(tenant.NameOf(export, cluster))
}

// TenantByName looks a tenant up by the cluster name in a multicluster-runtime request.
func (m *Manager) TenantByName(name multicluster.ClusterName) (Tenant, bool) {
	return found(m.tenants.Get(name))
}

func found(t *tenant.Tenant) (Tenant, bool) {
	if t == nil {
		return Tenant{}, false
	}
	return publicTenant(t), true
}

func publicTenant(t *tenant.Tenant) Tenant {
	return Tenant{Export: t.Export(), Cluster: t.Cluster, Path: t.Path}
}

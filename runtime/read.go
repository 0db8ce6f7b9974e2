package runtime

import (
	"context"
	"fmt"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// ProviderClient reaches the provider workspace, and reads from a cache. It works before
// Start, and on every replica: it is up to the caller to write only where that is safe.
func (m *Manager) ProviderClient() client.Client { return tenantclient.New(m.provider) }

// ProviderReader asks the provider workspace's server, and needs no right to list and watch.
func (m *Manager) ProviderReader() client.Reader { return tenantclient.APIReader(m.provider) }

// ProviderConfig is for other clients of the provider workspace, such as package publish.
// They share the manager's connections, and so follow its credentials as those are renewed.
func (m *Manager) ProviderConfig() *rest.Config {
	own := m.provider.Endpoint.Pool
	return &rest.Config{Host: own.Config.Host, Transport: own.HTTP.Transport, UserAgent: own.Config.UserAgent, QPS: own.Config.QPS, Burst: own.Config.Burst, RateLimiter: own.Config.RateLimiter}
}

// FollowProvider calls changed with each object of obj's kind in the provider workspace, and then with each change, in order
// and on every replica, until ctx ends. before is nil for a new object, and after for one that is gone; neither may be modified.
// It returns once changed has had all objects. While the kind cannot be listed it waits, and Ready says why.
func (m *Manager) FollowProvider(ctx context.Context, obj client.Object, changed func(before, after client.Object)) error {
	return tenantclient.Follow(ctx, m.provider, obj, changed)
}

// Namespace returns Config.Namespace, or its default.
func (m *Manager) Namespace() string { return m.config.Namespace }

// TenantClient reaches one tenant, and reads from the cache. It writes only on the replica that serves the tenant.
func (m *Manager) TenantClient(t Tenant) (client.Client, error) {
	if found := m.tenants.Get(t.ClusterName()); found != nil {
		return tenantclient.New(found), nil
	}
	return nil, fmt.Errorf("%q is not a tenant: %w", t.ClusterName(), multicluster.ErrClusterNotFound)
}

// IndexField lets lists from the cache match a field of a kind with client.MatchingFields:
// in one tenant, across tenants, and in the provider workspace. Each kind has field names
// of its own, and the first function for one stays.
func (m *Manager) IndexField(obj client.Object, field string, extract client.IndexerFunc) error {
	if obj == nil || field == "" || extract == nil {
		return fmt.Errorf("the index %q needs an object, a field name and a function", field)
	}
	m.setup.RLock()
	defer m.setup.RUnlock()
	return m.coordinator.IndexField(context.Background(), obj, field, extract)
}

// List reads from the caches of all tenants of an export, on all shards that the manager
// serves. owners[i] is the tenant of the list's item i. Rather than give a part of the list, it
// fails while a shard is out of reach. It leaves out tenants that Config.Workspaces
// holds back, and those that have not accepted the claim on the kind.
func (m *Manager) List(ctx context.Context, export string, list client.ObjectList, opts ...client.ListOption) (owners []Tenant, err error) {
	fleet := tenantclient.CrossTenantReader{Tenant: func(cluster logicalcluster.Name) *tenant.Tenant {
		if t := m.tenants.Get(tenant.NameOf(export, cluster)); t != nil && t.MatchesFilter(m.config.Workspaces) {
			return t
		}
		return nil
	}}
	var tenants []*tenant.Tenant
	if fleet.Endpoints, err = m.exports.Endpoints(export); err == nil {
		tenants, err = fleet.List(ctx, list, opts)
	}
	if err != nil {
		return nil, fmt.Errorf("listing across the tenants of export %q: %w", export, err)
	}
	for _, t := range tenants {
		owners = append(owners, publicTenant(t))
	}
	return owners, nil
}

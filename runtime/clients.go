package runtime

import (
	"context"
	"fmt"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// ProviderClient returns a client for the provider workspace, which reads from a cache. It works before Start,
// and it writes on every replica, leader or not. The caller must make sure that such a write is safe.
func (m *Manager) ProviderClient() client.Client { return tenantclient.New(m.provider) }

// ProviderReader returns a reader for the provider workspace that has no cache. Unlike ProviderClient, it can
// get an object without permission to list and watch its kind.
func (m *Manager) ProviderReader() client.Reader { return tenantclient.APIReader(m.provider) }

// ProviderConfig returns a rest.Config for the provider workspace, for use with other packages such as publish.
// Clients that are built from it share the manager's connections, and so pick up its renewed credentials. They
// reach the exports' endpoints as the manager does.
func (m *Manager) ProviderConfig() *rest.Config {
	pool := m.provider.Endpoint.Pool
	return &rest.Config{
		Host:        pool.Config.Host,
		Transport:   m.endpoints.wrap(pool.HTTP.Transport),
		UserAgent:   pool.Config.UserAgent,
		QPS:         pool.Config.QPS,
		Burst:       pool.Config.Burst,
		RateLimiter: pool.Config.RateLimiter,
	}
}

// FollowProvider watches obj's kind in the provider workspace, on every replica. It calls changed with each
// existing object and then with each change, in order, until ctx ends. before is nil for a new object, and
// after is nil for a deleted one. Neither may be modified.
//
// FollowProvider returns once changed has been called for all existing objects. While the kind cannot be
// listed, it blocks, and Ready says why.
func (m *Manager) FollowProvider(ctx context.Context, obj client.Object, changed func(before, after client.Object)) error {
	return tenantclient.Follow(ctx, m.provider, obj, changed)
}

// Namespace returns Config.Namespace, or its default.
func (m *Manager) Namespace() string { return m.config.Namespace }

// TenantClient returns a client for one tenant's workspace, which reads from the cache. Its writes fail unless
// this replica holds the tenant's Lease.
func (m *Manager) TenantClient(t Tenant) (client.Client, error) {
	found := m.tenants.Get(t.ClusterName())
	if found == nil {
		return nil, fmt.Errorf("%q is not a tenant: %w", t.ClusterName(), multicluster.ErrClusterNotFound)
	}
	return tenantclient.New(found), nil
}

// IndexField adds a cache index on a field of obj's kind, for use with client.MatchingFields. The index works
// within a tenant, across tenants, and in the provider workspace. Field names are per kind. If a field has an
// index already, that one is kept.
func (m *Manager) IndexField(obj client.Object, field string, extract client.IndexerFunc) error {
	if obj == nil || field == "" || extract == nil {
		return fmt.Errorf("the index %q needs an object, a field name and a function", field)
	}
	m.schemeMu.RLock()
	defer m.schemeMu.RUnlock()
	return m.coordinator.IndexField(context.Background(), obj, field, extract)
}

// List lists the cached objects of all tenants of an export, on all shards that the manager serves.
// owners[i] is the tenant of item i of the list.
//
// While a shard is unreachable, List returns an error instead of a partial list. It leaves out the tenants that
// Config.Workspaces excludes, and those that have not accepted the claim on the kind. With
// LeaderElection.SplitCache, it also leaves out the tenants of other replicas.
func (m *Manager) List(ctx context.Context, export string, list client.ObjectList, opts ...client.ListOption) (owners []Tenant, err error) {
	tenants, err := m.listAcrossTenants(ctx, export, list, opts)
	if err != nil {
		return nil, fmt.Errorf("listing across the tenants of export %q: %w", export, err)
	}
	return toPublicTenants(tenants), nil
}

func (m *Manager) listAcrossTenants(
	ctx context.Context, export string, list client.ObjectList, opts []client.ListOption,
) ([]*tenant.Tenant, error) {
	endpoints, err := m.exports.Endpoints(export)
	if err != nil {
		return nil, err
	}
	reader := tenantclient.CrossTenantReader{
		Endpoints: endpoints,
		Table:     &m.tenants,
		Filter:    m.config.filter(),
		Scheme:    m.scheme,
		Indexes:   m.provider.Endpoint.Indexes,
	}
	return reader.List(ctx, list, opts)
}

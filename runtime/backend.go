package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/orphans"
	"github.com/bindery-kcp/bindery/runtime/internal/runnable"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// Backends returns the names in Config.Backends, sorted.
func (m *Manager) Backends() []string { return slices.Sorted(maps.Keys(m.backends)) }

// BackendClient returns a client for all namespaces of a backend, or nil if there is none of that name. The
// client has no cache, and writes on every replica.
func (m *Manager) BackendClient(name string) client.Client {
	backend := m.backends[name]
	if backend == nil {
		return nil
	}
	return tenantclient.NewLive(backend)
}

// discoveryTimeout limits each request of a discovery client, whose methods take no context.
const discoveryTimeout = 30 * time.Second

// BackendDiscovery returns a client for a backend's discovery. It has no cache.
func (m *Manager) BackendDiscovery(name string) (discovery.DiscoveryInterface, error) {
	if err := m.checkBackendExists(name); err != nil {
		return nil, err
	}
	pool := m.backends[name].Endpoint.Pool
	return discovery.NewDiscoveryClientForConfigAndClient(pool.Config, &http.Client{Transport: pool.HTTP.Transport, Timeout: discoveryTimeout})
}

func (m *Manager) openBackends(shared endpoint.Shared) error {
	m.backends = map[string]*tenant.Tenant{}
	m.backendTables = map[string]*tenant.Table{}
	m.backendHealth = map[string]*children.Health{}
	for name, cfg := range m.config.Backends {
		ctx := logr.NewContext(context.Background(), m.log.WithValues("backend", name))
		shared.Credentials = transport.Credentials{Config: m.withClientDefaults(cfg)}
		if reload := m.config.ReloadBackend; reload != nil {
			shared.Reload = func() (*rest.Config, error) { return reload(name) }
		}
		address := endpoint.Address{URL: cfg.Host, SingleCluster: logicalcluster.Name(name)}
		e, err := endpoint.Open(ctx, shared, address, nil)
		if err != nil {
			return fmt.Errorf("backend %q: the credentials cannot be used: %w; fix its kubeconfig", name, err)
		}
		m.backends[name] = tenant.Standalone(e)
		m.backendTables[name] = &tenant.Table{FenceOf: func(logicalcluster.Name) *election.Fence { return m.backends[name].Fence }}
		m.backendTables[name].Put(tenant.Observation{Endpoint: e, Cluster: address.SingleCluster, Grants: &tenant.Grants{}})
		m.backendHealth[name] = &children.Health{Name: name, Endpoint: e}
	}
	return nil
}

func (m *Manager) checkBackendExists(name string) error {
	if m.backends[name] == nil {
		return fmt.Errorf("there is no backend %q; add it to Config.Backends, or pass --backend %s=KUBECONFIG", name, name)
	}
	return nil
}

// backendsFor converts a Controller's OwnsIn.
func (m *Manager) backendsFor(ownsIn map[string][]client.Object) ([]children.Backend, error) {
	var backends []children.Backend
	for _, name := range slices.Sorted(maps.Keys(ownsIn)) {
		if err := m.checkBackendExists(name); err != nil {
			return nil, err
		}
		kinds, err := m.kindsOf(ownsIn[name])
		if err != nil {
			return nil, err
		}
		backends = append(backends, children.Backend{
			Name:        name,
			Cluster:     m.backends[name],
			Kinds:       kinds,
			HeldChanged: m.keepers[name].Changed,
			Health:      m.backendHealth[name],
		})
	}
	return backends, nil
}

// addKeepers gives each backend a Keeper for its orphans, which does nothing until a controller uses that backend.
func (m *Manager) addKeepers() {
	m.keepers = map[string]*orphans.Keeper{}
	for name, backend := range m.backends {
		m.keepers[name] = orphans.NewKeeper(orphans.Options{
			Name:         name,
			Backend:      backend,
			Installation: m.config.Installation,
			Retention:    children.Retention(m.config.OrphanRetention),
			Table:        &m.tenants,
			Exports:      m.exports,
			Provider:     m.provider,
			Namespace:    m.config.Namespace,
		})
	}
}

// addBackendCleanup has a backend's Keeper delete or hold the namespaces of an export's tenants after they have left.
// They are not deleted with their last child, because another object may be about to use them.
func (m *Manager) addBackendCleanup(export, backend string) error {
	keeper := m.keepers[backend]
	// The hook has no Workspaces filter, because all controllers of the export share it, and each may have its own.
	err := m.addHook(runnable.Hook{Name: keeper.HookName(), Export: export, Left: keeper.Left, TracksUnbinding: true})
	if err != nil && !errors.Is(err, errHookExists) {
		return err
	}
	if isFirst := keeper.AddExport(export); !isFirst {
		return nil
	}
	return errors.Join(
		m.tasks.Add(runnable.Task{Name: keeper.TaskName(), When: runnable.OnLeader, Run: keeper.Run}),
		m.addHealthTasks(m.backendHealth[backend]),
	)
}

// addHealthTasks has every replica follow a backend's health, and the leader report it.
func (m *Manager) addHealthTasks(health *children.Health) error {
	report := func(ctx context.Context) error {
		return health.Report(ctx, tenantclient.NewLive(m.provider), m.config.Namespace)
	}
	return errors.Join(
		m.tasks.Add(runnable.Task{Name: "bindery.dev/backend-health/" + health.Name, When: runnable.OnEveryReplica, Run: health.Run}),
		m.tasks.Add(runnable.Task{Name: "bindery.dev/backend-report/" + health.Name, When: runnable.OnLeader, Run: report}),
	)
}

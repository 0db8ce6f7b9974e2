package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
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

func (m *Manager) openBackends(shared endpoint.Shared) error {
	m.backends = map[string]*tenant.Tenant{}
	for name, cfg := range m.config.Backends {
		ctx := logr.NewContext(context.Background(), m.log.WithValues("backend", name))
		shared.Credentials = transport.Credentials{Config: m.withClientDefaults(cfg)}
		address := endpoint.Address{URL: cfg.Host, SingleCluster: logicalcluster.Name(name)}
		e, err := endpoint.Open(ctx, shared, address, nil)
		if err != nil {
			return fmt.Errorf("backend %q: the credentials cannot be used: %w; fix its kubeconfig", name, err)
		}
		m.backends[name] = tenant.Standalone(e)
	}
	return nil
}

// backendsFor converts a Controller's OwnsIn.
func (m *Manager) backendsFor(ownsIn map[string][]client.Object) ([]children.Backend, error) {
	var backends []children.Backend
	for _, name := range slices.Sorted(maps.Keys(ownsIn)) {
		if m.backends[name] == nil {
			return nil, fmt.Errorf("there is no backend %q; add it to Config.Backends, or pass --backend %s=KUBECONFIG", name, name)
		}
		kinds, err := m.kindsOf(ownsIn[name])
		if err != nil {
			return nil, err
		}
		backends = append(backends, children.Backend{Name: name, Cluster: m.backends[name], Kinds: kinds})
	}
	return backends, nil
}

// addBackendCleanup adds a hook that deletes a tenant's namespaces in a backend after the tenant has left.
// They are not deleted with their last child, because another object may be about to use them.
func (m *Manager) addBackendCleanup(export string, backend children.Backend) error {
	// The hook has no Workspaces filter, because all controllers of the export share it, and each may have its own.
	err := m.addHook(runnable.Hook{
		Name:   "bindery.dev/backend/" + backend.Name,
		Export: export,
		Left: func(ctx context.Context, record runnable.TenantRecord) error {
			left := children.NewBackendTenant(m.config.Installation, record.ExportID(), record.Cluster)
			return backend.DeleteTenantNamespaces(ctx, left)
		},
	})
	if errors.Is(err, errHookExists) {
		return nil
	}
	return err
}

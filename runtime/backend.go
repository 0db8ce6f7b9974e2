package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/controller"
	"github.com/bindery-kcp/bindery/runtime/internal/runnable"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// Backends returns the names of Config.Backends, in order.
func (m *Manager) Backends() []string { return slices.Sorted(maps.Keys(m.backends)) }

// BackendClient reaches all of a backend, without a cache and on every replica. It is nil for an unknown name.
func (m *Manager) BackendClient(name string) client.Client {
	if m.backends[name] == nil {
		return nil
	}
	return tenantclient.NewLive(m.backends[name])
}

func (m *Manager) useBackends(ownsIn map[string][]client.Object) (uses []children.Backend, _ error) {
	for _, name := range slices.Sorted(maps.Keys(ownsIn)) {
		if m.backends[name] == nil {
			return nil, fmt.Errorf("there is no backend %q; add it to Config.Backends, or pass --backend %s=KUBECONFIG", name, name)
		}
		kinds, err := kindsOf(m, ownsIn[name])
		if err != nil {
			return nil, err
		}
		uses = append(uses, children.Backend{Name: name, Cluster: m.backends[name], Kinds: kinds})
	}
	return uses, nil
}

// vacateBackends has a tenant's namespaces deleted once it has left. Until then, another of its objects may be about to use them.
func (m *Manager) vacateBackends(spec controller.Spec) error {
	for _, use := range spec.Backends {
		// No Workspaces filter applies: each controller may have its own.
		err := m.addHook(runnable.Hook{Name: "bindery.dev/backend/" + use.Name, Export: spec.Export, Left: func(ctx context.Context, r runnable.TenantRecord) error {
			return children.DeleteTenantNamespaces(ctx, use.Cluster, controller.BackendTenantOf(spec.Installation, r.Address, r.Cluster))
		}})
		if err != nil && !errors.Is(err, errHookExists) {
			return err
		}
	}
	return nil
}

package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/runnable"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

var errHookExists = errors.New("the export has a hook of that name; choose another")

// A TenantRequest is what a hook or a task gets for one tenant.
type TenantRequest struct {
	Tenant Tenant
	// Client reaches this tenant only, and reads from the cache.
	Client client.Client
	// APIReader reaches this tenant only, and asks the server.
	APIReader client.Reader
}

// A TenantHook is told of the tenants of an export as they come and go. Each call is retried
// until it succeeds, and must be safe to repeat. Eight tenants' calls run at once.
type TenantHook struct {
	// Name is unique within the export, and part of the hook's records, so keep it. Required.
	Name string
	// Export is required. Naming an export serves it.
	Export string
	// Joined is called when this replica begins to serve a tenant: after it binds, and
	// again after each start or handover. It runs beside the tenant's first reconciles.
	Joined func(context.Context, TenantRequest) error
	// Left is called when live lists show that a tenant's last binding is gone, even if that
	// happened while no replica ran. For that, each tenant is recorded in a ConfigMap in the
	// provider workspace before Joined. Withdraw, a filter and a handover never cause it.
	Left func(context.Context, Tenant) error
}

// AddTenantHook adds a hook, before or after Start.
func (m *Manager) AddTenantHook(h TenantHook) error {
	if h.Name == "" || h.Joined == nil && h.Left == nil {
		return fmt.Errorf("tenant hook %q: it needs a Name, and Joined or Left", h.Name)
	}
	hook := runnable.Hook{Name: h.Name, Export: h.Export, Filter: m.config.Workspaces, Joined: perTenant(h.Joined)}
	if h.Left != nil {
		hook.Left = func(ctx context.Context, r runnable.TenantRecord) error {
			return h.Left(ctx, Tenant{Export: r.Export, Cluster: r.Cluster, Path: r.Path})
		}
	}
	if err := m.addHook(hook); err != nil {
		return fmt.Errorf("tenant hook %q: %w", h.Name, err)
	}
	return m.Serve(h.Export)
}

func (m *Manager) addHook(h runnable.Hook) error {
	if err := checkExport(h.Export); err != nil {
		return err
	}
	if m.stopping() {
		return errStopped
	}
	h.Table, h.Exports, h.Global, h.Log = &m.tenants, m.exports, m.plan.Global, m.log
	h.Provider, h.Namespace, h.Timeout = m.provider, m.config.Namespace, cmp.Or(h.Timeout, m.config.Timeout)
	err := m.tasks.Add(runnable.Task{
		Name: "bindery.dev/hook/" + h.Export + "/" + h.Name, When: runnable.OnEveryReplica,
		Run: func(ctx context.Context) error { return runnable.RunHook(ctx, h) },
	})
	if err != nil {
		return errHookExists
	}
	return nil
}

func perTenant(f func(context.Context, TenantRequest) error) func(context.Context, *tenant.Tenant) error {
	if f == nil {
		return nil
	}
	return func(ctx context.Context, t *tenant.Tenant) error {
		return f(ctx, TenantRequest{Tenant: publicTenant(t), Client: tenantclient.New(t), APIReader: tenantclient.APIReader(t)})
	}
}

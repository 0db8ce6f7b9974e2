package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/runnable"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

var errHookExists = errors.New("the export has a hook of that name; choose another")

// A TenantRequest holds one tenant and its clients, for a TenantHook or a Task.
type TenantRequest struct {
	Tenant Tenant
	// Client reaches only this tenant's workspace. It reads from the cache.
	Client client.Client
	// APIReader reaches only this tenant's workspace. It reads from the server.
	APIReader client.Reader
}

// A TenantHook runs code when a tenant of an export joins or leaves. Each call is retried until it succeeds,
// and must be idempotent. A hook runs for up to eight tenants at once.
type TenantHook struct {
	// Name must be unique within the export. It is stored in the hook's records, so do not change it. Required.
	Name string
	// Export is the name of the APIExport. AddTenantHook starts serving it. Required.
	Export string
	// Joined is called each time that this replica begins to serve a tenant: after the tenant binds, and again
	// after each restart or failover. The tenant's first reconciles do not wait for it.
	Joined func(context.Context, TenantRequest) error
	// Left is called when live lists show that a tenant's last binding is gone, even if that happened while no
	// replica was running. For that, the hook records each tenant in a ConfigMap in the provider workspace
	// before it calls Joined. Left is never called because of Withdraw, a Workspaces filter or a failover.
	Left func(context.Context, Tenant) error
}

// AddTenantHook adds a hook, before or after Start.
func (m *Manager) AddTenantHook(h TenantHook) error {
	if hasFunc := h.Joined != nil || h.Left != nil; h.Name == "" || !hasFunc {
		return fmt.Errorf("tenant hook %q: it needs a Name, and Joined or Left", h.Name)
	}
	hook := runnable.Hook{Name: h.Name, Export: h.Export, Filter: m.config.filter(), Joined: toTenantFunc(h.Joined)}
	if h.Left != nil {
		hook.Left = func(ctx context.Context, record runnable.TenantRecord) error {
			return h.Left(ctx, Tenant{Export: record.Export, Cluster: record.Cluster, Path: record.Path})
		}
	}
	if err := m.addHook(hook); err != nil {
		return fmt.Errorf("tenant hook %q: %w", h.Name, err)
	}
	return m.Serve(h.Export)
}

// RemoveTenantHook removes a hook, as RemoveTask does a task. Left is not called, and the hook's records of its tenants
// stay. So if the hook is added again, it learns of those that have left meanwhile.
func (m *Manager) RemoveTenantHook(ctx context.Context, export, name string) error {
	if strings.HasPrefix(name, ownNamePrefix) {
		return fmt.Errorf("tenant hook %q belongs to the runtime", name)
	}
	if _, err := m.tasks.Remove(ctx, hookTaskName(export, name)); err != nil {
		return fmt.Errorf("tenant hook %q: %w", name, err)
	}
	return nil
}

// addHook connects a hook to the manager, and runs it as a task on every replica.
func (m *Manager) addHook(hook runnable.Hook) error {
	if err := validateExportName(hook.Export); err != nil {
		return err
	}
	if m.isStopping() {
		return errStopped
	}
	hook.Timeout = cmp.Or(hook.Timeout, m.config.Timeout)
	hook.Table = &m.tenants
	hook.Exports = m.exports
	hook.Provider = m.provider
	hook.Namespace = m.config.Namespace
	hook.Global = m.elector.Global
	hook.Log = m.log

	err := m.tasks.Add(runnable.Task{
		Name: hookTaskName(hook.Export, hook.Name),
		When: runnable.OnEveryReplica,
		Run:  func(ctx context.Context) error { return runnable.RunHook(ctx, hook) },
	})
	if err != nil {
		return errHookExists // At this stage, a taken name is the only reason for which Add fails.
	}
	return nil
}

func hookTaskName(export, hook string) string { return "bindery.dev/hook/" + export + "/" + hook }

// toTenantFunc adapts a user's function for one tenant to package runnable. It returns nil for nil.
func toTenantFunc(f func(context.Context, TenantRequest) error) func(context.Context, *tenant.Tenant) error {
	if f == nil {
		return nil
	}
	return func(ctx context.Context, t *tenant.Tenant) error {
		return f(ctx, TenantRequest{Tenant: toPublicTenant(t), Client: tenantclient.New(t), APIReader: tenantclient.APIReader(t)})
	}
}

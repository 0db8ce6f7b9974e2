package runtime

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/backendreport"
	"github.com/bindery-kcp/bindery/internal/records"
	"github.com/bindery-kcp/bindery/runtime/internal/backends"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/deletion"
	"github.com/bindery-kcp/bindery/runtime/internal/orphans"
	"github.com/bindery-kcp/bindery/runtime/internal/runnable"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// This file has the hooks and tasks that clean up after tenants: in backends, and among the manager's records.

// limitHook is stored in records, so it must never change.
const limitHook = "bindery.dev/limit"

// newKeeper returns the Keeper for a backend's orphans, which does nothing until a controller uses that backend.
func (m *Manager) newKeeper(name string, cluster *tenant.Tenant) *orphans.Keeper {
	return orphans.NewKeeper(orphans.Options{
		Name:         name,
		Backend:      cluster,
		Installation: m.config.Installation,
		Retention:    children.Retention(m.config.OrphanRetention),
		Table:        &m.tenants,
		Exports:      m.exports,
		Provider:     m.provider,
		Namespace:    m.config.Namespace,
	})
}

// addBackendCleanup has the Keepers delete or hold the namespaces of an export's tenants after they have left. They are
// not deleted with their last child, because another object may be about to use them. backend may be AnyBackend.
func (m *Manager) addBackendCleanup(export, backend string) error {
	m.backendsMu.Lock()
	defer m.backendsMu.Unlock()
	if backend != AnyBackend {
		b, err := m.backend(backend)
		if err != nil {
			return err
		}
		keeper := m.keepers[backend]
		return errors.Join(m.addCleanupHook(keeper.HookName(), export, keeper.Left), m.keepOrphans(export, b))
	}

	m.placedExports.Insert(export)
	errs := []error{m.placer.Start(), m.addCleanupHook(orphans.PlacementHook, export, m.leaveAllBackends)}
	for _, b := range m.backends.All() {
		errs = append(errs, m.keepOrphans(export, b))
	}
	return errors.Join(errs...)
}

// addCleanupHook adds a hook without a Workspaces filter, because all controllers of the export share it.
func (m *Manager) addCleanupHook(name, export string, left func(context.Context, runnable.TenantRecord) error) error {
	err := m.addHook(runnable.Hook{Name: name, Export: export, Left: left, TracksUnbinding: true})
	if errors.Is(err, errHookExists) {
		return nil
	}
	return err
}

func (m *Manager) leaveAllBackends(ctx context.Context, left runnable.TenantRecord) error {
	m.backendsMu.Lock()
	keepers := slices.Collect(maps.Values(m.keepers))
	m.backendsMu.Unlock()

	var errs []error
	for _, keeper := range keepers {
		errs = append(errs, keeper.Left(ctx, left))
	}
	return errors.Join(append(errs, m.deleteRecords(ctx, records.PlacementType, left))...)
}

func (m *Manager) deleteLimitRecords(ctx context.Context, left runnable.TenantRecord) error {
	return m.deleteRecords(ctx, records.LimitType, left)
}

func (m *Manager) deleteRecords(ctx context.Context, recordType string, left runnable.TenantRecord) error {
	provider := tenantclient.NewLive(m.provider)
	var stored corev1.ConfigMapList
	ofTenant := client.MatchingLabels{records.TypeLabel: recordType, records.ClusterLabel: left.Cluster.String()}
	errs := []error{provider.List(ctx, &stored, client.InNamespace(m.config.Namespace), ofTenant)}

	evidence := deletion.Evidence{Reason: "TenantLeft", Message: "it is only a record, and live lists lack its tenant's binding"}
	for _, record := range stored.Items {
		if records.ExportOf(&record) == left.Export {
			errs = append(errs, deletion.Delete(ctx, provider, &record, evidence))
		}
	}
	return errors.Join(errs...)
}

// keepOrphans has a backend's Keeper look after an export. With its first export, every replica begins to follow the
// backend's health, and the leader to report it. It expects backendsMu to be held.
func (m *Manager) keepOrphans(export string, b backends.Backend) error {
	keeper := m.keepers[b.Name]
	if isFirst := keeper.AddExport(export); !isFirst {
		return nil
	}
	report := func(ctx context.Context) error {
		return b.Health.Report(ctx, tenantclient.NewLive(m.provider), m.config.Namespace)
	}
	return errors.Join(
		m.tasks.Add(runnable.Task{Name: keeper.TaskName(), When: runnable.OnLeader, Run: keeper.Run}),
		m.tasks.Add(runnable.Task{Name: healthTaskName(b.Name), When: runnable.OnEveryReplica, Run: b.Health.Run}),
		m.tasks.Add(runnable.Task{Name: reportTaskName(b.Name), When: runnable.OnLeader, Run: report}),
	)
}

func healthTaskName(backend string) string { return "bindery.dev/backend-health/" + backend }

func reportTaskName(backend string) string { return "bindery.dev/backend-report/" + backend }

// stopKeepingOrphans removes a backend's hooks, tasks and report. It expects backendsMu to be held.
func (m *Manager) stopKeepingOrphans(ctx context.Context, backend string) error {
	keeper := m.keepers[backend]
	delete(m.keepers, backend)
	if len(keeper.ExportNames()) == 0 {
		return nil
	}
	tasks := []string{keeper.TaskName(), healthTaskName(backend), reportTaskName(backend)}
	for _, export := range keeper.ExportNames() {
		tasks = append(tasks, hookTaskName(export, keeper.HookName()))
	}
	var errs []error
	for _, name := range tasks {
		_, err := m.tasks.Remove(ctx, name)
		errs = append(errs, err)
	}

	provider := tenantclient.NewLive(m.provider)
	report, err := records.Get(ctx, provider, m.config.Namespace, backendreport.Report{Name: backend}.ConfigMap("").Name)
	if report != nil {
		err = deletion.Delete(ctx, provider, report, deletion.Evidence{Reason: "ReportOutdated", Message: "its backend has been removed"})
	}
	return errors.Join(append(errs, err)...)
}

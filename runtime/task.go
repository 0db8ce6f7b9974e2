package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/bindery-kcp/bindery/runtime/internal/runnable"
)

// A Stage says when, and on which replicas, a Task runs.
type Stage int

const (
	// OnLeader tasks run each time that this replica acquires the global Lease, and their context ends when
	// it loses that Lease. Without leader election, they run from the start.
	OnLeader = Stage(runnable.OnLeader)
	// OnEveryReplica tasks run from the start, on the leader and on standbys. Use it for servers.
	OnEveryReplica = Stage(runnable.OnEveryReplica)
	// BeforeStart tasks run before anything is served. If one fails, Start returns its error.
	BeforeStart = Stage(runnable.BeforeStart)
	// AtShutdown tasks run on every replica after its last reconcile, while it still has its Leases and clients.
	AtShutdown = Stage(runnable.AtShutdown)
	// AtLastShutdown tasks run after those, but only if no other replica takes over. RunTenant is called for
	// the tenants whose Lease nobody takes, and Run if nobody takes the global Lease. To find that out, the
	// replica releases its Leases, waits for 2.2 retry periods plus 1 s, and takes back those that are still free.
	AtLastShutdown = Stage(runnable.AtLastShutdown)
)

// ownNamePrefix starts the names of the runtime's own tasks and hooks.
const ownNamePrefix = "bindery.dev/"

const defaultShutdownTimeout = 10 * time.Second

// A Task is work that a manager does besides reconciling.
//
// At the stages OnLeader and OnEveryReplica, a Run that fails is restarted with backoff, and Ready fails
// meanwhile. A periodic task is different: its failure is logged and counted, and it runs again at its next time.
type Task struct {
	// Name appears in logs and metrics, and must be unique within a manager. Required.
	Name string
	// When is the task's stage. Default: OnLeader.
	When Stage
	// Every makes the task periodic. Run is first called at once, and RunTenant after one period.
	Every time.Duration
	// Timeout is the deadline of each call's context. At shutdown, it covers the whole task.
	// Default: 10 s at shutdown; Config.Timeout for BeforeStart, periodic tasks and RunTenant; otherwise none.
	Timeout time.Duration

	// Run is the part of the task that concerns no single tenant. Set Run, RunTenant or both.
	Run func(context.Context) error
	// RunTenant is called for each tenant of Export, on the replica that serves that tenant. A failure for one
	// tenant does not affect the others. It can be used with OnLeader, AtShutdown and AtLastShutdown.
	RunTenant func(context.Context, TenantRequest) error
	// Export is the APIExport whose tenants RunTenant is called for. AddTask starts serving it.
	Export string
}

// AddTask adds a task, before or after Start. A BeforeStart task must be added before Start.
func (m *Manager) AddTask(t Task) error {
	if err := m.addTask(t); err != nil {
		return fmt.Errorf("task %q: %w", t.Name, err)
	}
	if t.RunTenant == nil {
		return nil
	}
	return m.Serve(t.Export)
}

// RemoveTask removes a task that AddTask has added, and frees its name. It cancels the task's context, and waits until
// the task has ended or ctx has, so the task itself must not call it. A task that does not exist is no error.
func (m *Manager) RemoveTask(ctx context.Context, name string) error {
	if strings.HasPrefix(name, ownNamePrefix) {
		return fmt.Errorf("task %q belongs to the runtime", name)
	}
	task, _ := m.tasks.Get(name)
	_, err := m.tasks.Remove(ctx, name)
	if hasOwnHook := task.Export != "" && task.RunTenant == nil; hasOwnHook {
		err = errors.Join(err, m.RemoveTenantHook(ctx, task.Export, name))
	}
	if err != nil {
		return fmt.Errorf("task %q: %w", name, err)
	}
	return nil
}

func (t Task) validate() error {
	hasFunc := t.Run != nil || t.RunTenant != nil
	isKnownStage := t.When >= OnLeader && t.When <= AtLastShutdown
	canBePeriodic := t.When == OnLeader || t.When == OnEveryReplica
	switch {
	case t.Name == "" || !hasFunc:
		return errors.New("it needs a Name, and Run or RunTenant")
	case !isKnownStage || t.Every < 0 || t.Timeout < 0:
		return errors.New("its When is unknown, or its Every or Timeout is negative")
	case t.Every > 0 && !canBePeriodic:
		return errors.New("it cannot be periodic at that stage; leave Every out")
	case t.RunTenant == nil:
		return nil
	case t.When == BeforeStart || t.When == OnEveryReplica:
		return errors.New("it has no tenants at that stage; use Run")
	default:
		return validateExportName(t.Export)
	}
}

func (m *Manager) addTask(t Task) error {
	if err := t.validate(); err != nil {
		return err
	}
	if m.isStopping() {
		return errStopped
	}
	spec := runnable.Task{
		Name:      t.Name,
		When:      runnable.Stage(t.When),
		Every:     t.Every,
		Timeout:   cmp.Or(t.Timeout, m.defaultTimeoutOf(t)),
		Run:       t.Run,
		RunTenant: toTenantFunc(t.RunTenant),
	}
	if t.RunTenant != nil {
		spec.Export = t.Export
	}
	runsOncePerTenant := t.RunTenant != nil && t.When == OnLeader && t.Every == 0
	if !runsOncePerTenant {
		return m.tasks.Add(spec)
	}

	// RunTenant is then due each time that this replica begins to serve a tenant, which is when a hook's Joined is.
	hook := runnable.Hook{Name: t.Name, Export: t.Export, Filter: m.config.filter(), Joined: spec.RunTenant, Timeout: t.Timeout}
	spec.RunTenant = nil
	if err := m.tasks.Add(spec); err != nil {
		return err
	}
	return m.addHook(hook)
}

// defaultTimeoutOf returns 0 for a task that may run for as long as the manager does.
func (m *Manager) defaultTimeoutOf(t Task) time.Duration {
	switch {
	case t.When == AtShutdown || t.When == AtLastShutdown:
		return defaultShutdownTimeout
	case t.When == BeforeStart || t.Every > 0:
		return m.config.Timeout
	default:
		return 0
	}
}

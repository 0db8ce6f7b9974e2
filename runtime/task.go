package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bindery-kcp/bindery/runtime/internal/runnable"
)

// A Stage says when and where a Task runs.
type Stage int

const (
	// OnLeader runs each time that this replica gets the global Lease, or at the start
	// if there is no election. Its context ends with the Lease.
	OnLeader = Stage(runnable.OnLeader)
	// OnEveryReplica runs from the start on leaders and standbys alike, as a server does.
	OnEveryReplica = Stage(runnable.OnEveryReplica)
	// BeforeStart runs before anything is served. An error ends Start.
	BeforeStart = Stage(runnable.BeforeStart)
	// AtShutdown runs on every replica after its last reconcile, while it still has its Leases and clients.
	AtShutdown = Stage(runnable.AtShutdown)
	// AtLastShutdown runs after that, for the tenants that no other replica takes over, and its Run if none takes the global Lease.
	// To find that out, the replica releases its Leases, waits 2.2 retry periods plus 1 s, and takes those back that are still free.
	AtLastShutdown = Stage(runnable.AtLastShutdown)
)

// A Task is work beside the controllers. At the stages OnLeader and OnEveryReplica, a
// Run that fails is started again with backoff, and Ready fails meanwhile. If it is
// periodic, the failure is logged and counted, and it runs again at its time.
type Task struct {
	// Name labels logs and metrics, and is unique within a manager. Required.
	Name string
	// When is OnLeader by default.
	When Stage
	// Every makes the task periodic. Run is first called at once, and RunTenant after one period.
	Every time.Duration
	// Timeout ends the context of a call, or of the whole task at shutdown. Default: 10 s
	// at shutdown; none for a Run that is not periodic or a check; otherwise Config.Timeout.
	Timeout time.Duration

	Run func(context.Context) error
	// RunTenant is one tenant's share of the task, on the replica that serves that tenant.
	// Its failure affects no other tenant. It is for OnLeader and the two stages of a shutdown.
	RunTenant func(context.Context, TenantRequest) error
	// Export has the tenants for RunTenant. Naming an export serves it.
	Export string
}

// AddTask adds a task, before or after Start. One for BeforeStart must come before.
func (m *Manager) AddTask(t Task) error {
	if err := m.addTask(t); err != nil {
		return fmt.Errorf("task %q: %w", t.Name, err)
	}
	if t.RunTenant == nil {
		return nil
	}
	return m.Serve(t.Export)
}

func (t Task) validate() error {
	switch {
	case t.Name == "" || t.Run == nil && t.RunTenant == nil:
		return errors.New("it needs a Name, and Run or RunTenant")
	case t.When < OnLeader || t.When > AtLastShutdown || t.Every < 0 || t.Timeout < 0:
		return errors.New("its When is unknown, or its Every or Timeout is negative")
	case t.Every > 0 && t.When >= BeforeStart:
		return errors.New("it cannot be periodic at that stage; leave Every out")
	case t.RunTenant == nil:
		return nil
	case t.When == BeforeStart || t.When == OnEveryReplica:
		return errors.New("it has no tenants at that stage; use Run")
	}
	return checkExport(t.Export)
}

func (m *Manager) addTask(t Task) error {
	if err := t.validate(); err != nil {
		return err
	}
	if m.stopping() {
		return errStopped
	}
	spec := runnable.Task{Name: t.Name, When: runnable.Stage(t.When), Every: t.Every, Timeout: t.Timeout, Run: t.Run, RunTenant: perTenant(t.RunTenant), Export: t.Export}
	switch {
	case t.When >= AtShutdown:
		spec.Timeout = cmp.Or(t.Timeout, 10*time.Second)
	case t.When == BeforeStart || t.Every > 0:
		spec.Timeout = cmp.Or(t.Timeout, m.config.Timeout)
	case t.RunTenant != nil:
		// To become a tenant's leader is to have it join.
		share := runnable.Hook{Name: t.Name, Export: t.Export, Filter: m.config.Workspaces, Joined: spec.RunTenant, Timeout: t.Timeout}
		spec.RunTenant = nil
		if err := m.tasks.Add(spec); err != nil {
			return err
		}
		return m.addHook(share)
	}
	return m.tasks.Add(spec)
}

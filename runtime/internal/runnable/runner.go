package runnable

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/go-logr/logr"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// A Stage says when a task runs. The constants of the same names in package runtime describe them.
type Stage int

// The values are part of the released API, so their order must not change.
const (
	OnLeader Stage = iota
	OnEveryReplica
	BeforeStart
	AtShutdown
	AtLastShutdown
)

// A Runner holds the tasks of a manager, and runs each at its stage.
type Runner struct {
	Log logr.Logger
	// Global is the fence of the tasks that run OnLeader.
	Global *election.Fence
	Table  *tenant.Table
	Filter tenant.Filter

	goroutines async.Group

	mu            sync.Mutex
	tasks         []*runningTask
	checksStarted bool
	// ctx is nil before Start.
	ctx context.Context
}

// Add adds a task, before or after Start. A BeforeStart task must be added before RunChecks.
func (r *Runner) Add(spec Task) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.ContainsFunc(r.tasks, func(t *runningTask) bool { return t.Name == spec.Name }) {
		return errors.New("the manager has one of that name; choose another")
	}
	if spec.When == BeforeStart && r.checksStarted {
		return errors.New("the manager has been started already; add it before that")
	}

	t := &runningTask{Task: spec, log: r.Log.WithValues("task", spec.Name)}
	if spec.AffectsReadiness {
		t.failure.Store(&errNotRunYet)
	}
	r.tasks = append(r.tasks, t)
	if r.ctx != nil {
		r.startTask(r.ctx, t)
	}
	return nil
}

// Remove cancels a task, and waits until it has ended or ctx has. It returns false if there is no task of that name.
func (r *Runner) Remove(ctx context.Context, name string) (existed bool, err error) {
	r.mu.Lock()
	index := slices.IndexFunc(r.tasks, func(t *runningTask) bool { return t.Name == name })
	if index < 0 {
		r.mu.Unlock()
		return false, nil
	}
	t := r.tasks[index]
	r.tasks = slices.Delete(r.tasks, index, index+1)
	cancel := t.cancel
	r.mu.Unlock()
	if cancel == nil {
		return true, nil
	}

	cancel()
	select {
	case <-t.done:
		return true, nil
	case <-ctx.Done():
		return true, fmt.Errorf("it is still ending: %w", ctx.Err())
	}
}

// Get returns the task of a name, if there is one.
func (r *Runner) Get(name string) (Task, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	index := slices.IndexFunc(r.tasks, func(t *runningTask) bool { return t.Name == name })
	if index < 0 {
		return Task{}, false
	}
	return r.tasks[index].Task, true
}

// Has reports whether there is a task for a stage.
func (r *Runner) Has(stage Stage) bool { return len(r.tasksAt(stage)) > 0 }

func (r *Runner) tasksAt(stages ...Stage) []*runningTask {
	r.mu.Lock()
	defer r.mu.Unlock()
	var tasks []*runningTask
	for _, t := range r.tasks {
		if slices.Contains(stages, t.When) {
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// RunChecks runs all BeforeStart tasks, and returns one line for each that fails.
func (r *Runner) RunChecks(ctx context.Context) error {
	r.mu.Lock()
	r.checksStarted = true
	r.mu.Unlock()

	var errs []error
	for _, t := range r.tasksAt(BeforeStart) {
		if err := t.call(ctx, t.log, t.Run); err != nil {
			errs = append(errs, fmt.Errorf("check %q: %w", t.Name, err))
		}
	}
	return errors.Join(errs...)
}

// Start runs the OnLeader and OnEveryReplica tasks until ctx ends. It does not block.
func (r *Runner) Start(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ctx = ctx
	for _, t := range r.tasks {
		r.startTask(ctx, t)
	}
}

// Wait returns when all tasks that Start has started have ended.
func (r *Runner) Wait() { r.goroutines.Close() }

func (r *Runner) startTask(ctx context.Context, t *runningTask) {
	// The series is created at 0, because Prometheus sees no increase in a series that starts at 1.
	taskFailuresTotal.WithLabelValues(t.Name)
	if t.When != OnLeader && t.When != OnEveryReplica {
		return
	}
	ctx, t.cancel = context.WithCancel(ctx)
	t.done = make(chan struct{})
	if started := r.goroutines.Go(func() { r.runUntilDone(ctx, t) }); !started {
		close(t.done)
	}
}

func (r *Runner) runUntilDone(ctx context.Context, t *runningTask) {
	defer close(t.done)
	var forTenants sync.WaitGroup
	defer forTenants.Wait()
	if t.RunTenant != nil {
		forTenants.Go(func() { r.newTenantRuns(t).runPeriodically(ctx) })
	}
	if t.Run != nil && t.When == OnEveryReplica {
		t.runWithRetries(ctx)
	}
	if t.Run != nil && t.When == OnLeader {
		r.Global.RunEachTerm(ctx, t.runWithRetries)
	}
}

// Shutdown runs the tasks of AtShutdown or AtLastShutdown in parallel, each until its timeout.
func (r *Runner) Shutdown(ctx context.Context, stage Stage) {
	var running sync.WaitGroup
	for _, t := range r.tasksAt(stage) {
		running.Go(func() { r.runAtShutdown(ctx, t) })
	}
	running.Wait()
}

func (r *Runner) runAtShutdown(ctx context.Context, t *runningTask) {
	ctx, cancel := context.WithTimeout(ctx, t.Timeout)
	defer cancel()
	if t.RunTenant != nil {
		r.newTenantRuns(t).runOnceAtShutdown(ctx)
	}
	// For AtLastShutdown, the global fence allows writes only if no other replica has taken the global Lease.
	runsOnThisReplica := t.When == AtShutdown || r.Global.AllowsWrites()
	if t.Run != nil && runsOnThisReplica {
		t.reportFailure(ctx, t.log, t.call(ctx, t.log, t.Run))
	}
}

// Err returns one line for each task that should be running or have succeeded on this replica, and is failing.
func (r *Runner) Err() error {
	var errs []error
	for _, t := range r.tasksAt(OnLeader, OnEveryReplica) {
		runsOnThisReplica := t.When == OnEveryReplica || r.Global.IsOpen()
		if failure := t.failure.Load(); failure != nil && runsOnThisReplica {
			errs = append(errs, fmt.Errorf("task %q: %w", t.Name, *failure))
		}
	}
	return errors.Join(errs...)
}

package runnable

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// tenantWorkers is the number of tenants for which a task's RunTenant can run at once.
const tenantWorkers = 8

// tenantRuns calls one task's RunTenant for each tenant.
type tenantRuns struct {
	task    *runningTask
	table   *tenant.Table
	filter  tenant.Filter
	workers errgroup.Group
	// inProgress holds the names of the tenants whose call has not returned yet.
	inProgress sync.Map
}

func (r *Runner) newTenantRuns(t *runningTask) *tenantRuns {
	runs := &tenantRuns{task: t, table: r.Table, filter: r.Filter}
	runs.workers.SetLimit(tenantWorkers)
	return runs
}

// runPeriodically runs the task for the tenants whose fence is open, after each period, until ctx ends.
func (r *tenantRuns) runPeriodically(ctx context.Context) {
	defer r.wait()
	for async.Sleep(ctx, r.task.Every) {
		r.startForAllTenants(ctx, r.runIfFenceIsOpen)
	}
}

// runOnceAtShutdown runs the task for the tenants whose Lease this replica still holds.
func (r *tenantRuns) runOnceAtShutdown(ctx context.Context) {
	r.startForAllTenants(ctx, r.runIfFenceAllowsWrites)
	r.wait()
}

// startForAllTenants calls run for each tenant on a worker. It skips a tenant whose previous call has not
// returned, so that a tenant whose calls hang uses only one worker.
func (r *tenantRuns) startForAllTenants(ctx context.Context, run func(context.Context, *tenant.Tenant)) {
	for _, t := range r.table.List(r.task.Export) {
		if ctx.Err() != nil {
			r.task.reportFailure(ctx, r.task.log, fmt.Errorf("the task has not run for every tenant: %w", ctx.Err()))
			return
		}
		if _, stillRunning := r.inProgress.LoadOrStore(t.Name, true); stillRunning {
			continue
		}
		r.workers.Go(func() error {
			defer r.inProgress.Delete(t.Name)
			run(ctx, t)
			return nil
		})
	}
}

func (r *tenantRuns) wait() { _ = r.workers.Wait() } // The workers report their own failures.

func (r *tenantRuns) runIfFenceIsOpen(ctx context.Context, t *tenant.Tenant) {
	t.Fence.RunIfOpen(ctx, func(ctx context.Context) { r.run(ctx, t) })
}

func (r *tenantRuns) runIfFenceAllowsWrites(ctx context.Context, t *tenant.Tenant) {
	if t.Fence.AllowsWrites() {
		r.run(ctx, t)
	}
}

func (r *tenantRuns) run(ctx context.Context, t *tenant.Tenant) {
	log := t.Logger(r.task.log)
	// The filter is the user's code too, so it runs where a panic is caught.
	err := r.task.call(ctx, log, func(ctx context.Context) error {
		if !t.MatchesFilter(r.filter) {
			return nil
		}
		return r.task.RunTenant(ctx, t)
	})
	if !t.Lifetime.Ended() {
		r.task.reportFailure(ctx, log, err)
	}
}

package runnable

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

const tenantWorkers = 8

// shares runs one task's RunTenant for each tenant.
type tenantRuns struct {
	*Runner
	entry   *entry
	workers errgroup.Group
	busy    sync.Map
}

func (r *Runner) newShares(e *entry) *tenantRuns {
	s := &tenantRuns{Runner: r, entry: e}
	s.workers.SetLimit(tenantWorkers)
	return s
}

// begin starts a round, for the tenants that admit calls f for. It passes over one that is still in the last round.
func (s *tenantRuns) begin(ctx context.Context, admit func(t *tenant.Tenant, f func(context.Context))) {
	e := s.entry
	for _, t := range s.Table.List(e.Export) {
		if ctx.Err() != nil {
			e.report(ctx, e.log, fmt.Errorf("not every tenant has had its share: %w", ctx.Err()))
			return
		}
		if _, busy := s.busy.LoadOrStore(t.Name, true); !busy {
			s.workers.Go(func() error {
				defer s.busy.Delete(t.Name)
				admit(t, func(ctx context.Context) { s.run(ctx, t) })
				return nil
			})
		}
	}
}

func (s *tenantRuns) run(ctx context.Context, t *tenant.Tenant) {
	e := s.entry
	err := e.call(ctx, t.Logger(e.log), func(ctx context.Context) error {
		if !t.MatchesFilter(s.Filter) {
			return nil
		}
		return e.RunTenant(ctx, t)
	})
	if t.Err() == nil {
		e.report(ctx, t.Logger(e.log), err)
	}
}

func (s *tenantRuns) wait() { _ = s.workers.Wait() } // Each failure has been reported.

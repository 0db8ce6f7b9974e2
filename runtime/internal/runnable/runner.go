// Package runnable runs a manager's tasks, each at its stage, and retries them.
package runnable

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// Stage says when a task runs.
type Stage int

// The front door has the same constants, and explains them.
const (
	OnLeader Stage = iota
	OnEveryReplica
	BeforeStart
	AtShutdown
	AtLastShutdown
)

const (
	// steadyAfter is how long a task that has failed must run before it counts as mended.
	steadyAfter = 3 * time.Second
)

var (
	failures = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "bindery_task_failures_total",
		Help: "Failed runs of a task, or of one tenant's share of it.",
	}, []string{"task"})

	errNotYet = errors.New("it has not run yet")
)

// A Task has Run, RunTenant or both.
type Task struct {
	Name           string
	When           Stage
	Every, Timeout time.Duration
	Run            func(context.Context) error
	// RunTenant is for a periodic task, or one at shutdown.
	RunTenant func(context.Context, *tenant.Tenant) error
	Export    string
	// Vital makes a periodic task count towards readiness, and be retried before its time.
	AffectsReadiness bool
}

type entry struct {
	Task
	log logr.Logger
	err atomic.Pointer[error]
}

// A Runner holds the tasks of a manager.
type Runner struct {
	Log    logr.Logger
	Global *election.Fence
	Table  *tenant.Table
	Filter func(path string) bool

	running async.Group
	mu      sync.Mutex
	tasks   []*entry
	checked bool
	ctx     context.Context
}

// Add takes a task at any time, but one for BeforeStart only until Check.
func (r *Runner) Add(t Task) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.ContainsFunc(r.tasks, func(e *entry) bool { return e.Name == t.Name }) {
		return errors.New("the manager has one of that name; choose another")
	}
	if t.When == BeforeStart && r.checked {
		return errors.New("the manager has been started already; add it before that")
	}
	e := &entry{Task: t, log: r.Log.WithValues("task", t.Name)}
	if r.tasks = append(r.tasks, e); t.AffectsReadiness {
		e.err.Store(&errNotYet)
	}
	if r.ctx != nil {
		r.launch(e)
	}
	return nil
}

func (r *Runner) at(stages ...Stage) []*entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.tasks), func(e *entry) bool { return !slices.Contains(stages, e.When) })
}

// Check runs all tasks of BeforeStart, and returns a line for each that fails.
func (r *Runner) RunChecks(ctx context.Context) error {
	r.mu.Lock()
	r.checked = true
	r.mu.Unlock()
	var errs []error
	for _, e := range r.at(BeforeStart) {
		if err := e.call(ctx, e.log, e.Run); err != nil {
			errs = append(errs, fmt.Errorf("check %q: %w", e.Name, err))
		}
	}
	return errors.Join(errs...)
}

// Start runs the other tasks until ctx ends.
func (r *Runner) Start(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ctx = ctx
	for _, e := range r.tasks {
		r.launch(e)
	}
}

// Wait returns when all tasks have ended.
func (r *Runner) Wait() { r.running.Close() }

// Has reports whether there is a task at a stage.
func (r *Runner) Has(stage Stage) bool { return len(r.at(stage)) > 0 }

// Shutdown runs the tasks of one of its stages side by side, each until its timeout.
func (r *Runner) Shutdown(ctx context.Context, stage Stage) {
	var running sync.WaitGroup
	for _, e := range r.at(stage) {
		running.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, e.Timeout)
			defer cancel()
			if e.RunTenant != nil {
				s := r.newShares(e)
				s.begin(ctx, func(t *tenant.Tenant, f func(context.Context)) {
					if t.Fence.AllowsWrites() {
						f(ctx)
					}
				})
				s.wait()
			}
			if e.Run != nil && (stage == AtShutdown || r.Global.AllowsWrites()) {
				e.report(ctx, e.log, e.call(ctx, e.log, e.Run))
			}
		})
	}
	running.Wait()
}

// Err has a line for each task that should be running or done, and is not.
func (r *Runner) Err() error {
	var errs []error
	for _, e := range r.at(OnLeader, OnEveryReplica) {
		if err := e.err.Load(); err != nil && (e.When == OnEveryReplica || r.Global.IsOpen()) {
			errs = append(errs, fmt.Errorf("task %q: %w", e.Name, *err))
		}
	}
	return errors.Join(errs...)
}

func (r *Runner) launch(e *entry) {
	failures.WithLabelValues(e.Name) // Prometheus sees no increase in a series that starts at 1.
	ctx := r.ctx
	switch {
	case e.When >= BeforeStart:
		return
	case e.Run == nil:
	case e.When == OnEveryReplica:
		r.running.Go(func() { e.repeat(ctx) })
	default:
		r.running.Go(func() {
			for r.Global.RunTerm(ctx, e.repeat) { // Each call is one term as leader.
			}
		})
	}
	if e.RunTenant != nil {
		r.running.Go(func() {
			s := r.newShares(e)
			defer s.wait()
			for async.Sleep(ctx, e.Every) {
				s.begin(ctx, func(t *tenant.Tenant, f func(context.Context)) { t.Fence.RunIfOpen(ctx, f) })
			}
		})
	}
}

// repeat runs a task until it succeeds, and a periodic one again and again.
func (e *entry) repeat(ctx context.Context) {
	backoff := async.NewBackoff()
	for {
		began, failed := time.Now(), e.err.Load()
		steady := time.AfterFunc(steadyAfter, func() {
			if !e.AffectsReadiness {
				e.err.CompareAndSwap(failed, nil)
			}
		})
		err := e.call(ctx, e.log, e.Run)
		if steady.Stop(); ctx.Err() != nil {
			return
		}
		e.report(ctx, e.log, err)
		if err == nil || time.Since(began) > time.Minute {
			backoff = async.NewBackoff()
		}
		pause := e.Every - time.Since(began)
		if err != nil && (e.Every == 0 || e.AffectsReadiness) {
			e.err.Store(&err)
			pause = backoff.Step()
		} else if e.err.Store(nil); e.Every == 0 {
			return
		}
		if !async.Sleep(ctx, pause) {
			return
		}
	}
}

func (e *entry) call(ctx context.Context, log logr.Logger, f func(context.Context) error) error {
	if ctx = logr.NewContext(ctx, log); e.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, e.Timeout)
		defer cancel()
	}
	return async.CatchPanic(func() error { return f(ctx) })
}

func (e *entry) report(ctx context.Context, log logr.Logger, err error) {
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		failures.WithLabelValues(e.Name).Inc()
		log.Error(err, "A task has failed")
	}
}

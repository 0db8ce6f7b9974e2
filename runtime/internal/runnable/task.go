package runnable

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

const (
	// healthyAfter is how long a task that has failed must run again before it counts as healthy. A task
	// such as a server never returns, so it cannot show its recovery by succeeding.
	healthyAfter = 3 * time.Second
	// resetBackoffAfter is how long a run must last for its failure to start a new backoff.
	resetBackoffAfter = time.Minute
)

var (
	taskFailuresTotal = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "bindery_task_failures_total",
		Help: "Failed runs of a task, or of one tenant's share of it.",
	}, []string{"task"})

	errNotRunYet = errors.New("it has not run yet")
)

// A Task has Run, RunTenant or both.
type Task struct {
	Name string
	When Stage
	// Every, if set, makes the task periodic.
	Every time.Duration
	// Timeout, if set, limits each call. At shutdown it limits the whole task.
	Timeout time.Duration
	Run     func(context.Context) error
	// RunTenant is called for each tenant of Export. Only periodic tasks and those at shutdown can have it.
	RunTenant func(context.Context, *tenant.Tenant) error
	Export    string
	// AffectsReadiness treats a periodic task's failure like that of any other task: it makes the manager
	// unready, and is retried with backoff. The manager is also unready until the first success.
	AffectsReadiness bool
}

// A runningTask is a Task with its state.
type runningTask struct {
	Task
	log logr.Logger
	// failure is the error that makes the manager unready, or nil.
	failure atomic.Pointer[error]
	// cancel ends the task, and done is closed once it has ended. Both are nil until it is started.
	cancel context.CancelFunc
	done   chan struct{}
}

// runWithRetries calls Run until it succeeds. If the task is periodic, it goes on until ctx ends.
func (t *runningTask) runWithRetries(ctx context.Context) {
	isPeriodic := t.Every > 0
	backoff := async.NewBackoff()
	for {
		began := time.Now()
		err := t.runOnce(ctx)
		if ctx.Err() != nil {
			return
		}
		t.reportFailure(ctx, t.log, err)
		if err == nil || time.Since(began) > resetBackoffAfter {
			backoff = async.NewBackoff()
		}

		var delay time.Duration
		if needsRetry := err != nil && (!isPeriodic || t.AffectsReadiness); needsRetry {
			t.failure.Store(&err)
			delay = backoff.Step()
		} else {
			t.failure.Store(nil)
			if !isPeriodic {
				return
			}
			delay = t.Every - time.Since(began)
		}
		if !async.Sleep(ctx, delay) {
			return
		}
	}
}

// runOnce calls Run, and clears an earlier failure if the call lasts for healthyAfter.
func (t *runningTask) runOnce(ctx context.Context) error {
	if !t.AffectsReadiness {
		earlier := t.failure.Load()
		timer := time.AfterFunc(healthyAfter, func() { t.failure.CompareAndSwap(earlier, nil) })
		defer timer.Stop()
	}
	return t.call(ctx, t.log, t.Run)
}

// call calls one of the user's functions with the task's timeout and the given logger.
func (t *runningTask) call(ctx context.Context, log logr.Logger, f func(context.Context) error) error {
	ctx = logr.NewContext(ctx, log)
	if t.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.Timeout)
		defer cancel()
	}
	return async.CatchPanic(func() error { return f(ctx) })
}

// CountFailure counts a failure of a task that goes on running.
func CountFailure(task string) { taskFailuresTotal.WithLabelValues(task).Inc() }

// reportFailure logs and counts err, unless it is nil or the task was cancelled.
func (t *runningTask) reportFailure(ctx context.Context, log logr.Logger, err error) {
	if err == nil || errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	taskFailuresTotal.WithLabelValues(t.Name).Inc()
	log.Error(err, "A task has failed")
}

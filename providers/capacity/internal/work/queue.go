package work

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

const (
	// Workers is how many names of one batch are processed concurrently.
	Workers = 16

	minBackoff = 20 * time.Millisecond
	maxBackoff = 10 * time.Second
	// maxRequeueDelay caps a timer. Deadlines are wall-clock times, and a timer does not notice when the clock is set.
	maxRequeueDelay = time.Hour
)

// A SyncFunc processes one name, and returns when to process it again. Zero means only after the next Add.
type SyncFunc func(ctx context.Context, name string) (requeueAfter time.Duration, err error)

// A Queue is a set of names that wait to be processed. It is safe for concurrent use.
//
// Unlike client-go's work queue, it hands out all waiting names as one batch. The owner of several Queues can
// therefore finish one kind of work before it starts the next.
type Queue struct {
	logKey  string
	signal  Signal
	backoff workqueue.TypedRateLimiter[string]

	mu      sync.Mutex
	pending sets.Set[string]
	timers  map[string]*time.Timer
}

// NewQueue returns a Queue that notifies signal whenever a name is added. Its timers stop when ctx ends.
// logKey is the key under which a name appears in the log.
func NewQueue(ctx context.Context, logKey string, signal Signal) *Queue {
	q := &Queue{
		logKey:  logKey,
		signal:  signal,
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[string](minBackoff, maxBackoff),
		pending: sets.New[string](),
		timers:  map[string]*time.Timer{},
	}
	context.AfterFunc(ctx, q.stopTimers)
	return q
}

func (q *Queue) stopTimers() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, timer := range q.timers {
		timer.Stop()
	}
}

// Add enqueues a name.
func (q *Queue) Add(name string) {
	q.mu.Lock()
	q.pending.Insert(name)
	q.mu.Unlock()
	q.signal.Notify()
}

// ProcessBatch calls syncFn for each name that is waiting now, and returns when all those calls have returned.
// A name that fails is retried with backoff.
func (q *Queue) ProcessBatch(ctx context.Context, syncFn SyncFunc) {
	q.mu.Lock()
	names := q.pending.UnsortedList()
	q.pending = sets.New[string]()
	q.mu.Unlock()

	workqueue.ParallelizeUntil(ctx, Workers, len(names), func(i int) {
		q.process(ctx, names[i], syncFn)
	})
}

func (q *Queue) process(ctx context.Context, name string, syncFn SyncFunc) {
	requeueAfter, err := syncFn(ctx, name)
	if err == nil {
		q.backoff.Forget(name)
		q.requeue(ctx, name, requeueAfter)
		return
	}

	// A conflict is routine, and so is an error at shutdown.
	if !ledger.IsStale(err) && ctx.Err() == nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Reconciling has failed; retrying", q.logKey, name)
	}
	q.requeue(ctx, name, q.backoff.When(name))
}

// requeue replaces the timer of a name. A delay of zero only removes it.
func (q *Queue) requeue(ctx context.Context, name string, delay time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if timer := q.timers[name]; timer != nil {
		timer.Stop()
		delete(q.timers, name)
	}
	if delay != 0 && ctx.Err() == nil {
		q.timers[name] = time.AfterFunc(min(delay, maxRequeueDelay), func() { q.Add(name) })
	}
}

// Run processes batches until ctx ends, with a pause after each.
func (q *Queue) Run(ctx context.Context, pause time.Duration, syncFn SyncFunc) {
	for q.signal.Wait(ctx) {
		q.ProcessBatch(ctx, syncFn)
		Sleep(ctx, pause)
	}
}

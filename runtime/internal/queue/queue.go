package queue

import (
	"container/heap"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

// Each tenant has a retry budget: retryBurst retries at once, and after that one per retryInterval.
const (
	retryBurst    = 100
	retryInterval = 100 * time.Millisecond
)

// MaxRetryDelay is the longest that a tenant's retry budget delays a retry.
const MaxRetryDelay = 5 * time.Minute

// Options configure a Queue.
type Options[T comparable] struct {
	// Name labels the metrics.
	Name string
	// TenantOf returns the tenant that a key belongs to.
	TenantOf func(T) string
	// Limiter gives the backoff of each key.
	Limiter workqueue.TypedRateLimiter[T]
	// Workers is the number of workers. If it is 0, the queue counts the goroutines that call Get.
	Workers int
	// WorkersPerTenant is the most workers that one tenant may use. Default: three quarters of them.
	WorkersPerTenant int
}

// A Queue is a priorityqueue.PriorityQueue that is fair between tenants. It has no goroutine, and has
// timers only while an item is delayed or being processed.
type Queue[T comparable] struct {
	tenantOf func(T) string
	limiter  workqueue.TypedRateLimiter[T]
	metrics  *queueMetrics
	// created is the zero point of all times in the queue, which are stored as durations to save memory.
	created time.Time

	mu sync.Mutex
	// itemAvailable is signalled when Get may succeed, and allDone when no item is being processed.
	itemAvailable sync.Cond
	allDone       sync.Cond
	tenants       map[string]*tenantQueue[T]
	scheduler     scheduler[T]
	// delayed holds the items that are not due yet, and delayTimer fires for the earliest.
	delayed    byDueTime[T]
	delayTimer *time.Timer
	// processing holds the items between Get and Done, and metricsTimer publishes their age.
	processing   map[*item[T]]struct{}
	metricsTimer *time.Timer
	// sequence numbers the items as they are added, so that equal items are served first in, first out.
	sequence    uint64
	readyCount  int
	idleWorkers int
	stopped     bool
}

var _ priorityqueue.PriorityQueue[string] = (*Queue[string])(nil)

// New returns an empty queue.
func New[T comparable](opts Options[T]) *Queue[T] {
	q := &Queue[T]{
		tenantOf:   opts.TenantOf,
		limiter:    opts.Limiter,
		metrics:    newQueueMetrics(opts.Name),
		created:    time.Now(),
		tenants:    map[string]*tenantQueue[T]{},
		scheduler:  scheduler[T]{workers: opts.Workers, workersPerTenant: opts.WorkersPerTenant},
		processing: map[*item[T]]struct{}{},
	}
	q.itemAvailable.L = &q.mu
	q.allDone.L = &q.mu
	return q
}

func (q *Queue[T]) now() time.Duration { return time.Since(q.created) }

// Get implements workqueue.TypedInterface.
func (q *Queue[T]) Get() (key T, shutdown bool) {
	key, _, shutdown = q.GetWithPriority()
	return key, shutdown
}

// GetWithPriority blocks until some tenant has a key that may be processed, and returns that key.
func (q *Queue[T]) GetWithPriority() (key T, priority int, shutdown bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	knownWorkers := q.scheduler.busyWorkers + q.idleWorkers + 1
	q.scheduler.workers = max(q.scheduler.workers, knownWorkers)

	for !q.stopped {
		if it := q.scheduler.next(); it != nil {
			q.startProcessing(it)
			return it.key, it.priority, false
		}
		q.idleWorkers++
		q.itemAvailable.Wait()
		q.idleWorkers--
	}
	return key, 0, true
}

func (q *Queue[T]) startProcessing(it *item[T]) {
	it.processing = true
	it.started = q.now()
	q.metrics.queueDuration.Observe((it.started - it.due).Seconds())
	q.removeWaiting(it)
	q.processing[it] = struct{}{}
	if q.metricsTimer == nil {
		q.metricsTimer = time.AfterFunc(metricsPeriod, q.updateUnfinishedWork)
	}
	q.signalIdleWorker()
}

// Done marks a key as processed. If it was added again meanwhile, it can now be returned by Get.
func (q *Queue[T]) Done(key T) {
	tenantName := q.tenantOf(key)
	q.mu.Lock()
	defer q.mu.Unlock()
	tenant := q.tenants[tenantName]
	if tenant == nil {
		return
	}
	it := tenant.items[key]
	if it == nil || !it.processing {
		return
	}

	it.processing = false
	delete(q.processing, it)
	q.metrics.workDuration.Observe((q.now() - it.started).Seconds())
	if it.state == ready {
		heap.Push(tenant.heapFor(it), it)
	}
	q.scheduler.releaseWorker(tenant, q.now())
	q.deleteIfUnused(it)

	q.signalIdleWorker()
	if len(q.processing) == 0 {
		q.allDone.Broadcast()
	}
}

func (q *Queue[T]) signalIdleWorker() {
	if q.idleWorkers > 0 && q.scheduler.hasNext() {
		q.itemAvailable.Signal()
	}
}

// deleteIfUnused forgets an item that is neither waiting nor being processed, and a tenant without items.
func (q *Queue[T]) deleteIfUnused(it *item[T]) {
	if it.state != notWaiting || it.processing {
		return
	}
	delete(it.tenant.items, it.key)
	if len(it.tenant.items) == 0 {
		delete(q.tenants, it.tenant.name)
	}
}

// DropTenant removes all of a tenant's waiting keys, and resets their backoff.
func (q *Queue[T]) DropTenant(name string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if tenant := q.tenants[name]; tenant != nil {
		q.dropItems(tenant)
	}
}

func (q *Queue[T]) dropItems(tenant *tenantQueue[T]) {
	for _, it := range tenant.items {
		q.removeWaiting(it)
		q.limiter.Forget(it.key)
		q.deleteIfUnused(it)
	}
	q.scheduler.update(tenant)
}

// Forget resets the backoff of a key.
func (q *Queue[T]) Forget(key T) { q.limiter.Forget(key) }

// NumRequeues returns how often a key has been retried since Forget.
func (q *Queue[T]) NumRequeues(key T) int { return q.limiter.NumRequeues(key) }

// Len returns the number of keys that are due. Delayed keys do not count.
func (q *Queue[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.readyCount
}

// ShutDown drops all waiting keys, and makes every call of Get return.
func (q *Queue[T]) ShutDown() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopped = true
	for _, tenant := range q.tenants {
		q.dropItems(tenant)
	}
	if q.delayTimer != nil {
		q.delayTimer.Stop()
	}
	if q.metricsTimer != nil {
		q.metricsTimer.Stop()
	}
	q.metrics.unfinishedWork.Set(0)
	q.metrics.longestRunning.Set(0)
	q.itemAvailable.Broadcast()
}

// ShutDownWithDrain calls ShutDown, and then waits until every key that is being processed is done.
func (q *Queue[T]) ShutDownWithDrain() {
	q.ShutDown()
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.processing) > 0 {
		q.allDone.Wait()
	}
}

// ShuttingDown reports whether ShutDown has been called.
func (q *Queue[T]) ShuttingDown() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.stopped
}

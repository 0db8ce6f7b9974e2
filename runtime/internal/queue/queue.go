// Package queue is a controller work queue in which tenants take turns.
//
// It keeps the promises of controller-runtime's priority queue: a key waits at
// most once, with its highest priority and earliest time, and never runs twice
// at once. No operation looks at a lane other than its own and the heads of four lists.
package queue

import (
	"container/heap"
	"math"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

// Each tenant may retry retryBurst times at once, and then once per retryInterval.
// MaxRetryDelay bounds the wait that follows from that.
const (
	retryBurst    = 100
	retryInterval = 100 * time.Millisecond
	MaxRetryDelay = 5 * time.Minute
)

// Options configure a Queue.
type Options[T comparable] struct {
	// Name labels the metrics.
	Name     string
	TenantOf func(T) string
	// Limiter gives the backoff of a key.
	Limiter workqueue.TypedRateLimiter[T]
	// Workers is their number. If it is 0, the queue counts those that call Get.
	Workers int
	// WorkersPerTenant is the most that one tenant may hold. Default: three quarters.
	WorkersPerTenant int
}

// A Queue has no goroutine, and a timer only while an item is delayed or running.
type Queue[T comparable] struct {
	tenantOf func(T) string
	limiter  workqueue.TypedRateLimiter[T]
	metrics  *queueMetrics
	epoch    time.Time

	mu        sync.Mutex
	work      sync.Cond // an item may be available
	drained   sync.Cond // nothing is running
	tenants   map[string]*tenantQueue[T]
	scheduler scheduler[T]
	delays    byDue[T]
	timer     *time.Timer
	active    map[*item[T]]struct{}
	sampler   *time.Timer
	order     uint64
	ready     int
	waiting   int
	stopped   bool
}

var _ priorityqueue.PriorityQueue[string] = (*Queue[string])(nil)

// New returns an empty queue.
func New[T comparable](opts Options[T]) *Queue[T] {
	q := &Queue[T]{
		tenantOf: opts.TenantOf, limiter: opts.Limiter, metrics: newMeters(opts.Name), epoch: time.Now(),
		tenants: map[string]*tenantQueue[T]{}, active: map[*item[T]]struct{}{},
		scheduler: scheduler[T]{workers: opts.Workers, perTenant: opts.WorkersPerTenant},
	}
	q.work.L, q.drained.L = &q.mu, &q.mu
	return q
}

func (q *Queue[T]) now() time.Duration { return time.Since(q.epoch) }

// Add queues a key at priority 0.
func (q *Queue[T]) Add(key T) { q.AddWithPriority(key, 0) }

// Push queues a key at a priority.
func (q *Queue[T]) AddWithPriority(key T, priority int) { q.add(key, priority, 0, false) }

// AddAfter queues a key after a delay.
func (q *Queue[T]) AddAfter(key T, delay time.Duration) { q.add(key, 0, delay, false) }

// AddRateLimited queues a key once its backoff and its tenant's retry budget allow.
func (q *Queue[T]) AddRateLimited(key T) {
	q.AddWithOpts(priorityqueue.AddOpts{RateLimited: true}, key)
}

// AddWithOpts implements priorityqueue.PriorityQueue.
func (q *Queue[T]) AddWithOpts(opts priorityqueue.AddOpts, keys ...T) {
	priority := 0
	if opts.Priority != nil {
		priority = *opts.Priority
	}
	for _, key := range keys {
		delay := opts.After
		if opts.RateLimited {
			if backoff := q.limiter.When(key); delay <= 0 || backoff < delay {
				delay = backoff
			}
		}
		q.add(key, priority, delay, opts.RateLimited)
	}
}

func (q *Queue[T]) add(key T, priority int, delay time.Duration, retry bool) {
	tenant, now := q.tenantOf(key), q.now()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stopped {
		return
	}
	l := q.tenants[tenant]
	if l == nil {
		l = &tenantQueue[T]{tenant: tenant, items: map[T]*item[T]{}}
		q.tenants[tenant] = l
	}
	it := l.items[key]
	if it == nil {
		it = &item[T]{key: key, tenantQueue: l}
		l.items[key] = it
	}
	if retry {
		const allowance = retryBurst * retryInterval
		l.retryDebt = min(max(l.retryDebt, now)+retryInterval, now+allowance+MaxRetryDelay)
		delay = max(delay, l.retryDebt-allowance-now)
	}
	if delay > 0 {
		q.metrics.retries.Inc()
	}
	due := now + min(max(delay, 0), math.MaxInt64-now)
	switch it.state {
	case ready:
		if priority > it.priority {
			q.unqueue(it)
			q.enqueue(it, priority, it.due)
		}
		return
	case delayed:
		priority, due = max(priority, it.priority), min(due, it.due)
		q.unqueue(it)
	}
	if due <= now {
		q.metrics.adds.Inc()
		q.enqueue(it, priority, now)
		return
	}
	q.order++
	it.state, it.priority, it.due, it.order = delayed, priority, due, q.order
	if heap.Push(&q.delays, it); it.index == 0 {
		q.wakeIn(due - now)
	}
}

// enqueue makes an item ready.
func (q *Queue[T]) enqueue(it *item[T], priority int, since time.Duration) {
	q.order++
	it.state, it.priority, it.due, it.order = ready, priority, since, q.order
	q.ready++
	q.metrics.depth(priority).Inc()
	if !it.running {
		heap.Push(it.tenantQueue.heapFor(it), it)
		q.scheduler.place(it.tenantQueue)
		q.signal()
	}
}

// unqueue takes an item out of wherever it waits. The caller places its lane.
func (q *Queue[T]) unqueue(it *item[T]) {
	switch it.state {
	case delayed:
		heap.Remove(&q.delays, it.index)
	case ready:
		q.ready--
		q.metrics.depth(it.priority).Dec()
		if !it.running {
			heap.Remove(it.tenantQueue.heapFor(it), it.index)
		}
	}
	it.state = absent
}

func (q *Queue[T]) signal() {
	if q.waiting > 0 && q.scheduler.available() {
		q.work.Signal()
	}
}

func (q *Queue[T]) wakeIn(d time.Duration) {
	if q.timer == nil {
		q.timer = time.AfterFunc(d, q.releaseDue)
	} else {
		q.timer.Reset(d)
	}
}

func (q *Queue[T]) releaseDue() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for now := q.now(); len(q.delays.items) > 0; {
		it := q.delays.items[0]
		if it.due > now {
			q.wakeIn(it.due - now)
			return
		}
		q.unqueue(it)
		q.metrics.adds.Inc()
		q.enqueue(it, it.priority, now)
	}
}

// Get implements workqueue.TypedInterface.
func (q *Queue[T]) Get() (key T, shutdown bool) {
	key, _, shutdown = q.GetWithPriority()
	return key, shutdown
}

// GetWithPriority blocks until it is some tenant's turn.
func (q *Queue[T]) GetWithPriority() (key T, priority int, shutdown bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.scheduler.workers = max(q.scheduler.workers, q.scheduler.running+q.waiting+1)
	for !q.stopped {
		it := q.scheduler.next()
		if it == nil {
			q.waiting++
			q.work.Wait()
			q.waiting--
			continue
		}
		it.running, it.started = true, q.now()
		q.metrics.wait.Observe((it.started - it.due).Seconds())
		q.unqueue(it)
		q.active[it] = struct{}{}
		if q.sampler == nil {
			q.sampler = time.AfterFunc(samplePeriod, q.sample)
		}
		q.signal()
		return it.key, it.priority, false
	}
	return key, 0, true
}

// Done ends the run of a key.
func (q *Queue[T]) Done(key T) {
	tenant := q.tenantOf(key)
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.tenants[tenant]
	if l == nil || l.items[key] == nil || !l.items[key].running {
		return
	}
	it := l.items[key]
	it.running = false
	delete(q.active, it)
	q.metrics.work.Observe((q.now() - it.started).Seconds())
	if it.state == ready {
		heap.Push(l.heapFor(it), it)
	}
	q.scheduler.finish(l)
	q.tidy(it)
	q.signal()
	if len(q.active) == 0 {
		q.drained.Broadcast()
	}
}

func (q *Queue[T]) tidy(it *item[T]) {
	if it.state == absent && !it.running {
		if delete(it.tenantQueue.items, it.key); len(it.tenantQueue.items) == 0 {
			delete(q.tenants, it.tenantQueue.tenant)
		}
	}
}

// DropTenant forgets all that a tenant has waiting, and its backoffs.
func (q *Queue[T]) DropTenant(tenant string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if l := q.tenants[tenant]; l != nil {
		q.drop(l)
	}
}

func (q *Queue[T]) drop(l *tenantQueue[T]) {
	for _, it := range l.items {
		q.unqueue(it)
		q.limiter.Forget(it.key)
		q.tidy(it)
	}
	q.scheduler.place(l)
}

// Forget ends the backoff of a key.
func (q *Queue[T]) Forget(key T) { q.limiter.Forget(key) }

// NumRequeues returns how often a key was retried since Forget.
func (q *Queue[T]) NumRequeues(key T) int { return q.limiter.NumRequeues(key) }

// Len returns the number of keys that are due.
func (q *Queue[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.ready
}

// ShutDown drops what waits and makes every Get return.
func (q *Queue[T]) ShutDown() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopped = true
	for _, l := range q.tenants {
		q.drop(l)
	}
	for _, timer := range []*time.Timer{q.timer, q.sampler} {
		if timer != nil {
			timer.Stop()
		}
	}
	q.metrics.unfinished.Set(0)
	q.metrics.longest.Set(0)
	q.work.Broadcast()
}

// ShutDownWithDrain is ShutDown, and then waits until every running key is done.
func (q *Queue[T]) ShutDownWithDrain() {
	q.ShutDown()
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.active) > 0 {
		q.drained.Wait()
	}
}

// ShuttingDown reports whether ShutDown was called.
func (q *Queue[T]) ShuttingDown() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.stopped
}

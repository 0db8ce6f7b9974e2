package queue

import (
	"container/heap"
	"math"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

// addOptions say how one key is added.
type addOptions struct {
	priority int
	delay    time.Duration
	// isRetry charges the add to the tenant's retry budget.
	isRetry bool
}

// Add adds a key at priority 0.
func (q *Queue[T]) Add(key T) { q.add(key, addOptions{}) }

// AddWithPriority adds a key at the given priority. Unlike AddWithOpts, it does not allocate.
func (q *Queue[T]) AddWithPriority(key T, priority int) { q.add(key, addOptions{priority: priority}) }

// AddAfter adds a key after a delay.
func (q *Queue[T]) AddAfter(key T, delay time.Duration) { q.add(key, addOptions{delay: delay}) }

// AddRateLimited adds a key as soon as its backoff and its tenant's retry budget allow.
func (q *Queue[T]) AddRateLimited(key T) {
	q.AddWithOpts(priorityqueue.AddOpts{RateLimited: true}, key)
}

// AddWithOpts implements priorityqueue.PriorityQueue.
func (q *Queue[T]) AddWithOpts(opts priorityqueue.AddOpts, keys ...T) {
	priority := ptr.Deref(opts.Priority, 0)
	for _, key := range keys {
		delay := opts.After
		if opts.RateLimited {
			backoff := q.limiter.When(key)
			if delay <= 0 || backoff < delay {
				delay = backoff
			}
		}
		q.add(key, addOptions{priority: priority, delay: delay, isRetry: opts.RateLimited})
	}
}

func (q *Queue[T]) add(key T, opts addOptions) {
	tenantName := q.tenantOf(key)
	now := q.now()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stopped {
		return
	}
	it := q.itemFor(tenantName, key)

	delay := max(opts.delay, 0)
	if opts.isRetry {
		delay = max(delay, it.tenant.chargeRetry(now))
	}
	if delay > 0 {
		q.metrics.retries.Inc()
	}
	due := now + min(delay, math.MaxInt64-now) // A huge delay must not overflow.
	priority := opts.priority

	// A key that is waiting already keeps the higher priority and the earlier time.
	switch it.state {
	case ready:
		if priority > it.priority {
			q.removeWaiting(it)
			q.makeReady(it, priority, it.due)
		}
		return
	case delayed:
		priority = max(priority, it.priority)
		due = min(due, it.due)
		q.removeWaiting(it)
	}

	if due > now {
		q.makeDelayed(it, priority, due, now)
		return
	}
	q.metrics.adds.Inc()
	q.makeReady(it, priority, now)
}

// itemFor returns the item of a key, and creates the item and its tenant's queue if they are missing.
func (q *Queue[T]) itemFor(tenantName string, key T) *item[T] {
	tenant := q.tenants[tenantName]
	if tenant == nil {
		tenant = &tenantQueue[T]{name: tenantName, items: map[T]*item[T]{}}
		q.tenants[tenantName] = tenant
	}
	it := tenant.items[key]
	if it == nil {
		it = &item[T]{key: key, tenant: tenant}
		tenant.items[key] = it
	}
	return it
}

func (q *Queue[T]) setWaiting(it *item[T], state itemState, priority int, due time.Duration) {
	q.sequence++
	it.sequence = q.sequence
	it.state = state
	it.priority = priority
	it.due = due
}

func (q *Queue[T]) makeReady(it *item[T], priority int, since time.Duration) {
	q.setWaiting(it, ready, priority, since)
	q.readyCount++
	q.metrics.depth(priority).Inc()
	if it.processing {
		return // Done puts it into its tenant's heap.
	}
	heap.Push(it.tenant.heapFor(it), it)
	q.scheduler.update(it.tenant)
	q.signalIdleWorker()
}

func (q *Queue[T]) makeDelayed(it *item[T], priority int, due, now time.Duration) {
	q.setWaiting(it, delayed, priority, due)
	heap.Push(&q.delayed, it)
	if isEarliest := it.heapIndex == 0; isEarliest {
		q.resetDelayTimer(due - now)
	}
}

// removeWaiting takes an item out of the heap in which it waits. The caller must tell the scheduler.
func (q *Queue[T]) removeWaiting(it *item[T]) {
	switch it.state {
	case delayed:
		heap.Remove(&q.delayed, it.heapIndex)
	case ready:
		q.readyCount--
		q.metrics.depth(it.priority).Dec()
		if !it.processing {
			heap.Remove(it.tenant.heapFor(it), it.heapIndex)
		}
	}
	it.state = notWaiting
}

func (q *Queue[T]) resetDelayTimer(d time.Duration) {
	if q.delayTimer == nil {
		q.delayTimer = time.AfterFunc(d, q.releaseDueItems)
		return
	}
	q.delayTimer.Reset(d)
}

// releaseDueItems makes the delayed items ready whose time has come.
func (q *Queue[T]) releaseDueItems() {
	q.mu.Lock()
	defer q.mu.Unlock()
	now := q.now()
	for q.delayed.Len() > 0 {
		earliest := q.delayed.items[0]
		if earliest.due > now {
			q.resetDelayTimer(earliest.due - now)
			return
		}
		q.removeWaiting(earliest)
		q.metrics.adds.Inc()
		q.makeReady(earliest, earliest.priority, now)
	}
}

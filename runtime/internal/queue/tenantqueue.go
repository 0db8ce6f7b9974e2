package queue

import (
	"container/heap"
	"time"
)

// A tenantQueue holds one tenant's items. It exists only while the tenant has any.
type tenantQueue[T comparable] struct {
	name  string
	items map[T]*item[T]
	// normal holds the ready items of priority 0 and above, such as changes. low holds those of negative
	// priority, such as the initial list and resyncs.
	normal byPriority[T]
	low    byPriority[T]
	// normalInARow counts the normal items that have gone ahead of a waiting low-priority item.
	normalInARow int
	busyWorkers  int
	hasHadTurn   bool
	// hangsUntil is 0 unless the tenant's writes hang.
	hangsUntil time.Duration
	// retriesPaidUntil is the time by which the retry budget has made up for all retries so far.
	retriesPaidUntil time.Duration

	// list is the scheduler's list that the tenant is in, if any, and prev and next are its neighbours there.
	list       *tenantList[T]
	prev, next *tenantQueue[T]
}

func (t *tenantQueue[T]) heapFor(it *item[T]) *byPriority[T] {
	if it.priority < 0 {
		return &t.low
	}
	return &t.normal
}

// pop removes and returns the tenant's next item. The tenant must have a ready one.
func (t *tenantQueue[T]) pop() *item[T] {
	lowIsWaiting := t.low.Len() > 0
	lowIsOverdue := lowIsWaiting && t.normalInARow >= maxNormalInARow

	from := &t.normal
	if t.normal.Len() == 0 || lowIsOverdue {
		from = &t.low
		t.normalInARow = 0
	} else if lowIsWaiting {
		t.normalInARow++
	}
	it := from.items[0]
	heap.Remove(from, 0)
	return it
}

// chargeRetry takes one retry from the tenant's budget, which works like a token bucket. It returns
// how long the retry must wait, which is zero or less while the burst lasts.
func (t *tenantQueue[T]) chargeRetry(now time.Duration) time.Duration {
	const burst = retryBurst * retryInterval
	paidUntil := max(t.retriesPaidUntil, now) + retryInterval
	t.retriesPaidUntil = min(paidUntil, now+burst+MaxRetryDelay)
	return t.retriesPaidUntil - burst - now
}

// A tenantList is a doubly linked list of the tenants that wait for a turn, in round-robin order.
// The links are in tenantQueue itself, so that adding a tenant allocates nothing.
type tenantList[T comparable] struct{ head, tail *tenantQueue[T] }

func (l *tenantList[T]) pushBack(t *tenantQueue[T]) {
	t.list = l
	t.prev = l.tail
	t.next = nil
	if l.tail == nil {
		l.head = t
	} else {
		l.tail.next = t
	}
	l.tail = t
}

func (l *tenantList[T]) remove(t *tenantQueue[T]) {
	if t.prev == nil {
		l.head = t.next
	} else {
		t.prev.next = t.next
	}
	if t.next == nil {
		l.tail = t.prev
	} else {
		t.next.prev = t.prev
	}
	t.list = nil
	t.prev = nil
	t.next = nil
}

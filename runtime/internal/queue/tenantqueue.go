package queue

import (
	"container/heap"
	"time"
)

type state uint8

const (
	absent  state = iota // only running
	delayed              // in the queue's heap of delays
	ready                // in its lane's heap, unless it is running
)

// An item is a key that waits, runs, or both.
type item[T comparable] struct {
	key         T
	tenantQueue *tenantQueue[T]
	state       state
	running     bool
	priority    int
	order       uint64
	// due is when a delayed item becomes ready, or when a ready one did.
	due     time.Duration
	started time.Duration
	index   int
}

// A lane is one tenant's share of the queue. It exists only while it has items.
type tenantQueue[T comparable] struct {
	tenant string
	items  map[T]*item[T]
	// fresh has the ready items of priority 0 and above, backlog the others.
	fresh, backlog byPriority[T]
	running        int
	// streak counts the fresh items that have gone ahead of this lane's backlog.
	streak int
	served bool
	// retryDebt is the time until which the retry budget is spent.
	retryDebt time.Duration

	line       *tenantList[T]
	prev, next *tenantQueue[T]
}

func (l *tenantQueue[T]) heapFor(it *item[T]) *byPriority[T] {
	if it.priority < 0 {
		return &l.backlog
	}
	return &l.fresh
}

// take removes the item whose turn it is.
func (l *tenantQueue[T]) take() *item[T] {
	from := &l.fresh
	switch {
	case len(l.fresh.items) == 0 || len(l.backlog.items) > 0 && l.streak >= maxNormalInARow:
		from, l.streak = &l.backlog, 0
	case len(l.backlog.items) > 0:
		l.streak++
	}
	it := from.items[0]
	heap.Remove(from, 0)
	return it
}

// A line is a list of lanes that wait for their turn.
type tenantList[T comparable] struct{ head, tail *tenantQueue[T] }

func (q *tenantList[T]) join(l *tenantQueue[T]) {
	l.line, l.prev, l.next = q, q.tail, nil
	if q.tail == nil {
		q.head = l
	} else {
		q.tail.next = l
	}
	q.tail = l
}

func (q *tenantList[T]) leave(l *tenantQueue[T]) {
	if l.prev == nil {
		q.head = l.next
	} else {
		l.prev.next = l.next
	}
	if l.next == nil {
		q.tail = l.prev
	} else {
		l.next.prev = l.prev
	}
	l.line, l.prev, l.next = nil, nil, nil
}

// itemHeap is heap.Interface but for Less.
type itemHeap[T comparable] struct{ items []*item[T] }

func (h *itemHeap[T]) Len() int { return len(h.items) }

func (h *itemHeap[T]) Swap(i, j int) {
	h.items[i], h.items[j] = h.items[j], h.items[i]
	h.items[i].index, h.items[j].index = i, j
}

func (h *itemHeap[T]) Push(x any) {
	it, _ := x.(*item[T])
	it.index = len(h.items)
	h.items = append(h.items, it)
}

func (h *itemHeap[T]) Pop() any {
	last := len(h.items) - 1
	it := h.items[last]
	h.items[last], h.items = nil, h.items[:last]
	return it
}

type byPriority[T comparable] struct{ itemHeap[T] }

func (h *byPriority[T]) Less(i, j int) bool {
	a, b := h.items[i], h.items[j]
	return a.priority > b.priority || a.priority == b.priority && a.order < b.order
}

type byDue[T comparable] struct{ itemHeap[T] }

func (h *byDue[T]) Less(i, j int) bool {
	a, b := h.items[i], h.items[j]
	return a.due < b.due || a.due == b.due && a.order < b.order
}

package queue

import "time"

// itemState says whether and where an item waits. In any state, it can also be in processing.
type itemState uint8

const (
	notWaiting itemState = iota
	delayed              // in the Queue's heap of delayed items
	ready                // in a heap of its tenantQueue, except while it is being processed
)

// An item is a key that is waiting, being processed, or both.
type item[T comparable] struct {
	key        T
	tenant     *tenantQueue[T]
	state      itemState
	processing bool
	priority   int
	sequence   uint64
	// due is when a delayed item becomes ready, or when a ready item became so.
	due time.Duration
	// started is when processing began.
	started   time.Duration
	heapIndex int
}

// itemHeap implements all of heap.Interface except Less.
type itemHeap[T comparable] struct{ items []*item[T] }

func (h *itemHeap[T]) Len() int { return len(h.items) }

func (h *itemHeap[T]) Swap(i, j int) {
	h.items[i], h.items[j] = h.items[j], h.items[i]
	h.items[i].heapIndex = i
	h.items[j].heapIndex = j
}

func (h *itemHeap[T]) Push(x any) {
	it, _ := x.(*item[T])
	it.heapIndex = len(h.items)
	h.items = append(h.items, it)
}

func (h *itemHeap[T]) Pop() any {
	last := len(h.items) - 1
	it := h.items[last]
	h.items[last] = nil
	h.items = h.items[:last]
	return it
}

// byPriority is a heap with the highest priority on top.
type byPriority[T comparable] struct{ itemHeap[T] }

func (h *byPriority[T]) Less(i, j int) bool {
	a, b := h.items[i], h.items[j]
	if a.priority != b.priority {
		return a.priority > b.priority
	}
	return a.sequence < b.sequence
}

// byDueTime is a heap with the earliest time on top.
type byDueTime[T comparable] struct{ itemHeap[T] }

func (h *byDueTime[T]) Less(i, j int) bool {
	a, b := h.items[i], h.items[j]
	if a.due != b.due {
		return a.due < b.due
	}
	return a.sequence < b.sequence
}

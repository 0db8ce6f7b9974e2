package async

import "sync"

// A Dispatcher calls Handle for each enqueued item, one at a time and in order. Enqueue never blocks,
// so a slow Handle does not hold up the sender.
//
// A Dispatcher has a goroutine only while items are pending. That is what lets every tenant have one.
type Dispatcher[T any] struct {
	// Group runs the goroutine. Once it is closed, new items are dropped.
	Group  *Group
	Handle func(T)

	mu      sync.Mutex
	pending []T
	running bool
}

// Enqueue adds an item.
func (d *Dispatcher[T]) Enqueue(item T) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pending = append(d.pending, item)
	if d.running {
		return
	}
	d.running = d.Group.Go(d.run)
	if !d.running {
		d.pending = nil
	}
}

func (d *Dispatcher[T]) run() {
	for {
		batch := d.takePending()
		if len(batch) == 0 {
			return
		}
		for _, item := range batch {
			d.Handle(item)
		}
	}
}

// takePending removes and returns the pending items. If there are none, it records that the goroutine
// is ending, under the same lock, so that the next Enqueue starts a new one.
func (d *Dispatcher[T]) takePending() []T {
	d.mu.Lock()
	defer d.mu.Unlock()
	batch := d.pending
	d.pending = nil
	d.running = len(batch) > 0
	return batch
}

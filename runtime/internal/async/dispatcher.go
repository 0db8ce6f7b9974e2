package async

import "sync"

// A Mailbox delivers messages in order without ever blocking their sender. It
// has a goroutine only while it has messages, so an idle one costs a few words.
type Dispatcher[T any] struct {
	Group  *Group
	Handle func(T)

	mu       sync.Mutex
	pending  []T
	draining bool
}

// Post queues a message. Once the group is closed, messages are dropped.
func (m *Dispatcher[T]) Enqueue(message T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pending = append(m.pending, message)
	if !m.draining {
		if m.draining = m.Group.Go(m.drain); !m.draining {
			m.pending = nil
		}
	}
}

func (m *Dispatcher[T]) drain() {
	for {
		m.mu.Lock()
		batch := m.pending
		m.pending, m.draining = nil, len(batch) > 0
		m.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		for _, message := range batch {
			m.Handle(message)
		}
	}
}

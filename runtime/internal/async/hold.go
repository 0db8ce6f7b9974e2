package async

import (
	"context"
	"sync"
	"sync/atomic"
)

// A Hold makes goroutines wait for as long as anybody holds it. Its zero value is not held.
type Hold struct {
	// released is nil while nobody holds the Hold. Otherwise it is closed when the last holder releases it.
	released atomic.Pointer[chan struct{}]

	mu      sync.Mutex
	holders int
}

// Acquire holds the Hold until release is called. It does not block.
func (h *Hold) Acquire() (release func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.holders++
	if h.holders == 1 {
		h.released.Store(new(make(chan struct{})))
	}
	return sync.OnceFunc(h.release)
}

func (h *Hold) release() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.holders--
	if h.holders == 0 {
		close(*h.released.Swap(nil))
	}
}

// Wait returns when nobody holds the Hold or when ctx ends. It reports whether it had to wait.
func (h *Hold) Wait(ctx context.Context) (waited bool) {
	released := h.released.Load()
	if released == nil {
		return false
	}
	select {
	case <-*released:
	case <-ctx.Done():
	}
	return true
}

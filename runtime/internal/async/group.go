package async

import "sync"

// A Group is like a sync.WaitGroup, but it is safe to call Go while another goroutine waits in Close.
// Its zero value is ready to use.
type Group struct {
	mu      sync.RWMutex
	closed  bool
	running sync.WaitGroup
}

// Go runs f in a new goroutine. If the group is closed, it does nothing and returns false.
func (g *Group) Go(f func()) (started bool) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if g.closed {
		return false
	}
	g.running.Go(f)
	return true
}

// Close makes the group refuse new goroutines, and waits for the running ones.
func (g *Group) Close() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.running.Wait()
}

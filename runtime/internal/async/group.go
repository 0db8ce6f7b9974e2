// Package async starts goroutines that can be waited for, and only while there is work.
package async

import (
	"context"
	"math"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// A Group is a sync.WaitGroup that can be added to while it is waited for. Its
// zero value is ready to use.
type Group struct {
	mu      sync.RWMutex
	closed  bool
	running sync.WaitGroup
}

// Go runs f in a goroutine, unless the group is closed.
func (g *Group) Go(f func()) bool {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if !g.closed {
		g.running.Go(f)
	}
	return !g.closed
}

// Close refuses new goroutines and waits for the running ones.
func (g *Group) Close() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	g.running.Wait()
}

// NewBackoff returns the pauses between retries: 50 ms at first, and with
// jitter never more than 10 s.
func NewBackoff() wait.Backoff {
	return wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Jitter: 0.25, Cap: 8 * time.Second, Steps: math.MaxInt32}
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// A Signal wakes one waiter. Signals that arrive while it is busy count as one.
type Signal chan struct{}

// NewSignal returns a Signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

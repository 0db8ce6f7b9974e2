package work

import (
	"context"
	"time"
)

// A Signal wakes one waiting loop. Several notifications before the next Wait count as one.
type Signal chan struct{}

// NewSignal returns a Signal that has not been notified.
func NewSignal() Signal {
	return make(Signal, 1)
}

// Notify wakes the current or the next Wait. It never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Wait blocks until the Signal is notified or ctx ends. It returns false if ctx has ended.
func (s Signal) Wait(ctx context.Context) bool {
	select {
	case <-s:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// WaitAtMost is like Wait, but also returns true after the timeout.
func (s Signal) WaitAtMost(ctx context.Context, timeout time.Duration) bool {
	timer := time.AfterFunc(timeout, s.Notify)
	defer timer.Stop()
	return s.Wait(ctx)
}

// Sleep waits for d. It returns false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Package election decides whether this replica may work on something now, and knows the work that is under way.
package election

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// A Gate stands for one Lease, or for the lack of any. It is open while work
// may begin, and held while writes may be sent: from Open until Shut, which
// includes the time in which it drains.
type Fence struct {
	changed    func(*Fence)
	open, held atomic.Bool

	mu     sync.Mutex
	left   sync.Cond
	sealed bool
	visits map[*Permit]struct{}
	// term ends when the gate stops being open. opened is closed while it is.
	term    context.Context
	endTerm context.CancelFunc
	opened  chan struct{}
}

// A Visit is work that has passed a gate.
type Permit struct {
	gate   *Fence
	cancel context.CancelFunc
	write  bool
}

// New returns a gate that is shut. changed is called after each Open and Shut.
func NewFence(changed func(*Fence)) *Fence {
	g := &Fence{changed: changed, visits: map[*Permit]struct{}{}, opened: make(chan struct{})}
	g.left.L = &g.mu
	return g
}

// IsOpen reports whether work may begin.
func (g *Fence) IsOpen() bool { return g.open.Load() }

// IsHeld reports whether writes may be sent.
func (g *Fence) AllowsWrites() bool { return g.held.Load() }

// IsSealed reports whether the gate has drained for good.
func (g *Fence) IsShuttingDown() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.sealed
}

// Enter returns nil if the gate is not open or ctx is cancelled. cancel is called if the work has to end early.
func (g *Fence) BeginWork(ctx context.Context, cancel context.CancelFunc) *Permit {
	// A queue shuts down a moment after its workers' context is cancelled, and hands out keys until then.
	// Work that is only out of time does begin, so that it fails and is retried.
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return g.admit(&g.open, Permit{g, cancel, false})
}

// EnterWrite returns nil unless the gate is held.
func (g *Fence) BeginWrite(cancel context.CancelFunc) *Permit {
	return g.admit(&g.held, Permit{g, cancel, true})
}

func (g *Fence) admit(allowed *atomic.Bool, v Permit) *Permit {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !allowed.Load() {
		return nil
	}
	g.visits[&v] = struct{}{}
	return &v
}

// Leave ends the visit.
func (v *Permit) Release() {
	v.gate.mu.Lock()
	defer v.gate.mu.Unlock()
	delete(v.gate.visits, v)
	v.gate.left.Broadcast()
}

// Do runs f if it may Enter, and reports whether it did.
func (g *Fence) RunIfOpen(ctx context.Context, f func(context.Context)) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	visit := g.BeginWork(ctx, cancel)
	if visit == nil {
		return false
	}
	defer visit.Release()
	f(ctx)
	return true
}

// Term waits until the gate is open, and runs f with a context that ends as soon
// as it no longer is. It then waits for that end, and reports false if ctx ended.
func (g *Fence) RunTerm(ctx context.Context, f func(context.Context)) bool {
	g.mu.Lock()
	opened := g.opened
	g.mu.Unlock()
	select {
	case <-ctx.Done():
		return false
	case <-opened:
	}
	g.mu.Lock()
	term := g.term
	g.mu.Unlock()
	during, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(term, cancel)()
	g.RunIfOpen(during, f)
	<-during.Done()
	return ctx.Err() == nil
}

// Open lets work begin, unless the gate is sealed.
func (g *Fence) Open() {
	g.mu.Lock()
	opening := !g.sealed && !g.open.Load()
	if opening {
		g.term, g.endTerm = context.WithCancel(context.Background())
		g.held.Store(true)
		g.open.Store(true)
		close(g.opened)
	}
	g.mu.Unlock()
	if opening {
		g.changed(g)
	}
}

// Hold lets writes be sent again through a gate that has drained, until the next Shut.
func (g *Fence) ReopenForWrites() { g.held.Store(true) }

// Shut cancels all work and refuses all writes. It does not wait.
func (g *Fence) Close() {
	g.mu.Lock()
	g.bar()
	wasHeld := g.held.Swap(false)
	g.cancelAll()
	g.mu.Unlock()
	if wasHeld {
		g.changed(g)
	}
}

// Drain lets no work begin ever again, gives what is under way until grace is
// over, cancels the rest, and waits for it. The gate stays held.
func (g *Fence) Drain(grace time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.sealed = true
	g.bar()
	defer time.AfterFunc(grace, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.cancelAll()
	}).Stop()
	for g.working() {
		g.left.Wait()
	}
}

func (g *Fence) cancelAll() {
	for v := range g.visits {
		v.cancel()
	}
}

func (g *Fence) working() bool {
	for v := range g.visits {
		if !v.write {
			return true
		}
	}
	return false
}

func (g *Fence) bar() {
	if g.open.Swap(false) {
		g.endTerm()
		g.opened = make(chan struct{})
	}
}

package election

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// A Fence admits work while this replica holds one Lease, and tracks the work that it has admitted.
// It is in one of three states:
//
//	closed:    no work begins and no write is sent. A standby's fences are closed.
//	open:      work begins and writes are sent.
//	draining:  no work begins, but work in progress can still write. This is part of a shutdown.
type Fence struct {
	onChange func(*Fence)
	// These two can be read without the lock, since every event checks them.
	open         atomic.Bool
	allowsWrites atomic.Bool

	mu             sync.Mutex
	permitReleased sync.Cond
	permits        map[*Permit]struct{}
	// shuttingDown is set by Drain. The fence never opens again.
	shuttingDown bool
	// term is the latest period in which the fence was open. It is cancelled when that period ends.
	term    context.Context
	endTerm context.CancelFunc
	// opened is a closed channel while the fence is open.
	opened chan struct{}
}

// A Permit stands for one piece of work or one write in progress. It must be released.
type Permit struct {
	fence   *Fence
	cancel  context.CancelFunc
	isWrite bool
}

// NewFence returns a closed fence. onChange is called each time that it opens or closes.
func NewFence(onChange func(*Fence)) *Fence {
	f := &Fence{onChange: onChange, permits: map[*Permit]struct{}{}, opened: make(chan struct{})}
	f.permitReleased.L = &f.mu
	return f
}

// IsOpen reports whether work may begin.
func (f *Fence) IsOpen() bool { return f.open.Load() }

// AllowsWrites reports whether the fence is open or draining.
func (f *Fence) AllowsWrites() bool { return f.allowsWrites.Load() }

// isClosedForGood reports whether the fence has drained and then closed.
func (f *Fence) isClosedForGood() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.shuttingDown && !f.AllowsWrites()
}

// BeginWork returns a Permit, or nil if the fence is not open or ctx is cancelled. The fence calls cancel
// if the work has to end early.
func (f *Fence) BeginWork(ctx context.Context, cancel context.CancelFunc) *Permit {
	// A work queue still hands out keys for a moment after its workers' context is cancelled. A deadline
	// that has passed is different: that work must begin, so that it fails and is retried.
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil
	}
	return f.issueIf(&f.open, Permit{fence: f, cancel: cancel})
}

// BeginWrite returns a Permit, or nil if the fence is closed. The fence calls cancel if it closes.
func (f *Fence) BeginWrite(cancel context.CancelFunc) *Permit {
	return f.issueIf(&f.allowsWrites, Permit{fence: f, cancel: cancel, isWrite: true})
}

func (f *Fence) issueIf(allowed *atomic.Bool, permit Permit) *Permit {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !allowed.Load() {
		return nil
	}
	f.permits[&permit] = struct{}{}
	return &permit
}

// Release tells the fence that the work or write has ended.
func (p *Permit) Release() {
	p.fence.mu.Lock()
	defer p.fence.mu.Unlock()
	delete(p.fence.permits, p)
	p.fence.permitReleased.Broadcast()
}

// RunIfOpen calls work under a Permit. It returns false, without calling work, if it gets none.
func (f *Fence) RunIfOpen(ctx context.Context, work func(context.Context)) (ran bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	permit := f.BeginWork(ctx, cancel)
	if permit == nil {
		return false
	}
	defer permit.Release()
	work(ctx)
	return true
}

// RunEachTerm calls RunTerm again and again, until ctx ends.
func (f *Fence) RunEachTerm(ctx context.Context, work func(context.Context)) {
	for ctx.Err() == nil {
		f.RunTerm(ctx, work)
	}
}

// RunTerm calls work once during the current or next term, which is a period in which the fence is open.
// The context of work ends with the term. RunTerm returns when the term or ctx has ended, even if work
// returns sooner.
func (f *Fence) RunTerm(ctx context.Context, work func(context.Context)) {
	f.mu.Lock()
	opened := f.opened
	f.mu.Unlock()
	select {
	case <-ctx.Done():
		return
	case <-opened:
	}

	f.mu.Lock()
	term := f.term
	f.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(term, cancel)
	defer stop()

	f.RunIfOpen(ctx, work)
	<-ctx.Done()
}

// Open lets work begin. It does nothing after Drain.
func (f *Fence) Open() {
	f.mu.Lock()
	if f.shuttingDown || f.open.Load() {
		f.mu.Unlock()
		return
	}
	f.term, f.endTerm = context.WithCancel(context.Background())
	f.allowsWrites.Store(true)
	f.open.Store(true)
	close(f.opened)
	f.mu.Unlock()

	f.onChange(f)
}

// Close cancels all work in progress and refuses all writes. It does not wait for the work to end.
func (f *Fence) Close() {
	f.mu.Lock()
	f.refuseNewWork()
	wasClosed := !f.allowsWrites.Swap(false)
	f.cancelPermits()
	f.mu.Unlock()

	if !wasClosed {
		f.onChange(f)
	}
}

// Drain refuses new work for good, and waits for the work in progress. It cancels whatever is still
// running after gracePeriod. Writes are allowed until Close.
func (f *Fence) Drain(gracePeriod time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.shuttingDown = true
	f.refuseNewWork()

	timer := time.AfterFunc(gracePeriod, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		// The timer can fire just as Drain returns. The writes of the shutdown tasks must not be cancelled then.
		if f.hasWorkInProgress() {
			f.cancelPermits()
		}
	})
	defer timer.Stop()
	for f.hasWorkInProgress() {
		f.permitReleased.Wait()
	}
}

// resumeWrites allows writes again on a fence that has drained and closed, until the next Close.
func (f *Fence) resumeWrites() { f.allowsWrites.Store(true) }

func (f *Fence) refuseNewWork() {
	if wasOpen := f.open.Swap(false); wasOpen {
		f.endTerm()
		f.opened = make(chan struct{})
	}
}

func (f *Fence) cancelPermits() {
	for permit := range f.permits {
		permit.cancel()
	}
}

func (f *Fence) hasWorkInProgress() bool {
	for permit := range f.permits {
		if !permit.isWrite {
			return true
		}
	}
	return false
}

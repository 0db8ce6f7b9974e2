// Package work keeps the names of things that need a look. Unlike a work queue, it hands out
// all that are due at once, so that its owner can finish one sort of work before it starts the next.
package work

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

// Workers is the number of steps that run at once.
const Workers = 16

// A Bell wakes one loop.
type Signal chan struct{}

// NewBell returns one that has not rung.
func NewSignal() Signal { return make(Signal, 1) }

// Ring never blocks.
func (b Signal) Notify() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Wait returns false if ctx has ended.
func (b Signal) Wait(ctx context.Context) bool {
	select {
	case <-b:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// WaitAtMost is Wait that also ends after a time.
func (b Signal) WaitAtMost(ctx context.Context, d time.Duration) bool {
	defer time.AfterFunc(d, b.Notify).Stop()
	return b.Wait(ctx)
}

// A Step looks at one thing, and says when to look again. Zero means after the next change.
type Step func(ctx context.Context, name string) (again time.Duration, err error)

// An Agenda is safe from any goroutine.
type Queue struct {
	kind    string
	bell    Signal
	backoff workqueue.TypedRateLimiter[string]

	mu     sync.Mutex
	due    sets.Set[string]
	timers map[string]*time.Timer
}

// New returns an agenda that rings a bell when something is due. kind is the key of a name in the log.
func New(ctx context.Context, kind string, bell Signal) *Queue {
	a := &Queue{
		kind: kind, bell: bell, due: sets.New[string](), timers: map[string]*time.Timer{},
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[string](20*time.Millisecond, 10*time.Second),
	}
	context.AfterFunc(ctx, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, timer := range a.timers {
			timer.Stop()
		}
	})
	return a
}

// Add makes a name due.
func (a *Queue) Add(name string) {
	a.mu.Lock()
	a.due.Insert(name)
	a.mu.Unlock()
	a.bell.Notify()
}

// Work runs a step for each name that is due, and returns when all have ended. One that fails is logged and retried.
func (a *Queue) Work(ctx context.Context, step Step) {
	a.mu.Lock()
	names := a.due.UnsortedList()
	a.due = sets.New[string]()
	a.mu.Unlock()
	workqueue.ParallelizeUntil(ctx, Workers, len(names), func(i int) {
		again, err := step(ctx, names[i])
		if err == nil {
			a.backoff.Forget(names[i])
		} else if again = a.backoff.When(names[i]); !ledger.IsStale(err) && ctx.Err() == nil {
			logr.FromContextOrDiscard(ctx).Error(err, "A step has failed; retrying", a.kind, names[i])
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		if timer := a.timers[names[i]]; timer != nil {
			timer.Stop()
			delete(a.timers, names[i])
		}
		if again != 0 && ctx.Err() == nil {
			// Deadlines are times of day, and a timer does not notice when the clock is set.
			a.timers[names[i]] = time.AfterFunc(min(again, time.Hour), func() { a.Add(names[i]) })
		}
	})
}

// Pace works until ctx ends, with a pause after each round.
func (a *Queue) Pace(ctx context.Context, pause time.Duration, step Step) {
	for a.bell.Wait(ctx) {
		a.Work(ctx, step)
		Sleep(ctx, pause)
	}
}

// Sleep returns false if ctx has ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

package work

import (
	"context"
	"sync"
)

// A Crew runs one goroutine for each name that it is told of, so that one which hangs holds up no other.
type Group struct {
	ctx  context.Context
	work func(ctx context.Context, name string, bell Signal)

	mu      sync.Mutex
	members map[string]member
	running sync.WaitGroup
}

type member struct {
	bell Signal
	stop context.CancelFunc
}

// NewCrew returns a crew whose work ends with ctx.
func NewGroup(ctx context.Context, work func(ctx context.Context, name string, bell Signal)) *Group {
	return &Group{ctx: ctx, work: work, members: map[string]member{}}
}

// Set starts or wakes the goroutine of a name if that exists, and stops it if not. exists is called under
// the crew's lock, so that calls which overlap end in the latest state.
func (c *Group) Set(name string, exists func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch m, running := c.members[name]; {
	case c.ctx.Err() != nil:
	case !exists():
		if delete(c.members, name); running {
			m.stop()
		}
	case running:
		m.bell.Notify()
	default:
		ctx, stop := context.WithCancel(c.ctx)
		m = member{NewSignal(), stop}
		c.members[name] = m
		c.running.Go(func() { defer stop(); c.work(ctx, name, m.bell) })
	}
}

// Wait returns when the crew's context has ended, and all its goroutines.
func (c *Group) Wait() {
	<-c.ctx.Done()
	// After this, no Set starts another.
	c.mu.Lock()
	clear(c.members)
	c.mu.Unlock()
	c.running.Wait()
}

package work

import (
	"context"
	"sync"
)

// A WorkerFunc does the work for one name until ctx ends. changed is notified when Group.Sync names it again.
type WorkerFunc func(ctx context.Context, name string, changed Signal)

// A Group runs one worker goroutine for each name, so that a cluster or a peer that hangs delays no other.
type Group struct {
	ctx context.Context
	run WorkerFunc

	mu      sync.Mutex
	workers map[string]worker
	running sync.WaitGroup
}

type worker struct {
	changed Signal
	cancel  context.CancelFunc
}

// NewGroup returns an empty Group. Its workers stop when ctx ends.
func NewGroup(ctx context.Context, run WorkerFunc) *Group {
	return &Group{ctx: ctx, run: run, workers: map[string]worker{}}
}

// Sync starts or notifies the worker of a name if wanted returns true, and stops it otherwise.
// wanted is called under the Group's lock, so concurrent calls always end in the latest state.
func (g *Group) Sync(name string, wanted func() bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.ctx.Err() != nil {
		return
	}

	w, running := g.workers[name]
	shouldRun := wanted()
	switch {
	case shouldRun && running:
		w.changed.Notify()
	case shouldRun:
		g.startLocked(name)
	case running:
		delete(g.workers, name)
		w.cancel()
	}
}

func (g *Group) startLocked(name string) {
	ctx, cancel := context.WithCancel(g.ctx)
	w := worker{changed: NewSignal(), cancel: cancel}
	g.workers[name] = w
	g.running.Go(func() {
		defer cancel()
		g.run(ctx, name, w.changed)
	})
}

// Wait blocks until the Group's context has ended and all workers have returned.
func (g *Group) Wait() {
	<-g.ctx.Done()

	// Taking the lock waits for a Sync that may still be starting a worker. Later calls see the ended context.
	g.mu.Lock()
	clear(g.workers)
	g.mu.Unlock()
	g.running.Wait()
}

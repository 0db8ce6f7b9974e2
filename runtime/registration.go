package runtime

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/controller"
)

// A Registration is a controller in a manager.
type Registration struct {
	manager *Manager
	spec    controller.Spec
	// stopped ends with Stop, and done is closed when the last reconcile has ended.
	stopped context.Context
	stop    context.CancelFunc
	done    chan struct{}
	release []func()
	// launched is guarded by the registry.
	launched bool
}

// Stop ends the controller and frees its name. It cancels the reconciles in
// flight and waits for them, or until ctx ends. The export stays served, and
// finalizers stay on their objects.
func (r *Registration) Stop(ctx context.Context) error {
	r.stop()
	for _, release := range r.release {
		release()
	}
	if !r.manager.controllers.remove(r) {
		return nil
	}
	select {
	case <-r.done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("controller %q is still ending its reconciles: %w", r.spec.Name, ctx.Err())
	}
}

func (m *Manager) register(spec controller.Spec) (*Registration, error) {
	if m.stopping() {
		return nil, errStopped
	}
	r := &Registration{manager: m, spec: spec, done: make(chan struct{})}
	r.stopped, r.stop = context.WithCancel(context.Background())
	if err := m.controllers.add(r); err != nil {
		return nil, err
	}
	require := func(export string, kind cache.Kind) {
		if export != "" {
			r.release = append(r.release, m.exports.Require(export, kind))
			m.exports.Serve(export)
		}
	}
	for _, kind := range append([]cache.Kind{spec.Kind}, spec.Owns...) {
		require(spec.Export, kind)
	}
	for _, w := range spec.Watches {
		require(w.Export, w.Kind)
	}
	return r, m.vacateBackends(spec)
}

// A registry has the controllers of a manager, and runs them on every replica. Gates decide where they work.
type registry struct {
	running async.Group

	mu sync.Mutex
	// ctx is nil until start.
	ctx context.Context
	// byName keeps a stopped controller until its reconciles have ended.
	byName map[string]*Registration
}

func (g *registry) add(r *Registration) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, other := range g.byName {
		if other.stopped.Err() == nil {
			if err := clash(r.spec, other.spec); err != nil {
				return err
			}
		}
	}
	if g.byName == nil {
		g.byName = map[string]*Registration{}
	}
	previous := g.byName[r.spec.Name]
	g.byName[r.spec.Name] = r
	if g.ctx != nil {
		g.launch(r, previous)
	}
	return nil
}

func clash(a, b controller.Spec) error {
	sameKind := a.Export == b.Export && a.Kind.GroupKind() == b.Kind.GroupKind()
	switch {
	case a.Name == b.Name:
		return errors.New("the manager has a controller of that name; choose another, or stop that one first")
	case sameKind && a.ManageReady && b.ManageReady:
		return fmt.Errorf("controller %q keeps the Ready condition of %s already; set SkipReady on one of the two", b.Name, a.Kind.Kind)
	case sameKind && a.UsesFinalizer() && b.UsesFinalizer() && a.Finalizer == b.Finalizer:
		return fmt.Errorf("controller %q uses the finalizer %s already; give each its own", b.Name, a.Finalizer)
	}
	return nil
}

// remove reports whether r has been launched, and so will close done.
func (g *registry) remove(r *Registration) (launched bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !r.launched && g.byName[r.spec.Name] == r {
		delete(g.byName, r.spec.Name)
	}
	return r.launched
}

func (g *registry) start(ctx context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.ctx = ctx
	for _, r := range g.byName {
		g.launch(r, nil)
	}
}

func (g *registry) close() { g.running.Close() }

func (g *registry) launch(r, previous *Registration) {
	ctx, cancel := context.WithCancel(g.ctx)
	r.launched = g.running.Go(func() {
		defer cancel()
		defer context.AfterFunc(r.stopped, cancel)()
		// Two controllers of one name would share objects and a finalizer.
		if previous != nil {
			<-previous.done
		}
		if err := controller.Run(ctx, r.spec, r.manager.log); err != nil {
			r.manager.log.Error(err, "A controller has failed", "controller", r.spec.Name)
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.byName[r.spec.Name] == r {
			delete(g.byName, r.spec.Name)
		}
		close(r.done)
	})
	if !r.launched {
		cancel()
	}
}

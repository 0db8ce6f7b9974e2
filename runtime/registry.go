package runtime

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/controller"
)

// A registry holds the controllers of a manager. It runs them on every replica, and each tenant's fence
// decides which replica reconciles that tenant.
type registry struct {
	goroutines async.Group

	mu sync.Mutex
	// ctx is nil before start.
	ctx context.Context
	// byName keeps a stopped controller until its reconciles have finished.
	byName map[string]*Registration
}

func (g *registry) add(r *Registration) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, other := range g.byName {
		if isStopped := other.lifetime.Err() != nil; isStopped {
			continue
		}
		if err := checkCompatible(r.spec, other.spec); err != nil {
			return err
		}
	}
	if g.byName == nil {
		g.byName = map[string]*Registration{}
	}
	predecessor := g.byName[r.spec.Name]
	g.byName[r.spec.Name] = r
	if g.ctx != nil {
		g.startController(r, predecessor)
	}
	return nil
}

// checkCompatible returns an error if a new controller cannot run beside an existing one.
func checkCompatible(added, existing controller.Spec) error {
	if added.Name == existing.Name {
		return errors.New("the manager has a controller of that name; choose another, or stop that one first")
	}
	sameObjects := added.Export == existing.Export && added.Kind.GroupKind() == existing.Kind.GroupKind()
	if !sameObjects {
		return nil
	}
	if added.ManageReady && existing.ManageReady {
		return fmt.Errorf("controller %q keeps the Ready condition of %s already; set SkipReady on one of the two",
			existing.Name, added.Kind.Kind)
	}
	if added.Limit != nil && existing.Limit != nil {
		return fmt.Errorf("controller %q limits %s already; set InstancesPerTenant on only one of the two", existing.Name, added.Kind.Kind)
	}
	if added.UsesFinalizer() && existing.UsesFinalizer() && added.Finalizer == existing.Finalizer {
		return fmt.Errorf("controller %q uses the finalizer %s already; give each its own", existing.Name, added.Finalizer)
	}
	return nil
}

// withChildrenIn returns the name of a running controller whose OwnsIn lists kinds for a backend, or "".
func (g *registry) withChildrenIn(backend string) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	hasKinds := func(b children.Backend) bool { return b.Name == backend && len(b.Kinds) > 0 }
	for name, r := range g.byName {
		if r.lifetime.Err() == nil && slices.ContainsFunc(r.spec.Backends, hasKinds) {
			return name
		}
	}
	return ""
}

// removeIfNotStarted removes a controller that has never run. One that has been started removes itself.
func (g *registry) removeIfNotStarted(r *Registration) (removed bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.started {
		return false
	}
	g.remove(r)
	return true
}

// remove leaves a successor with the same name in place. The caller holds the lock.
func (g *registry) remove(r *Registration) {
	if g.byName[r.spec.Name] == r {
		delete(g.byName, r.spec.Name)
	}
}

// start runs all controllers, including those that are added later, until ctx ends.
func (g *registry) start(ctx context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.ctx = ctx
	for _, r := range g.byName {
		g.startController(r, nil)
	}
}

// wait returns when all controllers have ended.
func (g *registry) wait() { g.goroutines.Close() }

// startController starts r once its predecessor of the same name, if any, has ended. The caller holds the lock.
func (g *registry) startController(r, predecessor *Registration) {
	ctx := g.ctx
	r.started = g.goroutines.Go(func() {
		// Two controllers of one name would share their objects, their children and their finalizer.
		if predecessor != nil {
			<-predecessor.done
		}
		runUntilStopped(ctx, r)

		g.mu.Lock()
		defer g.mu.Unlock()
		g.remove(r)
		close(r.done)
	})
}

func runUntilStopped(ctx context.Context, r *Registration) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if r.lifetime.Err() != nil {
		cancel() // AfterFunc would do this too, but only after the controller has begun to work.
	}
	stop := context.AfterFunc(r.lifetime, cancel)
	defer stop()
	if err := controller.Run(ctx, r.spec, r.manager.log); err != nil {
		r.manager.log.Error(err, "A controller has failed", "controller", r.spec.Name)
	}
}

package runtime

import (
	"context"
	"fmt"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/controller"
)

// A Registration is a controller that has been added to a manager. Use it to enqueue objects, or to stop that controller.
type Registration struct {
	manager *Manager
	spec    controller.Spec
	// lifetime ends when Stop is called.
	lifetime context.Context
	cancel   context.CancelFunc
	// done is closed when the controller's last reconcile has finished.
	done chan struct{}
	// releaseKinds undoes the controller's calls of Supervisors.Require.
	releaseKinds []func()
	// started is guarded by the registry's lock.
	started bool
}

// Enqueue has the controller reconcile the objects that the targets select. It does not block. It affects only the
// tenants that this replica serves, so call it on every replica that hears of the change.
func (r *Registration) Enqueue(targets ...Target) {
	for _, target := range targets {
		r.spec.Enqueuer.Enqueue(controller.Target(target))
	}
}

// Stop stops the controller and frees its name. It cancels the running reconciles, and waits until they have
// finished or ctx ends. The export is still served, and the controller's finalizers stay on their objects.
func (r *Registration) Stop(ctx context.Context) error {
	r.cancel()
	for _, release := range r.releaseKinds {
		release()
	}
	if removed := r.manager.controllers.removeIfNotStarted(r); removed {
		return nil
	}
	select {
	case <-r.done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("controller %q is still ending its reconciles: %w", r.spec.Name, ctx.Err())
	}
}

// register adds a controller. ownsIn has the keys of its OwnsIn.
func (m *Manager) register(spec controller.Spec, ownsIn []string) (*Registration, error) {
	if m.isStopping() {
		return nil, errStopped
	}
	if spec.Placement != nil {
		if err := m.placer.Start(); err != nil {
			return nil, err
		}
	}
	r := &Registration{manager: m, spec: spec, done: make(chan struct{})}
	r.lifetime, r.cancel = context.WithCancel(context.Background())
	if err := m.controllers.add(r); err != nil {
		return nil, err
	}

	r.require(spec.Export, spec.Kind)
	for _, kind := range spec.Owns {
		r.require(spec.Export, kind)
	}
	for _, w := range spec.Watches {
		r.require(w.Export, w.Kind)
	}
	for _, backend := range ownsIn {
		if err := m.addBackendCleanup(spec.Export, backend); err != nil {
			return nil, err
		}
	}
	if spec.Limit != nil {
		return r, m.addCleanupHook(limitHook, spec.Export, m.deleteLimitRecords)
	}
	return r, nil
}

// require serves an export, and makes its readiness depend on the informer for a kind. The export is empty
// for the provider workspace and for sources outside kcp, which need neither.
func (r *Registration) require(export string, kind cache.Kind) {
	if export == "" {
		return
	}
	r.releaseKinds = append(r.releaseKinds, r.manager.exports.Require(export, kind))
	r.manager.exports.Serve(export)
}

package controller

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/bindery-kcp/bindery/runtime/internal/children"
)

// unknownInterval paces the status writes when a backend goes down: a controller makes 20 a second.
const unknownInterval = 50 * time.Millisecond

// watchBackendHealth brings the objects' conditions up to date at each change of a backend's health.
func (c *controller) watchBackendHealth(backend children.Backend) (stop func()) {
	if backend.Health == nil {
		return func() {}
	}
	return backend.Health.Observe(func(change children.HealthChange) {
		switch change {
		case children.WentDown, children.MissingKindsChanged:
			c.goroutines.Go(func() { c.enqueueOwnersSlowly(backend) })
		case children.CameUp:
			c.enqueueEverything.Notify() // Objects without any child may be waiting too.
		}
	})
}

func (c *controller) enqueueOwnersSlowly(backend children.Backend) {
	opts := priorityqueue.AddOpts{Priority: new(handler.LowPriority)}
	for _, s := range c.allSubscriptions() {
		if !s.tenant.Fence.IsOpen() {
			continue
		}
		for owner := range sets.New(backend.CachedOwners(s.backendTenant())...) {
			if owner.Kind == c.Kind.GroupKind().String() {
				c.queue.AddWithOpts(opts, s.requestFor(client.ObjectKey{Namespace: owner.Namespace, Name: owner.Name}))
				opts.After += unknownInterval
			}
		}
	}
}

// hasChildrenInDownBackend reports whether nothing can be known of the object's workload.
func (r *reconciliation) hasChildrenInDownBackend() bool {
	return !r.isDeleting() && slices.ContainsFunc(r.backends, func(backend children.Backend) bool {
		return backend.Health.Err() != nil && backend.HasCachedChildren(r.backendOwner())
	})
}

package controller

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/deletion"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

var ownerWasSeenDeleted = deletion.Evidence{
	Reason:  "OwnerDeleted",
	Message: "a watch has reported the deletion of its owner, and a live list confirms it",
}

// handleOrphanedChildren deals with the children in backends of an object that is not in the cache. If this replica
// saw the object being deleted, as after its tenant removed the finalizer by hand, it deletes them. Otherwise it
// holds them, because the object may have been lost with a restore.
func (r *reconciliation) handleOrphanedChildren(ctx context.Context) (reconcile.Result, error) {
	var withChildren []children.Backend
	for _, backend := range r.backends {
		if backend.HasCachedChildren(r.backendOwner()) {
			withChildren = append(withChildren, backend)
		}
	}
	if len(withChildren) == 0 {
		return reconcile.Result{}, nil
	}
	if gone, err := r.isGone(ctx); err != nil || !gone {
		return reconcile.Result{}, err
	}

	wasSeen := r.controller.seenDeletions.renew(r.req)
	var result reconcile.Result
	for _, backend := range withChildren {
		nextDue, err := r.deleteOrHold(ctx, backend, wasSeen)
		if err != nil {
			return reconcile.Result{}, err
		}
		result.RequeueAfter = max(result.RequeueAfter, nextDue)
	}
	return result, nil
}

func (r *reconciliation) deleteOrHold(ctx context.Context, backend children.Backend, wasSeenDeleted bool) (nextDue time.Duration, err error) {
	owner := r.backendOwner()
	if wasSeenDeleted {
		// Children that are held were never taken up by the object that has been deleted.
		areHeld, err := backend.HasHeldChildren(ctx, owner)
		if err != nil {
			return 0, err
		}
		if !areHeld {
			// The children's own delete events enqueue the owner again.
			_, err = backend.DeleteChildren(ctx, owner, "", ownerWasSeenDeleted)
			return 0, err
		}
	}
	return backend.HoldChildren(ctx, owner, r.controller.Retention)
}

// holdSuccessorsChildren handles an object that a restore has brought back in the middle of its deletion. If its name
// has been used again since, that deletion was finished long ago, and the children under the name are orphans.
func (r *reconciliation) holdSuccessorsChildren(ctx context.Context) (hasSuccessor bool, err error) {
	if len(r.backends) == 0 {
		return false, nil
	}
	owner := r.backendOwner()
	hasSuccessor = slices.ContainsFunc(r.backends, func(backend children.Backend) bool {
		return backend.HasSuccessorsChildren(ctx, owner, r.stored)
	})
	if !hasSuccessor {
		return false, nil
	}
	for _, backend := range r.backends {
		if !backend.HasCachedChildren(owner) {
			continue
		}
		if _, err := backend.HoldChildren(ctx, owner, r.controller.Retention); err != nil {
			return true, err
		}
	}
	return true, nil
}

// isGone reports whether both the cache and a live list lack the request's object.
func (r *reconciliation) isGone(ctx context.Context) (bool, error) {
	// At the start, a backend may be listed before the tenants' objects are.
	if err := r.informer.WaitUntilReadable(ctx); err != nil {
		return false, err
	}
	if r.informer.Get(r.cacheKey()) != nil {
		return false, nil
	}
	_, exists, err := r.liveUID(ctx)
	if errors.Is(err, tenant.ErrClaimNarrowed) {
		return false, nil // The object may only be hidden. The owner is enqueued again when the claim changes.
	}
	return err == nil && !exists, err
}

// releaseHeldChildren lets an object that has come back take up its children again.
func (r *reconciliation) releaseHeldChildren(ctx context.Context) error {
	for _, backend := range r.backends {
		if err := backend.ReleaseChildren(ctx, r.backendOwner()); err != nil {
			return err
		}
	}
	return nil
}

// seenDeletions remembers, on every replica, which objects a watch has recently shown being deleted.
type seenDeletions struct {
	mu     sync.Mutex
	seenAt byRequest[time.Time]
}

// observe takes each event of the controller's kind. Only an object's latest event counts.
func (d *seenDeletions) observe(req request, event cache.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if event.IsSeenDeletion() {
		d.seenAt.set(req, time.Now())
	} else {
		d.seenAt.remove(req)
	}
}

// renew reports whether an object's deletion was seen. If so, it keeps that from expiring while it is still needed.
func (d *seenDeletions) renew(req request) (wasSeen bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, wasSeen = d.seenAt.get(req)
	if wasSeen {
		d.seenAt.set(req, time.Now())
	}
	return wasSeen
}

func (d *seenDeletions) expire() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for req, seenAt := range d.seenAt.all() {
		if time.Since(seenAt) > deletionMemory {
			d.seenAt.remove(req)
		}
	}
}

func (d *seenDeletions) dropTenant(name multicluster.ClusterName) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.seenAt.dropTenant(name)
}

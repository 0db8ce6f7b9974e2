package controller

import (
	"context"

	"github.com/bindery-kcp/bindery/internal/steering"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
)

// reportPause is all that is done for an object while its tenant is paused. The end of the pause enqueues it again.
func (r *reconciliation) reportPause(ctx context.Context) error {
	cached, decodeErr := r.informer.GetLatest(r.cacheKey())
	if canShow := r.controller.ManageReady && decodeErr == nil && cached.Object != nil; !canShow {
		return nil
	}
	if err := r.readStored(ctx, cached); err != nil || r.stored == nil {
		return err
	}
	obj := deepCopy(r.stored)
	r.controller.ready.ClearPreviousReady(obj)
	return r.writeOutcome(ctx, obj, status.Paused, false)
}

// enqueueRegardless enqueues the objects that a request selects, whatever the predicates say. It resets their backoff.
func (s *tenantSubscription) enqueueRegardless(selected steering.Retry, priority int) {
	c := s.controller
	if !s.tenant.Fence.IsOpen() || (selected.Kind != "" && selected.Kind != c.Kind.GroupKind().String()) {
		return
	}
	for _, key := range append(s.informer.Keys(s.tenant.Cluster), s.informer.UndecodableKeys(s.tenant.Cluster)...) {
		req := s.requestFor(key)
		isOther := selected.Name != "" && (key.Name != selected.Name || key.Namespace != selected.Namespace)
		if isOther || (selected.OnlyFailing && !s.isFailing(req)) {
			continue
		}
		c.fights.end(req)
		c.queue.Forget(req)
		s.enqueue(key, priority)
	}
}

// isFailing reports whether an object is in backoff, is being deleted, or has a condition that says it is not ready.
func (s *tenantSubscription) isFailing(req request) bool {
	c := s.controller
	obj := s.informer.Get(cache.Key{Cluster: s.tenant.Cluster, ObjectKey: req.NamespacedName})
	if obj == nil || obj.GetDeletionTimestamp() != nil || c.queue.NumRequeues(req) > 0 {
		return true
	}
	return c.Status.CanManageReady() && !c.ready.IsReady(obj)
}

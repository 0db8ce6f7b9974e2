package controller

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
)

// A writeCache holds the controller's own writes until their watch events have reached the cache. Without
// it, a reconcile that starts before the event would store the same status again, or finalize an object twice.
type writeCache struct {
	mu      sync.Mutex
	entries byRequest[ownWrite]
}

// An ownWrite is the latest write of one object. The zero value is not stored.
type ownWrite struct {
	// answer is the object as the server returned it. It is nil while the write is in flight.
	answer client.Object
	// finalized is true if the write removed the finalizer. If that deleted the object, answer has the same
	// resource version as before the write.
	finalized bool
	// suppressAfter, if set, is a resource version. The event for the change that follows it is not enqueued.
	suppressAfter string
}

// isNewerThan reports whether the write has yet to reach the cache, which holds the given object or nil.
func (w ownWrite) isNewerThan(cached client.Object) bool {
	if cached == nil || w.answer == nil || cached.GetUID() != w.answer.GetUID() {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(w.answer.GetResourceVersion(), cached.GetResourceVersion())
	if err != nil {
		return false
	}
	return order > 0 || (order == 0 && w.finalized)
}

// latest returns the controller's own write of an object if that is newer than cached, and otherwise cached.
func (c *writeCache) latest(req request, cached client.Object) client.Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	write, ok := c.entries.get(req)
	if !ok {
		return cached
	}
	if write.isNewerThan(cached) {
		return write.answer
	}
	c.entries.remove(req)
	return cached
}

// dropIfCached forgets the write of an object if the cache has caught up with it.
func (c *writeCache) dropIfCached(req request, cached client.Object) { c.latest(req, cached) }

// forget drops the write of an object, which the server may have lost.
func (c *writeCache) forget(req request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.remove(req)
}

// record stores the server's answer to a write. It takes ownership of answer.
func (c *writeCache) record(req request, answer client.Object, finalized bool) {
	answer.SetManagedFields(nil) // Cached objects have none either.
	c.mu.Lock()
	defer c.mu.Unlock()
	write, _ := c.entries.get(req)
	write.answer = answer
	write.finalized = finalized
	c.store(req, write)
}

// suppressNextEvent keeps the change that follows resourceVersion from being enqueued. Call it before a
// write with that version as its precondition. If someone else's change comes first, the write conflicts.
func (c *writeCache) suppressNextEvent(req request, resourceVersion string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	write, _ := c.entries.get(req)
	write.suppressAfter = resourceVersion
	c.store(req, write)
}

// cancelSuppression undoes suppressNextEvent, and reports whether an event has been suppressed already.
func (c *writeCache) cancelSuppression(req request) (alreadySuppressed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	write, _ := c.entries.get(req)
	alreadySuppressed = write.suppressAfter == ""
	write.suppressAfter = ""
	c.store(req, write)
	return alreadySuppressed
}

// observe takes each watch event of the controller's kind, and reports whether it must not be enqueued.
func (c *writeCache) observe(req request, event cache.Event) (suppressed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	write, ok := c.entries.get(req)
	if !ok {
		return false
	}
	if event.Origin == cache.FromRestore {
		c.entries.remove(req)
		return false
	}

	isUpdate := event.Old != nil && event.New != nil
	if isUpdate && event.Old.GetResourceVersion() == write.suppressAfter {
		suppressed = !write.isOlderThan(event.New)
		write.suppressAfter = ""
	}
	if !write.isNewerThan(event.New) {
		write.answer = nil
		write.finalized = false
	}
	c.store(req, write)
	return suppressed
}

// isOlderThan reports whether obj has changes that came after the write. That happens after a new list,
// when one event stands for several changes.
func (w ownWrite) isOlderThan(obj client.Object) bool {
	if w.answer == nil {
		return false
	}
	return w.answer.GetResourceVersion() != obj.GetResourceVersion() && !w.isNewerThan(obj)
}

func (c *writeCache) store(req request, write ownWrite) {
	if write == (ownWrite{}) {
		c.entries.remove(req)
		return
	}
	c.entries.set(req, write)
}

func (c *writeCache) dropTenant(name multicluster.ClusterName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.dropTenant(name)
}

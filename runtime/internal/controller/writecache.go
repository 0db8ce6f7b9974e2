package controller

import (
	"sync"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
)

// written holds the controller's own writes until the cache has them. Without
// it, a reconcile that comes before the watch event would store the same status
// again, or finalize an object a second time.
type writeCache struct {
	mu      sync.Mutex
	tenants map[multicluster.ClusterName]map[client.ObjectKey]write
}

type write struct {
	// answer is the object as the server returned it. It is nil while the write is under way.
	answer client.Object
	// final is set if the write let the object go. The answer then has no version of its own.
	final bool
	// muted is the version whose successor is not to be queued.
	muted string
}

// latest returns cached, or the controller's own later write.
func (w *writeCache) latest(r request, cached client.Object) client.Object {
	w.mu.Lock()
	defer w.mu.Unlock()
	last, ok := w.tenants[r.ClusterName][r.NamespacedName]
	if !ok {
		return cached
	}
	if last.ahead(cached) {
		return last.answer
	}
	w.drop(r)
	return cached
}

func (w write) ahead(cached client.Object) bool {
	if cached == nil || w.answer == nil || cached.GetUID() != w.answer.GetUID() {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(w.answer.GetResourceVersion(), cached.GetResourceVersion())
	return err == nil && (order > 0 || order == 0 && w.final)
}

// mute keeps the next change after version from being queued. A failed
// reconcile uses it, so that storing its status does not cut its backoff short.
// If that change is somebody else's, the write conflicts and is retried.
func (w *writeCache) mute(r request, version string) {
	w.edit(r, func(last *write) { last.muted = version })
}

func (w *writeCache) record(r request, answer client.Object, final bool) {
	answer.SetManagedFields(nil)
	w.edit(r, func(last *write) { last.answer, last.final = answer, final })
}

// unmute takes mute back if its write changed nothing, and reports whether that was in time.
func (w *writeCache) unmute(r request) (inTime bool) {
	w.edit(r, func(last *write) { inTime, last.muted = last.muted != "", "" })
	return inTime
}

func (w *writeCache) edit(r request, change func(*write)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.tenants == nil {
		w.tenants = map[multicluster.ClusterName]map[client.ObjectKey]write{}
	}
	if w.tenants[r.ClusterName] == nil {
		w.tenants[r.ClusterName] = map[client.ObjectKey]write{}
	}
	last := w.tenants[r.ClusterName][r.NamespacedName]
	change(&last)
	if w.tenants[r.ClusterName][r.NamespacedName] = last; last == (write{}) {
		w.drop(r)
	}
}

// arrived takes note of an event, and reports whether it is muted.
func (w *writeCache) arrived(r request, event cache.Event) (muted bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	last, ok := w.tenants[r.ClusterName][r.NamespacedName]
	if !ok {
		return false
	}
	if event.Old != nil && event.New != nil && event.Old.GetResourceVersion() == last.muted {
		// After a new list, one event can stand for this write and later ones.
		muted = last.answer == nil || last.ahead(event.New) || last.answer.GetResourceVersion() == event.New.GetResourceVersion()
		last.muted = ""
	}
	if !last.ahead(event.New) {
		last.answer, last.final = nil, false
	}
	if w.tenants[r.ClusterName][r.NamespacedName] = last; last == (write{}) {
		w.drop(r)
	}
	return muted
}

func (w *writeCache) drop(r request) {
	if delete(w.tenants[r.ClusterName], r.NamespacedName); len(w.tenants[r.ClusterName]) == 0 {
		delete(w.tenants, r.ClusterName)
	}
}

func (w *writeCache) dropTenant(name multicluster.ClusterName) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.tenants, name)
}

package cache

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/kcp-dev/logicalcluster/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An Event is a change to one object. Old is nil for a new object, New for a
// deleted one. Both belong to the router and must not be changed.
type Event struct {
	Old, New client.Object
	// Initial marks an object that was there before its handler, or is resynced.
	Initial bool
}

// Object returns the latest state that the event knows.
func (e Event) Object() client.Object {
	if e.New != nil {
		return e.New
	}
	return e.Old
}

// A Handler is called with the router locked, which is what keeps its events in
// order. It must not block or call the router, and must be comparable.
type Handler interface{ Handle(Event) }

// A Key names an object across clusters.
type Key struct {
	Cluster logicalcluster.Name
	client.ObjectKey
}

// KeyOf returns the key of an object that came from kcp.
func KeyOf(obj metav1.Object) Key {
	return Key{clusterOf(obj), client.ObjectKey{Namespace: obj.GetNamespace(), Name: obj.GetName()}}
}

func clusterOf(obj metav1.Object) logicalcluster.Name {
	if u, ok := obj.(*unstructured.Unstructured); ok { // Its GetAnnotations makes a copy.
		name, _, _ := unstructured.NestedString(u.Object, "metadata", "annotations", logicalcluster.AnnotationKey)
		return logicalcluster.Name(name)
	}
	return logicalcluster.From(obj)
}

// A Router is a store and a dispatcher. Its zero value is ready to use.
type Store struct {
	// Only, if set, is the cluster of every object, as on a server that has just one.
	SingleCluster logicalcluster.Name

	mu       sync.RWMutex
	clusters map[logicalcluster.Name]*clusterStore
	handlers int
	indexes  indexes
}

// A bucket is all that the router has for one cluster.
type clusterStore struct {
	objects  map[client.ObjectKey]client.Object
	handlers []Handler
	indexes  indexes
	unfit    map[client.ObjectKey]error
	// The maps of the object stored last, for the next one to share.
	labels, annotations map[string]string
}

// KeyOf returns the key under which the router keeps an object.
func (r *Store) KeyOf(obj metav1.Object) Key {
	if r.SingleCluster != "" {
		return Key{r.SingleCluster, client.ObjectKey{Namespace: obj.GetNamespace(), Name: obj.GetName()}}
	}
	return KeyOf(obj)
}

// Subscribe gives h every object that the cluster has now, and then each change.
func (r *Store) Subscribe(cluster logicalcluster.Name, h Handler) {
	r.mu.Lock()
	defer r.mu.Unlock()
	b := r.bucket(cluster)
	b.handlers = append(b.handlers, h)
	r.handlers++
	for _, obj := range b.objects {
		h.Handle(Event{New: obj, Initial: true})
	}
	for key := range b.unfit {
		tellUnfit(h, key)
	}
}

// Resync gives h every object of the cluster again, as an update that changes nothing.
func (r *Store) Resync(cluster logicalcluster.Name, h Handler) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if b := r.clusters[cluster]; b != nil {
		for _, obj := range b.objects {
			h.Handle(Event{Old: obj, New: obj, Initial: true})
		}
	}
}

// Replay gives every object of the cluster, as if new, to the handlers that pick chooses.
func (r *Store) Replay(cluster logicalcluster.Name, pick func(Handler) bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	b := r.clusters[cluster]
	if b == nil {
		return
	}
	for _, h := range b.handlers {
		if pick(h) {
			for _, obj := range b.objects {
				h.Handle(Event{New: obj, Initial: true})
			}
		}
	}
}

// Unsubscribe ends the calls to h before it returns.
func (r *Store) Unsubscribe(cluster logicalcluster.Name, h Handler) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if b := r.clusters[cluster]; b != nil {
		if i := slices.Index(b.handlers, h); i >= 0 {
			b.handlers = slices.Delete(b.handlers, i, i+1)
			r.handlers--
			r.tidy(cluster, b)
		}
	}
}

// Watched reports whether any handler is subscribed.
func (r *Store) HasHandlers() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.handlers > 0
}

// Put stores an object, which from then on belongs to the router.
func (r *Store) Put(obj client.Object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.put(r.KeyOf(obj), obj, false)
}

// Delete removes an object. Handlers get its final state if that is given, and
// otherwise the stored one.
func (r *Store) Delete(key Key, final client.Object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if b := r.clusters[key.Cluster]; b != nil {
		r.remove(b, key.ObjectKey, final)
		r.tidy(key.Cluster, b)
	}
}

// Replace makes the store match a complete list, and dispatches the
// differences. The unfit objects exist, but have no new state.
func (r *Store) Replace(objects []client.Object, unfit map[Key]error, initial bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	gone := map[Key]struct{}{}
	for cluster, b := range r.clusters {
		for key := range b.objects {
			gone[Key{cluster, key}] = struct{}{}
		}
		for key := range b.unfit {
			gone[Key{cluster, key}] = struct{}{}
		}
	}
	for key, cause := range unfit {
		delete(gone, key)
		r.markUnfit(key, cause)
	}
	for _, obj := range objects {
		key := r.KeyOf(obj)
		delete(gone, key)
		r.put(key, obj, initial)
	}
	for key := range gone {
		b := r.clusters[key.Cluster]
		r.remove(b, key.ObjectKey, nil)
		r.tidy(key.Cluster, b)
	}
}

// Get returns a stored object, which must not be changed, or nil.
func (r *Store) Get(key Key) client.Object {
	obj, _ := r.GetLatest(key)
	return obj
}

// List returns the stored objects of a cluster, which must not be changed.
func (r *Store) List(cluster logicalcluster.Name) []client.Object {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if b := r.clusters[cluster]; b != nil {
		return slices.AppendSeq(make([]client.Object, 0, len(b.objects)), maps.Values(b.objects))
	}
	return nil
}

// ListAll is List over all clusters.
func (r *Store) ListAll() (objects []client.Object) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, b := range r.clusters {
		objects = slices.AppendSeq(objects, maps.Values(b.objects))
	}
	return objects
}

func (r *Store) put(key Key, obj client.Object, initial bool) {
	b := r.bucket(key.Cluster)
	delete(b.unfit, key.ObjectKey)
	old := b.objects[key.ObjectKey]
	switch {
	case old == nil:
	case old.GetUID() != obj.GetUID():
		r.remove(b, key.ObjectKey, nil)
		old = nil
	// After a change of schema, one version of an object can read in two ways.
	case old.GetResourceVersion() == obj.GetResourceVersion() && reflect.DeepEqual(old, obj):
		return
	}
	b.share(obj)
	if b.objects == nil {
		b.objects = map[client.ObjectKey]client.Object{}
	}
	b.objects[key.ObjectKey] = obj
	r.dispatch(b, old, Event{Old: old, New: obj, Initial: initial})
}

func (r *Store) bucket(cluster logicalcluster.Name) *clusterStore {
	b := r.clusters[cluster]
	if b == nil {
		if r.clusters == nil {
			r.clusters = map[logicalcluster.Name]*clusterStore{}
		}
		b = &clusterStore{}
		r.clusters[cluster] = b
	}
	return b
}

func (r *Store) tidy(cluster logicalcluster.Name, b *clusterStore) {
	if len(b.objects)+len(b.handlers)+len(b.unfit) == 0 {
		delete(r.clusters, cluster)
	}
}

func (r *Store) remove(b *clusterStore, key client.ObjectKey, final client.Object) {
	delete(b.unfit, key)
	stored := b.objects[key]
	if stored == nil {
		return
	}
	if final == nil {
		final = stored
	}
	delete(b.objects, key)
	r.dispatch(b, stored, Event{Old: final})
}

func (r *Store) dispatch(b *clusterStore, replaced client.Object, event Event) {
	r.indexes.update(replaced, event.New)
	b.indexes.update(replaced, event.New)
	for _, h := range b.handlers {
		h.Handle(event)
	}
}

// share lets objects with equal labels or annotations use one map. kcp puts the
// cluster's name on every object, and a map of one entry weighs as much as the
// rest of a small object.
func (b *clusterStore) share(obj client.Object) {
	if _, ok := obj.(*unstructured.Unstructured); ok {
		return
	}
	if labels := obj.GetLabels(); len(labels) > 0 && maps.Equal(labels, b.labels) {
		obj.SetLabels(b.labels)
	} else if len(labels) > 0 {
		b.labels = labels
	}
	if annotations := obj.GetAnnotations(); maps.Equal(annotations, b.annotations) {
		obj.SetAnnotations(b.annotations)
	} else {
		b.annotations = annotations
	}
}

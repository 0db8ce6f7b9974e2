package cache

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/kcp-dev/logicalcluster/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Store holds the objects of one kind by logical cluster, and passes each change to the handlers of
// that cluster. Objects that it returns are shared and must not be modified. Its zero value is ready to use.
type Store struct {
	// SingleCluster is set for a server that has only one cluster, such as a backend. All objects are
	// then stored under this name.
	SingleCluster logicalcluster.Name

	mu           sync.RWMutex
	clusters     map[logicalcluster.Name]*clusterStore
	handlerCount int
	// indexes span all clusters.
	indexes indexes
}

// A clusterStore is all that a Store has for one cluster. Its maps are nil until they are needed.
type clusterStore struct {
	objects  map[client.ObjectKey]client.Object
	handlers []Handler
	indexes  indexes
	// undecodable holds the decoding error of each object whose latest state does not fit its Go type.
	undecodable map[client.ObjectKey]error
	// lastLabels and lastAnnotations are the maps of the object that was stored last. See shareMetadataMaps.
	lastLabels      map[string]string
	lastAnnotations map[string]string
}

// KeyOf returns the key under which the Store keeps an object.
func (s *Store) KeyOf(obj metav1.Object) Key {
	if s.SingleCluster != "" {
		return keyIn(s.SingleCluster, obj)
	}
	return KeyOf(obj)
}

// Get returns an object, or nil if there is none. If the object's latest state is undecodable, Get
// returns the state before that.
func (s *Store) Get(key Key) client.Object {
	obj, _ := s.GetLatest(key)
	return obj
}

// GetLatest is like Get, but also returns the decoding error if the object's latest state is undecodable.
func (s *Store) GetLatest(key Key) (obj client.Object, decodeErr error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	c := s.clusters[key.Cluster]
	if c == nil {
		return nil, nil
	}
	return c.objects[key.ObjectKey], c.undecodable[key.ObjectKey]
}

// List returns the objects of a cluster.
func (s *Store) List(cluster logicalcluster.Name) []client.Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	c := s.clusters[cluster]
	if c == nil {
		return nil
	}
	return slices.AppendSeq(make([]client.Object, 0, len(c.objects)), maps.Values(c.objects))
}

// ListAll returns the objects of all clusters.
func (s *Store) ListAll() []client.Object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var objects []client.Object
	for _, c := range s.clusters {
		objects = slices.AppendSeq(objects, maps.Values(c.objects))
	}
	return objects
}

// Put adds or updates an object. The caller must not modify it afterwards.
func (s *Store) Put(obj client.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.put(s.KeyOf(obj), obj, FromWatch)
}

// Delete removes an object. Handlers receive finalState, or the stored state if that is nil.
func (s *Store) Delete(key Key, finalState client.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.clusters[key.Cluster]; c != nil {
		s.remove(c, key.ObjectKey, finalState, FromWatch)
		s.deleteIfEmpty(key.Cluster, c)
	}
}

// Replace makes the Store match a complete list, and sends an event for each difference. The objects in
// undecodable are in the list too, so they are not deleted.
func (s *Store) Replace(objects []client.Object, undecodable map[Key]error, origin Origin) {
	s.mu.Lock()
	defer s.mu.Unlock()
	unlisted := s.allKeys()
	for key, cause := range undecodable {
		unlisted.Delete(key)
		s.markUndecodable(key, cause)
	}
	for _, obj := range objects {
		key := s.KeyOf(obj)
		unlisted.Delete(key)
		s.put(key, obj, origin)
	}
	for key := range unlisted {
		c := s.clusters[key.Cluster]
		s.remove(c, key.ObjectKey, nil, origin)
		s.deleteIfEmpty(key.Cluster, c)
	}
}

func (s *Store) allKeys() sets.Set[Key] {
	keys := sets.New[Key]()
	for cluster, c := range s.clusters {
		for key := range c.objects {
			keys.Insert(Key{Cluster: cluster, ObjectKey: key})
		}
		for key := range c.undecodable {
			keys.Insert(Key{Cluster: cluster, ObjectKey: key})
		}
	}
	return keys
}

func (s *Store) put(key Key, obj client.Object, origin Origin) {
	c := s.ensureCluster(key.Cluster)
	delete(c.undecodable, key.ObjectKey)

	old := c.objects[key.ObjectKey]
	if wasRecreated := old != nil && old.GetUID() != obj.GetUID(); wasRecreated {
		s.remove(c, key.ObjectKey, nil, origin)
		old = nil
	}
	if old != nil && origin != FromRestore && isUnchanged(old, obj) {
		return
	}

	c.shareMetadataMaps(obj)
	if c.objects == nil {
		c.objects = map[client.ObjectKey]client.Object{}
	}
	c.objects[key.ObjectKey] = obj
	s.indexAndDispatch(c, old, Event{Old: old, New: obj, Initial: origin == FromFirstList, Origin: origin})
}

// isUnchanged compares the content as well as the resource version. After a schema change, the same
// resource version can come back with fields that the server pruned before.
func isUnchanged(old, obj client.Object) bool {
	return old.GetResourceVersion() == obj.GetResourceVersion() && reflect.DeepEqual(old, obj)
}

func (s *Store) remove(c *clusterStore, key client.ObjectKey, finalState client.Object, origin Origin) {
	delete(c.undecodable, key)
	stored := c.objects[key]
	if stored == nil {
		return
	}
	if finalState == nil {
		finalState = stored
	}
	delete(c.objects, key)
	s.indexAndDispatch(c, stored, Event{Old: finalState, Origin: origin})
}

// indexAndDispatch updates the indexes, in which event.New takes the place of replaced, and then calls
// the cluster's handlers.
func (s *Store) indexAndDispatch(c *clusterStore, replaced client.Object, event Event) {
	s.indexes.update(replaced, event.New)
	c.indexes.update(replaced, event.New)
	for _, h := range c.handlers {
		h.Handle(event)
	}
}

func (s *Store) ensureCluster(cluster logicalcluster.Name) *clusterStore {
	if c := s.clusters[cluster]; c != nil {
		return c
	}
	if s.clusters == nil {
		s.clusters = map[logicalcluster.Name]*clusterStore{}
	}
	c := &clusterStore{}
	s.clusters[cluster] = c
	return c
}

func (s *Store) deleteIfEmpty(cluster logicalcluster.Name, c *clusterStore) {
	if len(c.objects) == 0 && len(c.handlers) == 0 && len(c.undecodable) == 0 {
		delete(s.clusters, cluster)
	}
}

// shareMetadataMaps saves memory by letting objects with equal labels or annotations use the same map.
// kcp annotates every object with its cluster, and a map of one entry is as large as the rest of a small object.
func (c *clusterStore) shareMetadataMaps(obj client.Object) {
	if _, ok := obj.(*unstructured.Unstructured); ok {
		return // Its setters copy the map.
	}
	if labels := obj.GetLabels(); len(labels) > 0 {
		if maps.Equal(labels, c.lastLabels) {
			obj.SetLabels(c.lastLabels)
		} else {
			c.lastLabels = labels
		}
	}
	if annotations := obj.GetAnnotations(); maps.Equal(annotations, c.lastAnnotations) {
		obj.SetAnnotations(c.lastAnnotations)
	} else {
		c.lastAnnotations = annotations
	}
}

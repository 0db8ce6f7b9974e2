package cache

import (
	"sync"

	"github.com/kcp-dev/logicalcluster/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Store holds the objects of one kind by logical cluster, and passes each change to the handlers of
// that cluster. Objects that it returns are shared and must not be modified. Its zero value is ready to use.
type Store struct {
	// SingleCluster is set for a server that has only one cluster, such as a backend. All objects are
	// then stored under this name.
	SingleCluster logicalcluster.Name
	// Limit, if set, is the most bytes of JSON that are kept for one cluster. Of an object that does not
	// fit, only the metadata is kept.
	Limit int64
	// OverLimit, if set, is called when a cluster first reaches the Limit. The Store is locked meanwhile.
	OverLimit func(logicalcluster.Name)

	mu           sync.RWMutex
	clusters     map[logicalcluster.Name]*clusterStore
	handlerCount int
	// withPartial holds the clusters that have partial entries.
	withPartial sets.Set[logicalcluster.Name]
	// indexes span all clusters.
	indexes indexes
}

// KeyOf returns the key under which the Store keeps an object.
func (s *Store) KeyOf(obj metav1.Object) Key {
	if s.SingleCluster != "" {
		return keyIn(s.SingleCluster, obj)
	}
	return KeyOf(obj)
}

// Get returns an object, which may be partial, or nil if there is none. If the object's latest state is
// undecodable, Get returns the state before that.
func (s *Store) Get(key Key) client.Object {
	e, _ := s.entryAt(key)
	return e.object()
}

// GetLatest is like Get, but also says whether the object is partial. It returns the decoding error if the
// object's latest state is undecodable.
func (s *Store) GetLatest(key Key) (item Item, decodeErr error) {
	e, decodeErr := s.entryAt(key)
	return e.item(), decodeErr
}

func (s *Store) entryAt(key Key) (e entry, decodeErr error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	c := s.clusters[key.Cluster]
	if c == nil {
		return entry{}, nil
	}
	return c.entries.get(key.ObjectKey), c.undecodable[key.ObjectKey]
}

// Keys returns the keys of a cluster's objects.
func (s *Store) Keys(cluster logicalcluster.Name) []client.ObjectKey {
	s.mu.RLock()
	defer s.mu.RUnlock()
	c := s.clusters[cluster]
	if c == nil {
		return nil
	}
	keys := make([]client.ObjectKey, 0, c.entries.len())
	for e := range c.entries.all() {
		keys = append(keys, e.key())
	}
	return keys
}

// ForEachSize reports the bytes that are kept for each cluster. The Store is locked meanwhile.
func (s *Store) ForEachSize(report func(cluster logicalcluster.Name, bytes int64)) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for cluster, c := range s.clusters {
		report(cluster, c.bytes)
	}
}

// Put adds or updates an object, which was decoded from text. The caller must not modify the object afterwards.
func (s *Store) Put(obj client.Object, text []byte, origin Origin) {
	key := s.KeyOf(obj)
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.ensureCluster(key.Cluster)
	updated := c.newEntry(c.entries.get(key.ObjectKey), obj, text, s.Limit)
	s.put(key.Cluster, c, updated, obj, origin)
}

// Delete removes an object. Handlers receive finalState, or the stored state if that is nil.
func (s *Store) Delete(key Key, finalState client.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.clusters[key.Cluster]; c != nil {
		s.remove(key.Cluster, c, key.ObjectKey, finalState, FromWatch)
		s.deleteIfEmpty(key.Cluster, c)
	}
}

// put stores an entry, and tells the handlers if that is a change. whole is its object with all fields, if that is at hand.
func (s *Store) put(cluster logicalcluster.Name, c *clusterStore, updated entry, whole client.Object, origin Origin) {
	key := updated.key()
	delete(c.undecodable, key)
	old := c.entries.get(key)
	if wasRecreated := old.exists() && old.GetUID() != updated.GetUID(); wasRecreated {
		s.remove(cluster, c, key, nil, origin)
		old = entry{}
	}
	isUnchanged := origin != FromRestore && old.hasSameState(updated)
	if isUnchanged && old.isPartial == updated.isPartial {
		return
	}
	s.replace(cluster, c, old, updated)
	if isUnchanged || len(c.handlers) == 0 {
		return
	}

	event := Event{Old: old.object(), OldIsPartial: old.isPartial, New: whole, Initial: origin == FromFirstList, Origin: origin}
	if whole == nil {
		event.New = updated.object()
		event.NewIsPartial = updated.isPartial
	}
	c.dispatch(event)
}

func (s *Store) remove(cluster logicalcluster.Name, c *clusterStore, key client.ObjectKey, finalState client.Object, origin Origin) {
	delete(c.undecodable, key)
	stored := c.entries.get(key)
	if !stored.exists() {
		return
	}
	s.replace(cluster, c, stored, entry{})

	event := Event{Old: finalState, Origin: origin}
	if finalState == nil {
		event.Old = stored.object()
		event.OldIsPartial = stored.isPartial
	}
	c.dispatch(event)
}

// replace puts updated in the place of old, in the cluster and in the indexes. One of the two may be the zero value.
func (s *Store) replace(cluster logicalcluster.Name, c *clusterStore, old, updated entry) {
	c.replace(old, updated)
	s.indexes.update(old, updated)
	c.indexes.update(old, updated)

	if c.partialCount == 0 {
		s.withPartial.Delete(cluster)
		return
	}
	s.withPartial.Insert(cluster)
	if !c.wasOverLimit && s.OverLimit != nil {
		s.OverLimit(cluster)
	}
	c.wasOverLimit = true
}

func (s *Store) ensureCluster(cluster logicalcluster.Name) *clusterStore {
	if c := s.clusters[cluster]; c != nil {
		return c
	}
	if s.clusters == nil {
		s.clusters = map[logicalcluster.Name]*clusterStore{}
		s.withPartial = sets.New[logicalcluster.Name]()
	}
	c := &clusterStore{}
	s.clusters[cluster] = c
	return c
}

func (s *Store) deleteIfEmpty(cluster logicalcluster.Name, c *clusterStore) {
	if c.isEmpty() {
		delete(s.clusters, cluster)
	}
}

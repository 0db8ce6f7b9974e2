package cache

import (
	"maps"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A snapshot collects a list that is to replace the content of a Store. It is kept apart until it is complete, so that
// a list which fails changes nothing. It shares the objects that have not changed with the Store.
type snapshot struct {
	store    *Store
	clusters map[logicalcluster.Name]*clusterStore
}

func (s *Store) newSnapshot() snapshot {
	return snapshot{store: s, clusters: map[logicalcluster.Name]*clusterStore{}}
}

func (s snapshot) cluster(name logicalcluster.Name) *clusterStore {
	if s.clusters[name] == nil {
		s.clusters[name] = &clusterStore{}
	}
	return s.clusters[name]
}

// add adds an object that was decoded from text. If the Store has the object in another state, add returns that.
func (s snapshot) add(obj client.Object, text []byte) (outdated entry) {
	key := s.store.KeyOf(obj)
	c := s.cluster(key.Cluster)
	repeated := c.entries.get(key.ObjectKey)
	listed := c.newEntry(repeated, obj, text, s.store.Limit)

	stored, _ := s.store.entryAt(key)
	if !stored.hasSameState(listed) {
		outdated = stored
	} else if stored.isPartial == listed.isPartial {
		listed = stored
	}
	c.replace(repeated, listed)
	return outdated
}

// addUndecodable adds an object that does not fit its Go type. It is in the list, so it is not deleted.
func (s snapshot) addUndecodable(key Key, cause error) {
	s.cluster(key.Cluster).setUndecodable(key.ObjectKey, cause)
}

// apply makes the Store match the snapshot, and sends an event for each difference. It locks the Store for
// one cluster at a time, so that reads go on meanwhile.
func (s snapshot) apply(origin Origin) {
	for _, name := range s.store.clusterNames() {
		if s.clusters[name] == nil {
			s.store.replaceCluster(name, &clusterStore{}, origin)
		}
	}
	for name, listed := range s.clusters {
		s.store.replaceCluster(name, listed, origin)
	}
}

func (s *Store) clusterNames() []logicalcluster.Name {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Keys(s.clusters))
}

func (s *Store) replaceCluster(name logicalcluster.Name, listed *clusterStore, origin Origin) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.ensureCluster(name)
	before := slices.Collect(maps.Keys(c.undecodable))
	for e := range c.entries.all() {
		before = append(before, e.key())
	}

	for key, cause := range listed.undecodable {
		c.markUndecodable(key, cause)
	}
	for e := range listed.entries.all() {
		s.put(name, c, e, nil, origin)
	}
	for _, key := range before {
		if isListed := listed.entries.get(key).exists() || listed.undecodable[key] != nil; !isListed {
			s.remove(name, c, key, nil, origin)
		}
	}
	s.deleteIfEmpty(name, c)
}

package cache

import (
	"maps"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An UndecodableHandler is a Handler that is also told about objects which do not fit their Go type.
type UndecodableHandler interface{ HandleUndecodable(client.ObjectKey) }

// MarkUndecodable records that the latest state of an object does not fit its Go type. The mark lasts
// until the object is next put or deleted. An earlier state stays in the Store, because removing it
// would look like a deletion.
func (s *Store) MarkUndecodable(key Key, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ensureCluster(key.Cluster).markUndecodable(key.ObjectKey, cause)
}

func (c *clusterStore) markUndecodable(key client.ObjectKey, cause error) {
	c.setUndecodable(key, cause)
	for _, h := range c.handlers {
		notifyUndecodable(h, key)
	}
}

func (c *clusterStore) setUndecodable(key client.ObjectKey, cause error) {
	if c.undecodable == nil {
		c.undecodable = map[client.ObjectKey]error{}
	}
	c.undecodable[key] = cause
}

func notifyUndecodable(h Handler, key client.ObjectKey) {
	if h, ok := h.(UndecodableHandler); ok {
		h.HandleUndecodable(key)
	}
}

// UndecodableKeys returns the keys of a cluster's objects whose latest state does not fit their Go type.
func (s *Store) UndecodableKeys(cluster logicalcluster.Name) []client.ObjectKey {
	s.mu.RLock()
	defer s.mu.RUnlock()
	c := s.clusters[cluster]
	if c == nil {
		return nil
	}
	return slices.Collect(maps.Keys(c.undecodable))
}

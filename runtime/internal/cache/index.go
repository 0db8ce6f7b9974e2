package cache

import (
	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An index finds objects by the values of one field. It is built on the first lookup, so a tenant that
// is never looked up has none.
type index struct {
	extract client.IndexerFunc
	// coversPartial is set if extract reads only metadata.
	coversPartial bool
	byValue       map[string]sets.Set[entry]
}

// indexes holds the indexes of one cluster, or those across all clusters, by field name.
type indexes map[string]*index

// ByIndex returns the objects of a cluster for which extract returns value. extract must read only metadata, and the
// objects may be partial. The index is named by field, so all calls with that field must pass the same extract function.
func (s *Store) ByIndex(cluster logicalcluster.Name, field, value string, extract client.IndexerFunc) []client.Object {
	s.mu.Lock()
	var found []entry
	if c := s.clusters[cluster]; c != nil {
		found = c.index(field, index{extract: extract, coversPartial: true}).byValue[value].UnsortedList()
	}
	s.mu.Unlock()
	return objectsOf(found)
}

// index returns the cluster's index on a field. If there is none, it builds one from the definition.
func (c *clusterStore) index(field string, definition index) *index {
	ix, created := c.indexes.getOrCreate(field, definition)
	if created {
		ix.addAll(c)
	}
	return ix
}

// index is like clusterStore.index, across all clusters. The caller holds the lock.
func (s *Store) index(field string, definition index) *index {
	ix, created := s.indexes.getOrCreate(field, definition)
	if created {
		for _, c := range s.clusters {
			ix.addAll(c)
		}
	}
	return ix
}

func (all *indexes) getOrCreate(field string, definition index) (ix *index, created bool) {
	if existing := (*all)[field]; existing != nil {
		return existing, false
	}
	if *all == nil {
		*all = indexes{}
	}
	ix = new(definition)
	ix.byValue = map[string]sets.Set[entry]{}
	(*all)[field] = ix
	return ix, true
}

// update replaces old with updated in every index. Either may be the zero value.
func (all *indexes) update(old, updated entry) {
	for _, ix := range *all {
		ix.remove(old)
		ix.add(updated)
	}
}

func (ix *index) valuesOf(e entry) []string {
	if !e.exists() || (e.isPartial && !ix.coversPartial) {
		return nil
	}
	return ix.extract(e.object())
}

func (ix *index) addAll(c *clusterStore) {
	for e := range c.entries.all() {
		ix.add(e)
	}
}

func (ix *index) add(e entry) {
	for _, value := range ix.valuesOf(e) {
		if ix.byValue[value] == nil {
			ix.byValue[value] = sets.New[entry]()
		}
		ix.byValue[value].Insert(e)
	}
}

func (ix *index) remove(e entry) {
	for _, value := range ix.valuesOf(e) {
		ix.byValue[value].Delete(e)
		if ix.byValue[value].Len() == 0 {
			delete(ix.byValue, value)
		}
	}
}

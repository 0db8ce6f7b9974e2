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
	byValue map[string]sets.Set[client.Object]
}

// indexes holds the indexes of one cluster, or those across all clusters, by field name.
type indexes map[string]*index

// ByIndex returns the objects of a cluster for which extract returns value. The index is named by field,
// so all calls with that field must pass the same extract function.
func (s *Store) ByIndex(cluster logicalcluster.Name, field, value string, extract client.IndexerFunc) []client.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.clusters[cluster]
	if c == nil {
		return nil
	}
	ix, created := c.indexes.getOrCreate(field, extract)
	if created {
		ix.addAll(c)
	}
	return ix.byValue[value].UnsortedList()
}

// ByIndexInAllClusters is like ByIndex, but searches all clusters.
func (s *Store) ByIndexInAllClusters(field, value string, extract client.IndexerFunc) []client.Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	ix, created := s.indexes.getOrCreate(field, extract)
	if created {
		for _, c := range s.clusters {
			ix.addAll(c)
		}
	}
	return ix.byValue[value].UnsortedList()
}

func (all *indexes) getOrCreate(field string, extract client.IndexerFunc) (ix *index, created bool) {
	if existing := (*all)[field]; existing != nil {
		return existing, false
	}
	if *all == nil {
		*all = indexes{}
	}
	ix = &index{extract: extract, byValue: map[string]sets.Set[client.Object]{}}
	(*all)[field] = ix
	return ix, true
}

// update replaces old with obj in every index. Either may be nil.
func (all *indexes) update(old, obj client.Object) {
	for _, ix := range *all {
		if old != nil {
			ix.remove(old)
		}
		if obj != nil {
			ix.add(obj)
		}
	}
}

func (ix *index) addAll(c *clusterStore) {
	for _, obj := range c.objects {
		ix.add(obj)
	}
}

func (ix *index) add(obj client.Object) {
	for _, value := range ix.extract(obj) {
		if ix.byValue[value] == nil {
			ix.byValue[value] = sets.New[client.Object]()
		}
		ix.byValue[value].Insert(obj)
	}
}

func (ix *index) remove(obj client.Object) {
	for _, value := range ix.extract(obj) {
		ix.byValue[value].Delete(obj)
		if ix.byValue[value].Len() == 0 {
			delete(ix.byValue, value)
		}
	}
}

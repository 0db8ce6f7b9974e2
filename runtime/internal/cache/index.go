package cache

import (
	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An index finds objects by the values of a field. It is built by the first
// lookup, so a tenant that nobody asks about has none.
type index struct {
	extract client.IndexerFunc
	objects map[string]sets.Set[client.Object]
}

// indexes are those of one cluster or of all, by field.
type indexes map[string]*index

// Lookup returns the objects of a cluster for which extract yields value. A
// field must always be given with the same extract function.
func (r *Store) ByIndex(cluster logicalcluster.Name, field, value string, extract client.IndexerFunc) []client.Object {
	r.mu.Lock()
	defer r.mu.Unlock()
	b := r.clusters[cluster]
	if b == nil {
		return nil
	}
	ix, fresh := b.indexes.get(field, extract)
	if fresh {
		ix.fill(b)
	}
	return ix.objects[value].UnsortedList()
}

// LookupAll is Lookup over all clusters.
func (r *Store) ByIndexInAllClusters(field, value string, extract client.IndexerFunc) []client.Object {
	r.mu.Lock()
	defer r.mu.Unlock()
	ix, fresh := r.indexes.get(field, extract)
	if fresh {
		for _, b := range r.clusters {
			ix.fill(b)
		}
	}
	return ix.objects[value].UnsortedList()
}

func (all *indexes) get(field string, extract client.IndexerFunc) (ix *index, fresh bool) {
	if ix := (*all)[field]; ix != nil {
		return ix, false
	}
	if *all == nil {
		*all = indexes{}
	}
	(*all)[field] = &index{extract: extract, objects: map[string]sets.Set[client.Object]{}}
	return (*all)[field], true
}

func (all *indexes) update(old, obj client.Object) {
	for _, ix := range *all {
		ix.update(old, obj)
	}
}

func (ix *index) fill(b *clusterStore) {
	for _, obj := range b.objects {
		ix.update(nil, obj)
	}
}

func (ix *index) update(old, obj client.Object) {
	if old != nil {
		for _, value := range ix.extract(old) {
			if ix.objects[value].Delete(old).Len() == 0 {
				delete(ix.objects, value)
			}
		}
	}
	if obj != nil {
		for _, value := range ix.extract(obj) {
			if ix.objects[value] == nil {
				ix.objects[value] = sets.New[client.Object]()
			}
			ix.objects[value].Insert(obj)
		}
	}
}

package router

import (
	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An index finds the objects of one cluster by the values of a field. It is
// built by the first lookup, so a tenant that nobody asks about has none.
type index struct {
	extract client.IndexerFunc
	keys    map[string]sets.Set[client.ObjectKey]
}

// Lookup returns the objects of a cluster for which extract yields value. A
// field must always be given with the same extract function.
func (r *Router) Lookup(cluster logicalcluster.Name, field, value string, extract client.IndexerFunc) []client.Object {
	r.mu.Lock()
	defer r.mu.Unlock()
	b := r.clusters[cluster]
	if b == nil {
		return nil
	}
	ix := b.indexes[field]
	if ix == nil {
		ix = &index{extract: extract, keys: map[string]sets.Set[client.ObjectKey]{}}
		for key, obj := range b.objects {
			ix.update(key, nil, obj)
		}
		if b.indexes == nil {
			b.indexes = map[string]*index{}
		}
		b.indexes[field] = ix
	}
	objects := make([]client.Object, 0, len(ix.keys[value]))
	for key := range ix.keys[value] {
		if obj := b.objects[key]; obj != nil {
			objects = append(objects, obj)
		}
	}
	return objects
}

func (ix *index) update(key client.ObjectKey, old, obj client.Object) {
	if old != nil {
		for _, value := range ix.extract(old) {
			if ix.keys[value].Delete(key).Len() == 0 {
				delete(ix.keys, value)
			}
		}
	}
	if obj != nil {
		for _, value := range ix.extract(obj) {
			if ix.keys[value] == nil {
				ix.keys[value] = sets.New[client.ObjectKey]()
			}
			ix.keys[value].Insert(key)
		}
	}
}

package cache

import (
	"maps"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An UnfitHandler is a Handler that also hears of objects that cannot be decoded.
type UndecodableHandler interface{ HandleUndecodable(client.ObjectKey) }

// MarkUnfit records that the latest state of an object cannot be decoded, until
// it is next put or deleted. An earlier state stays: taking it out would look like a deletion.
func (r *Store) MarkUndecodable(key Key, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.markUnfit(key, cause)
}

func (r *Store) markUnfit(key Key, cause error) {
	b := r.bucket(key.Cluster)
	if b.unfit == nil {
		b.unfit = map[client.ObjectKey]error{}
	}
	b.unfit[key.ObjectKey] = cause
	for _, h := range b.handlers {
		tellUnfit(h, key.ObjectKey)
	}
}

func tellUnfit(h Handler, key client.ObjectKey) {
	if h, ok := h.(UndecodableHandler); ok {
		h.HandleUndecodable(key)
	}
}

// Read is Get, and also says why the object's latest state could not be decoded.
func (r *Store) GetLatest(key Key) (obj client.Object, unfit error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if b := r.clusters[key.Cluster]; b != nil {
		return b.objects[key.ObjectKey], b.unfit[key.ObjectKey]
	}
	return nil, nil
}

// Unfit returns the objects of a cluster whose latest state could not be decoded.
func (r *Store) UndecodableKeys(cluster logicalcluster.Name) (keys []client.ObjectKey) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if b := r.clusters[cluster]; b != nil {
		keys = slices.Collect(maps.Keys(b.unfit))
	}
	return keys
}

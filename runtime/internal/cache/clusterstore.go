package cache

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A clusterStore is all that a Store has for one cluster. Its maps are nil until they are needed.
type clusterStore struct {
	entries  entrySet
	handlers []Handler
	indexes  indexes
	// undecodable holds the decoding error of each object whose latest state does not fit its Go type.
	undecodable map[client.ObjectKey]error
	// lastLabels and lastAnnotations are the maps of the object that was stored last. See shareMetadataMaps.
	lastLabels      map[string]string
	lastAnnotations map[string]string
	// bytes is the sum of the entries' sizes.
	bytes int64
	// partialCount is the number of partial entries. wasOverLimit is set with the first, and stays set.
	partialCount int32
	wasOverLimit bool
}

func (c *clusterStore) isEmpty() bool {
	return c.entries.len() == 0 && len(c.handlers) == 0 && len(c.undecodable) == 0
}

// newEntry returns the entry for an object that is to take the place of old. It is partial if the whole object
// would take the cluster over limit. A limit of 0 is none.
func (c *clusterStore) newEntry(old entry, obj client.Object, text []byte, limit int64) entry {
	if limit > 0 && c.bytes-int64(old.size)+int64(len(text)) > limit {
		return partialEntry(obj)
	}
	c.shareMetadataMaps(obj)
	return wholeEntry(obj, text)
}

// replace puts updated in the place of old, and keeps the counts. One of the two may be the zero value.
func (c *clusterStore) replace(old, updated entry) {
	if updated.exists() {
		c.entries.set(updated)
	} else {
		c.entries.delete(old.key())
	}
	c.bytes += int64(updated.size) - int64(old.size)
	if old.isPartial {
		c.partialCount--
	}
	if updated.isPartial {
		c.partialCount++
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

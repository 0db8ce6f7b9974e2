package cache

import (
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Query selects objects from a Store. Each field that is set narrows it.
type Query struct {
	Cluster   logicalcluster.Name
	Namespace string
	Labels    labels.Selector
	// Extract must return Value for an object. Field names its index, so all queries with that Field must have
	// the same Extract.
	Field   string
	Value   string
	Extract client.IndexerFunc
}

// Select returns the objects that match a query. It cannot tell the fields of a partial object, so it returns
// each one whose cluster, namespace and labels match.
func (s *Store) Select(q Query) []Item {
	var candidates []entry
	if q.Field == "" {
		candidates = s.entriesIn(q.Cluster)
	} else {
		candidates = s.indexedOrPartial(q)
	}
	return itemsOf(slices.DeleteFunc(candidates, func(e entry) bool { return !q.matchesMetadata(e) }))
}

func (q Query) matchesMetadata(e entry) bool {
	inNamespace := q.Namespace == "" || e.GetNamespace() == q.Namespace
	return inNamespace && (q.Labels == nil || q.Labels.Matches(e.labels()))
}

// entriesIn returns the entries of a cluster, or of all clusters if it is empty.
func (s *Store) entriesIn(cluster logicalcluster.Name) []entry {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var entries []entry
	if cluster == "" {
		for _, c := range s.clusters {
			entries = slices.AppendSeq(entries, c.entries.all())
		}
	} else if c := s.clusters[cluster]; c != nil {
		entries = slices.AppendSeq(make([]entry, 0, c.entries.len()), c.entries.all())
	}
	return entries
}

func (s *Store) indexedOrPartial(q Query) []entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	definition := index{extract: q.Extract}
	if q.Cluster == "" {
		entries := s.index(q.Field, definition).byValue[q.Value].UnsortedList()
		for cluster := range s.withPartial {
			entries = s.clusters[cluster].appendPartial(entries)
		}
		return entries
	}
	c := s.clusters[q.Cluster]
	if c == nil {
		return nil
	}
	return c.appendPartial(c.index(q.Field, definition).byValue[q.Value].UnsortedList())
}

func (c *clusterStore) appendPartial(entries []entry) []entry {
	if c.partialCount == 0 {
		return entries
	}
	for e := range c.entries.all() {
		if e.isPartial {
			entries = append(entries, e)
		}
	}
	return entries
}

// List returns the objects of a cluster, which may be partial.
func (s *Store) List(cluster logicalcluster.Name) []client.Object {
	return objectsOf(s.entriesIn(cluster))
}

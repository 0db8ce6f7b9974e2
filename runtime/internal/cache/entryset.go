package cache

import (
	"iter"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// maxFewEntries is the most entries that are searched one by one. Most tenants have no more, and a map would
// add a quarter to their memory.
const maxFewEntries = 16

// An entrySet holds the entries of one cluster, by key. Its zero value is empty.
type entrySet struct {
	// At most one of these two is in use.
	few  []entry
	many map[client.ObjectKey]entry
}

func (s *entrySet) len() int { return len(s.few) + len(s.many) }

func (s *entrySet) indexOf(key client.ObjectKey) int {
	return slices.IndexFunc(s.few, func(e entry) bool { return e.GetName() == key.Name && e.GetNamespace() == key.Namespace })
}

func (s *entrySet) get(key client.ObjectKey) entry {
	if i := s.indexOf(key); i >= 0 {
		return s.few[i]
	}
	return s.many[key]
}

func (s *entrySet) set(e entry) {
	key := e.key()
	if i := s.indexOf(key); i >= 0 {
		s.few[i] = e
		return
	}
	if s.many == nil && len(s.few) < maxFewEntries {
		s.few = slices.Concat(s.few, []entry{e}) // append would leave spare capacity.
		return
	}
	if s.many == nil {
		s.many = map[client.ObjectKey]entry{}
		for _, earlier := range s.few {
			s.many[earlier.key()] = earlier
		}
		s.few = nil
	}
	s.many[key] = e
}

func (s *entrySet) delete(key client.ObjectKey) {
	if i := s.indexOf(key); i >= 0 {
		s.few = slices.Delete(s.few, i, i+1)
	}
	delete(s.many, key)
}

// all yields the entries in no particular order. The set must not change meanwhile.
func (s *entrySet) all() iter.Seq[entry] {
	if s.many != nil {
		return maps.Values(s.many)
	}
	return slices.Values(s.few)
}

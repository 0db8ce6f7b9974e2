package ledger

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// object is a pointer to an API type.
type object interface {
	client.Object
	comparable
}

func isNil[T object](obj T) bool {
	var zero T
	return obj == zero
}

// A Store has the objects of one kind in memory, with indexes. It is safe for concurrent use.
//
// Unlike an informer's cache, it shows this replica's own writes at once, before the watch reports them.
// The objects that it returns are shared, and must not be modified.
type Store[T object] struct {
	client client.Client
	live   client.Reader
	// prototype is an empty object of the kind.
	prototype T
	keysOf    func(T) []Key

	mu      sync.RWMutex
	objects map[string]T
	index   map[Key]sets.Set[string]
	// aheadOfWatch has the names of the objects that came from a write, and that the watch has not reported yet.
	aheadOfWatch sets.Set[string]
	observers    sets.Set[*func(before, after T)]
}

func (s *Store[T]) init(c client.Client, live client.Reader, prototype T, keysOf func(T) []Key) {
	s.client = c
	s.live = live
	s.prototype = prototype
	s.keysOf = keysOf
	s.objects = map[string]T{}
	s.index = map[Key]sets.Set[string]{}
	s.aheadOfWatch = sets.New[string]()
	s.observers = sets.New[*func(before, after T)]()
}

func (s *Store[T]) load(ctx context.Context, source Source) error {
	return source.FollowProvider(ctx, s.prototype, s.onWatchEvent)
}

// Get returns the object with the given name, or nil.
func (s *Store[T]) Get(name string) T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.objects[name]
}

// All returns every object, in no particular order.
func (s *Store[T]) All() []T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	all := make([]T, 0, len(s.objects))
	for _, obj := range s.objects {
		all = append(all, obj)
	}
	return all
}

// Count returns the number of objects with an index key.
func (s *Store[T]) Count(key Key) int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.index[key])
}

// List returns the objects with an index key, in no particular order.
func (s *Store[T]) List(key Key) []T {
	return s.ListUpTo(key, -1)
}

// ListUpTo is like List, but stops after limit objects, however many there are. A negative limit means all.
func (s *Store[T]) ListUpTo(key Key, limit int) []T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var found []T
	for name := range s.index[key] {
		if len(found) == limit {
			break
		}
		found = append(found, s.objects[name])
	}
	return found
}

// Observe calls changed for each existing object, and then for each change until ctx ends.
// before is nil for a new object, and after is nil for a deleted one. Calls can be concurrent.
func (s *Store[T]) Observe(ctx context.Context, changed func(before, after T)) {
	s.mu.Lock()
	s.observers.Insert(&changed)
	s.mu.Unlock()
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.observers.Delete(&changed)
	})

	var none T
	for _, obj := range s.All() {
		changed(none, obj)
	}
}

// ObserveObjects is like Observe, but calls handle once with the old and once with the new object, and never with nil.
func (s *Store[T]) ObserveObjects(ctx context.Context, handle func(T)) {
	s.Observe(ctx, func(before, after T) {
		if !isNil(before) {
			handle(before)
		}
		if !isNil(after) {
			handle(after)
		}
	})
}

// ObserveSpec is like Observe, but ignores updates that leave metadata.generation as it is.
// handle gets the new object, or the last state of a deleted one.
func (s *Store[T]) ObserveSpec(ctx context.Context, handle func(obj T, deleted bool)) {
	s.Observe(ctx, func(before, after T) {
		switch {
		case isNil(after):
			handle(before, true)
		case isNil(before) || before.GetGeneration() != after.GetGeneration():
			handle(after, false)
		}
	})
}

// onWatchEvent applies an event, unless the Store already has a newer object from one of its own writes.
func (s *Store[T]) onWatchEvent(before, after client.Object) {
	subject := after
	if after == nil {
		subject = before
	}
	name := subject.GetName()

	next, _ := after.(T)
	s.replace(name, next, false, func(current T) bool {
		return !s.aheadOfWatch.Has(name) || eventSupersedes(before, after, current)
	})
}

// eventSupersedes reports whether a watch event is at least as new as the current object.
func eventSupersedes(before, after, current client.Object) bool {
	if after == nil {
		// The deletion may be that of an earlier object with the same name.
		return current.GetUID() == before.GetUID()
	}
	order, err := resourceversion.CompareResourceVersion(after.GetResourceVersion(), current.GetResourceVersion())
	return err != nil || order >= 0
}

// replace stores next under a name, or removes the object if next is nil, and then notifies the observers.
// It does nothing unless allowed, which is called under the lock, returns true for the current object.
func (s *Store[T]) replace(name string, next T, aheadOfWatch bool, allowed func(current T) bool) {
	s.mu.Lock()
	current := s.objects[name]
	if current == next || !allowed(current) {
		s.mu.Unlock()
		return
	}
	s.removeLocked(name)
	if !isNil(next) {
		s.addLocked(name, next)
	}
	if aheadOfWatch {
		s.aheadOfWatch.Insert(name)
	}
	observers := s.observers.UnsortedList()
	s.mu.Unlock()

	// When the watch reports a write of this replica, the observers have already seen it.
	if sameVersion(current, next) {
		return
	}
	for _, observer := range observers {
		(*observer)(current, next)
	}
}

// sameVersion reports whether both objects exist and have the same resourceVersion.
func sameVersion[T object](a, b T) bool {
	return !isNil(a) && !isNil(b) && a.GetResourceVersion() == b.GetResourceVersion()
}

func (s *Store[T]) addLocked(name string, obj T) {
	s.objects[name] = obj
	for _, key := range s.keysOf(obj) {
		if s.index[key] == nil {
			s.index[key] = sets.New[string]()
		}
		s.index[key].Insert(name)
	}
}

func (s *Store[T]) removeLocked(name string) {
	s.aheadOfWatch.Delete(name)
	obj, exists := s.objects[name]
	if !exists {
		return
	}

	delete(s.objects, name)
	for _, key := range s.keysOf(obj) {
		s.index[key].Delete(name)
		if s.index[key].Len() == 0 {
			delete(s.index, key)
		}
	}
}

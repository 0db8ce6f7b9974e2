package cache

import (
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
)

// A watch that is opened while kcp moves to a new schema can go on dropping the
// new fields for as long as it lasts, and nothing tells it from a good one. So
// kinds are listed anew every relistPeriod, until unrest after the last sign of a move.
// Objects that were read before may be written back for a further afterglow.
const (
	relistPeriod = 5 * time.Second
	relistWindow = 20 * time.Second
	patchWindow  = 2 * time.Minute
)

// A move is the state of a Set during a change of schema.
type move struct {
	active atomic.Bool

	mu       sync.Mutex
	lastSign time.Time
	// corrected has the objects that a new list showed differently at the same version.
	corrected map[correction]client.Object
}

type correction struct {
	informer *Informer
	key      Key
}

// SchemaMoves takes a sign that the export is moving to another schema.
func (s *Informers) NoteSchemaChange() {
	s.move.mu.Lock()
	defer s.move.mu.Unlock()
	if s.move.lastSign = time.Now(); !s.move.active.Swap(true) {
		s.move.corrected = map[correction]client.Object{}
		s.running.Go(s.followMove)
	}
}

func (s *Informers) followMove() {
	for async.Sleep(s.ctx, relistPeriod) {
		s.move.mu.Lock()
		since := time.Since(s.move.lastSign)
		over := since > relistWindow+patchWindow
		if over {
			s.move.active.Store(false)
			s.move.corrected = nil
		}
		s.move.mu.Unlock()
		if over {
			return
		}
		for _, i := range s.All() {
			if since < relistWindow+relistPeriod && !clientgoscheme.Scheme.Recognizes(i.Kind.GroupVersionKind) {
				i.loop.Relist()
			}
		}
	}
}

func (i *Informer) noteCorrections(listed []client.Object) {
	m := &i.set.move
	if !m.active.Load() {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, obj := range listed {
		key := i.KeyOf(obj)
		if old := i.Get(key); m.corrected != nil && old != nil && old.GetResourceVersion() == obj.GetResourceVersion() && !reflect.DeepEqual(old, obj) {
			m.corrected[correction{i, key}] = old
		}
	}
}

// Doubtful returns what the cache has shown of an object at a version, if that
// may have lacked fields of a new schema. Otherwise it returns nil.
func (s *Informers) CachedBeforeSchemaChange(kind Kind, key Key, version string) client.Object {
	i := s.Get(kind)
	if i == nil || clientgoscheme.Scheme.Recognizes(kind.GroupVersionKind) {
		return nil
	}
	s.move.mu.Lock()
	defer s.move.mu.Unlock()
	for _, shown := range []client.Object{s.move.corrected[correction{i, key}], i.Get(key)} {
		if shown != nil && shown.GetResourceVersion() == version {
			return shown
		}
	}
	return nil
}

// InDoubt reports whether a change of schema is under way, or only just over.
func (s *Informers) SchemaChanging() bool { return s.move.active.Load() }

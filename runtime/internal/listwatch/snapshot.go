package listwatch

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
)

// A SnapshotSink is a Sink that keeps a small collection of cluster-scoped objects, such as APIExports,
// for a caller that reads them all at once.
type SnapshotSink[T metav1.Object] struct {
	// Changed is notified whenever the result of Snapshot may have changed.
	Changed async.Signal

	mu        sync.Mutex
	byName    map[string]Item[T]
	hasHealth bool
	health    error
}

// Snapshot returns the objects that were last seen, sorted by name. If it also returns an error, they
// may be out of date or incomplete.
func (s *SnapshotSink[T]) Snapshot() ([]T, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.health
	if !s.hasHealth {
		err = ErrPending
	}
	var objects []T
	for _, name := range slices.Sorted(maps.Keys(s.byName)) {
		item := s.byName[name]
		if item.Undecodable == nil {
			objects = append(objects, item.Object)
		} else if err == nil {
			err = fmt.Errorf("cannot decode %q: %w", name, item.Undecodable.Err)
		}
	}
	return objects, err
}

// BeginList implements Sink.
func (s *SnapshotSink[T]) BeginList() List[T] {
	return snapshotList[T]{sink: s, byName: map[string]Item[T]{}}
}

type snapshotList[T metav1.Object] struct {
	sink   *SnapshotSink[T]
	byName map[string]Item[T]
}

func (l snapshotList[T]) Add(item Item[T]) { l.byName[nameOf(item)] = item }

func (l snapshotList[T]) Complete() {
	l.sink.mu.Lock()
	defer l.sink.mu.Unlock()
	l.sink.byName = l.byName
	l.sink.Changed.Notify()
}

// Update implements Sink.
func (s *SnapshotSink[T]) Update(item Item[T], deleted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if deleted {
		delete(s.byName, nameOf(item))
	} else {
		s.byName[nameOf(item)] = item
	}
	s.Changed.Notify()
}

// ReportHealth implements Sink.
func (s *SnapshotSink[T]) ReportHealth(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hasHealth = true
	s.health = err
	s.Changed.Notify()
}

func nameOf[T metav1.Object](item Item[T]) string {
	if item.Undecodable != nil {
		return item.Undecodable.Name
	}
	return item.Object.GetName()
}

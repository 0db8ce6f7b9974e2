package listwatch

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
)

// ErrPending stands for the outcome of a first attempt that has not ended.
var ErrPending = errors.New("the server has not answered yet")

// A Mirror is a Sink that keeps a small collection of cluster-scoped objects.
type SnapshotSink[T metav1.Object] struct {
	// Changed is raised whenever Snapshot would answer differently.
	Changed async.Signal

	mu       sync.Mutex
	objects  map[string]Item[T]
	reported bool
	err      error
}

// Snapshot returns the objects that were last seen, and why they may be out of date.
func (m *SnapshotSink[T]) Snapshot() ([]T, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := m.err
	if !m.reported {
		err = ErrPending
	}
	var objects []T
	for _, name := range slices.Sorted(maps.Keys(m.objects)) {
		if item := m.objects[name]; item.Undecodable == nil {
			objects = append(objects, item.Object)
		} else if err == nil {
			err = fmt.Errorf("cannot decode %q: %w", name, item.Undecodable.Err)
		}
	}
	return objects, err
}

// Replace implements Sink.
func (m *SnapshotSink[T]) Replace(items []Item[T]) {
	m.update(func() {
		m.objects = map[string]Item[T]{}
		for _, item := range items {
			m.objects[nameOf(item)] = item
		}
	})
}

// Change implements Sink.
func (m *SnapshotSink[T]) Update(item Item[T], deleted bool) {
	m.update(func() {
		if m.objects[nameOf(item)] = item; deleted {
			delete(m.objects, nameOf(item))
		}
	})
}

// Report implements Sink.
func (m *SnapshotSink[T]) ReportHealth(err error) { m.update(func() { m.reported, m.err = true, err }) }

func (m *SnapshotSink[T]) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	m.Changed.Notify()
}

func nameOf[T metav1.Object](item Item[T]) string {
	if item.Undecodable != nil {
		return item.Undecodable.Name
	}
	return item.Object.GetName()
}

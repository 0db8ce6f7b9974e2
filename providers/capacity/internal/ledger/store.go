package ledger

import (
	"context"
	"errors"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Table has the objects of one kind in memory, with indexes. Unlike a cache, it shows this
// replica's own writes at once. What it returns is shared, and must not be modified.
type Store[T interface {
	client.Object
	comparable
}] struct {
	client client.Client
	reader client.Reader
	empty  T
	keysOf func(T) []Key

	mu    sync.RWMutex
	rows  map[string]T
	index map[Key]sets.Set[string]
	// ahead has the rows that the watch has not caught up with.
	ahead     sets.Set[string]
	observers map[*func(before, after T)]bool
}

func (t *Store[T]) init(c client.Client, r client.Reader, empty T, keysOf func(T) []Key) {
	t.client, t.reader, t.empty, t.keysOf = c, r, empty, keysOf
	t.rows, t.index, t.ahead, t.observers = map[string]T{}, map[Key]sets.Set[string]{}, sets.New[string](), map[*func(before, after T)]bool{}
}

// Get returns nil for an unknown name.
func (t *Store[T]) Get(name string) T {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.rows[name]
}

// All returns every row, in no order.
func (t *Store[T]) All() []T {
	t.mu.RLock()
	defer t.mu.RUnlock()
	all := make([]T, 0, len(t.rows))
	for _, row := range t.rows {
		all = append(all, row)
	}
	return all
}

// Count returns the number of rows under a key.
func (t *Store[T]) Count(key Key) int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.index[key])
}

// Under returns the rows under a key, in no order.
func (t *Store[T]) List(key Key) []T { return t.ListUpTo(key, -1) }

// Some returns up to limit rows under a key, in a time that does not grow with the others.
func (t *Store[T]) ListUpTo(key Key, limit int) (rows []T) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for name := range t.index[key] {
		if len(rows) == limit {
			break
		}
		rows = append(rows, t.rows[name])
	}
	return rows
}

// Observe calls changed with each row, and then after each change until ctx ends. Calls can overlap.
func (t *Store[T]) Observe(ctx context.Context, changed func(before, after T)) {
	t.mu.Lock()
	t.observers[&changed] = true
	t.mu.Unlock()
	context.AfterFunc(ctx, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.observers, &changed)
	})
	var none T
	for _, row := range t.All() {
		changed(none, row)
	}
}

// Touched is Observe for a caller that treats the old and the new state of a row alike.
func (t *Store[T]) ObserveObjects(ctx context.Context, touched func(T)) {
	t.Observe(ctx, func(before, after T) {
		var none T
		for _, row := range []T{before, after} {
			if row != none {
				touched(row)
			}
		}
	})
}

// Live asks the server, and returns nil if the object does not exist.
func (t *Store[T]) GetLive(ctx context.Context, name string) (none T, _ error) {
	obj := copyOf(t.empty)
	if err := t.reader.Get(ctx, client.ObjectKey{Name: name}, obj); err != nil {
		return none, ignoreGone(err)
	}
	return obj, nil
}

// ignoreGone passes over a missing object, but not a missing kind, which is no evidence.
func ignoreGone(err error) error {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if ok && apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Name != "" {
		return nil
	}
	return err
}

// Create stores a new object.
func (t *Store[T]) Create(ctx context.Context, obj T) error {
	var none T
	return t.wrote(ctx, obj.GetName(), none, obj, t.client.Create(ctx, obj))
}

// Update stores an edited copy of base, unless the object has changed since that.
func (t *Store[T]) Update(ctx context.Context, base T, edit func(T)) (T, error) {
	obj := copyOf(base)
	edit(obj)
	return obj, t.wrote(ctx, base.GetName(), base, obj, t.client.Update(ctx, obj))
}

// Delete removes an object, unless it has changed since base. Its row goes when the watch
// says so: dropped now, it could come back in an older state.
func (t *Store[T]) Delete(ctx context.Context, base T) error {
	err := t.client.Delete(ctx, base, client.Preconditions{UID: new(base.GetUID()), ResourceVersion: new(base.GetResourceVersion())})
	return t.wrote(ctx, base.GetName(), base, base, ignoreGone(err))
}

// wrote brings a row up to date after a write, also after one that lost a race.
func (t *Store[T]) wrote(ctx context.Context, name string, base, stored T, err error) error {
	if countWrite(err); err != nil {
		if !IsStale(err) {
			return err
		}
		var errLive error
		if stored, errLive = t.GetLive(ctx, name); errLive != nil {
			return errLive
		}
	}
	var none T
	t.change(name, stored, stored != none, func(row T) bool {
		return stored != base && (row == base || row != none && base != none && row.GetResourceVersion() == base.GetResourceVersion())
	})
	return err
}

// Raced reports whether a write failed only because it was based on an old state.
func IsStale(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || err != nil && ignoreGone(err) == nil
}

// watched takes an event of the watch.
func (t *Store[T]) watched(before, after client.Object) {
	event := after
	if after == nil {
		event = before
	}
	obj, _ := after.(T)
	t.change(event.GetName(), obj, false, func(row T) bool {
		if !t.ahead.Has(event.GetName()) {
			return true
		}
		if after == nil {
			return row.GetUID() == before.GetUID()
		}
		order, err := resourceversion.CompareResourceVersion(after.GetResourceVersion(), row.GetResourceVersion())
		return err != nil || order >= 0
	})
}

func (t *Store[T]) change(name string, to T, ahead bool, allowed func(row T) bool) {
	var none T
	t.mu.Lock()
	from := t.rows[name]
	if from == to || !allowed(from) {
		t.mu.Unlock()
		return
	}
	if delete(t.rows, name); from != none {
		for _, key := range t.keysOf(from) {
			if t.index[key].Delete(name).Len() == 0 {
				delete(t.index, key)
			}
		}
	}
	if to != none {
		t.rows[name] = to
		for _, key := range t.keysOf(to) {
			if t.index[key] == nil {
				t.index[key] = sets.New[string]()
			}
			t.index[key].Insert(name)
		}
	}
	if t.ahead.Delete(name); ahead {
		t.ahead.Insert(name)
	}
	observers := sets.KeySet(t.observers)
	t.mu.Unlock()
	if from == none || to == none || from.GetResourceVersion() != to.GetResourceVersion() {
		for observer := range observers {
			(*observer)(from, to)
		}
	}
}

func copyOf[T client.Object](obj T) T {
	duplicate, _ := obj.DeepCopyObject().(T)
	return duplicate
}

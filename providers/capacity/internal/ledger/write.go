package ledger

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime"
)

// GetLive reads an object from the API server. It returns nil, and no error, if the object does not exist.
func (s *Store[T]) GetLive(ctx context.Context, name string) (T, error) {
	obj := deepCopy(s.prototype)
	if err := s.live.Get(ctx, client.ObjectKey{Name: name}, obj); err != nil {
		var none T
		return none, ignoreObjectNotFound(err)
	}
	return obj, nil
}

// Create creates an object.
func (s *Store[T]) Create(ctx context.Context, obj T) error {
	var none T
	err := s.client.Create(ctx, obj)
	return s.recordWrite(ctx, obj.GetName(), none, obj, err)
}

// Update applies mutate to a copy of base, and writes that. It fails if the object has changed since base.
func (s *Store[T]) Update(ctx context.Context, base T, mutate func(T)) (T, error) {
	obj := deepCopy(base)
	mutate(obj)
	err := s.client.Update(ctx, obj)
	return obj, s.recordWrite(ctx, base.GetName(), base, obj, err)
}

// Delete deletes an object. It fails if the object has changed since base.
//
// The object stays in the Store until the watch reports the deletion. If it were removed now, a watch event
// that is still on its way could bring it back in an older state.
func (s *Store[T]) Delete(ctx context.Context, base T, evidence runtime.Evidence) error {
	unchanged := client.Preconditions{ResourceVersion: new(base.GetResourceVersion())}
	err := runtime.Delete(ctx, s.client, base, evidence, unchanged)
	return s.recordWrite(ctx, base.GetName(), base, base, err)
}

// recordWrite puts the result of a write into the Store, and returns writeErr. base is what the write was based on.
// After a conflict it stores the live object instead, so that a retry does not have to wait for the watch.
func (s *Store[T]) recordWrite(ctx context.Context, name string, base, result T, writeErr error) error {
	countWrite(writeErr)
	if writeErr != nil && !IsStale(writeErr) {
		return writeErr
	}
	if writeErr != nil {
		live, err := s.GetLive(ctx, name)
		if err != nil {
			return err
		}
		result = live
	}
	if result == base {
		return writeErr
	}

	// If the Store no longer has base, the watch or another write has already brought something newer.
	stillHasBase := func(current T) bool { return current == base || sameVersion(current, base) }
	s.replace(name, result, !isNil(result), stillHasBase)
	return writeErr
}

// IsStale reports whether a write failed only because it was based on an outdated view:
// the object had been changed, created or deleted in the meantime.
func IsStale(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || runtime.IsObjectNotFound(err)
}

func ignoreObjectNotFound(err error) error {
	if runtime.IsObjectNotFound(err) {
		return nil
	}
	return err
}

func deepCopy[T client.Object](obj T) T {
	copied, _ := obj.DeepCopyObject().(T)
	return copied
}

package children

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/status"
)

// recheck is how soon an object looks again at a name that it cannot have. The holder's changes do not wake it.
const recheck = 10 * time.Second

// A Place is where the children of one object live.
type Destination struct {
	// Name is empty for the object's own workspace, and otherwise a backend's.
	Name string
	// Client may read from a cache, and Live does not.
	Client client.Client
	Live   client.Reader
	// Claim gives a child its namespace and the marks of its owner, or refuses it.
	Claim func(ctx context.Context, want *unstructured.Unstructured) error
	Owns  func(metav1.Object) bool
	// Prepare, if set, creates the namespace.
	Prepare func(context.Context) error
}

// An application is one call of Apply.
type application struct {
	*ApplySet
	place  Destination
	ref    ref
	want   *unstructured.Unstructured
	digest string
	// birth has what is set only at creation.
	birth metav1.ObjectMeta
	seen  string
	read  bool
}

// Apply makes the stored child match the given one, and then fills that with what is stored.
func (f *ApplySet) Apply(ctx context.Context, place Destination, child client.Object) error {
	gvk, err := place.Client.GroupVersionKindFor(child)
	if err != nil {
		return fmt.Errorf("applying %T: %w; list its AddToScheme function in Config.AddToScheme", child, err)
	}
	stored, err := f.apply(ctx, place, child, gvk)
	if err != nil {
		return fmt.Errorf("applying %s %q: %w", gvk.Kind, child.GetName(), err)
	}
	if u, ok := child.(*unstructured.Unstructured); ok {
		u.Object = stored.Object
		return nil
	}
	reflect.ValueOf(child).Elem().SetZero()
	return runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, child)
}

func (f *ApplySet) apply(ctx context.Context, place Destination, child client.Object, gvk schema.GroupVersionKind) (*unstructured.Unstructured, error) {
	if _, partial := child.(*metav1.PartialObjectMetadata); partial || child.GetName() == "" {
		return nil, errors.New("a child must be a whole object with a name, so that the next reconcile finds it again")
	}
	want, err := desiredFields(child, gvk)
	if err != nil {
		return nil, err
	}
	if err := place.Claim(ctx, want); err != nil {
		return nil, err
	}
	a := application{ApplySet: f, place: place, want: want, ref: ref{place.Name, gvk.GroupKind(), client.ObjectKeyFromObject(want)}}
	a.birth.Finalizers, a.birth.OwnerReferences = child.GetFinalizers(), want.GetOwnerReferences()
	want.SetOwnerReferences(nil)
	a.seen, a.read = f.begin(a.ref)
	if a.digest, err = digestOf(want); err != nil {
		return nil, err
	}
	cached, _ := reflect.TypeAssert[client.Object](reflect.New(reflect.TypeOf(child).Elem()))
	cached.GetObjectKind().SetGroupVersionKind(gvk)
	stored, err := a.run(ctx, cached)
	if err == nil {
		f.see(a.ref, stored.GetResourceVersion())
	}
	return stored, err
}

func (a *application) run(ctx context.Context, cached client.Object) (*unstructured.Unstructured, error) {
	err := a.place.Client.Get(ctx, a.ref.key, cached)
	if err == nil {
		stored, err := toUnstructured(cached, a.want.GroupVersionKind())
		if err != nil || a.check(stored) == nil && a.matches(stored) {
			return stored, err
		}
	} else if !apierrors.IsNotFound(err) {
		return nil, err
	} else if created, err := a.create(ctx); !apierrors.IsAlreadyExists(err) {
		return created, err
	}
	// A change starts from the server's object. The cache's may be behind, and lacks managedFields and what its Go type does not know.
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(a.want.GroupVersionKind())
	if err := a.place.Live.Get(ctx, a.ref.key, live); apierrors.IsNotFound(err) {
		return a.create(ctx)
	} else if err != nil {
		return nil, err
	}
	if err := a.check(live); err != nil || a.matches(live) {
		return live, err
	}
	// A value that was generated because none was found must not replace one that exists.
	if a.read && a.seen != live.GetResourceVersion() {
		return nil, apierrors.NewConflict(schema.GroupResource{Group: a.ref.kind.Group, Resource: a.ref.kind.Kind}, a.ref.key.Name, errors.New("it has changed since the reconciler read it"))
	}
	return a.patch(ctx, live)
}

func (a *application) check(stored *unstructured.Unstructured) error {
	what := fmt.Sprintf("%s %q", a.ref.kind.Kind, a.ref.key.Name)
	switch {
	case !a.place.Owns(stored):
		return &status.Error{Class: status.Waiting, Reason: "NameTaken", After: recheck,
			Message: what + " exists and was not made for this object, so it is left alone. Delete or rename one of the two."}
	case stored.GetDeletionTimestamp() != nil:
		return &status.Error{Class: status.Waiting, Reason: "ChildTerminating", After: recheck, Message: what + " is being deleted, and is made again once it is gone."}
	}
	return nil
}

func (a *application) record(stored *unstructured.Unstructured) (digest, paths string) {
	text, _, _ := unstructured.NestedString(stored.Object, "metadata", "annotations", RecordKey(a.Controller))
	digest, paths, _ = strings.Cut(text, " ")
	return digest, paths
}

func (a *application) matches(stored *unstructured.Unstructured) bool {
	if digest, _ := a.record(stored); digest != a.digest {
		return false
	}
	if isSubset(a.want.Object, stored.Object) || a.NoOpPatches != nil && a.wasIdle(stored) {
		return true
	}
	// Others may have added items to a list.
	merged, _, err := merge(stored, a.want, "", "")
	return err == nil && isSubset(merged.Object, stored.Object)
}

// idleKey stands for this request against this version. The server normalises some values, such as 0.5 CPUs, which then never match.
func (a *application) idleKey(stored *unstructured.Unstructured) [sha256.Size]byte {
	return sha256.Sum256(fmt.Append(nil, stored.GetUID(), stored.GetResourceVersion(), a.want.Object))
}

func (a *application) wasIdle(stored *unstructured.Unstructured) bool {
	_, idle := a.NoOpPatches.Get(a.idleKey(stored))
	return idle
}

// stamped merges what is wanted into base, and records it.
func (a *application) stamped(base *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	_, lastPaths := a.record(base)
	merged, paths, err := merge(base, a.want, lastPaths, a.manager())
	if err != nil {
		return nil, err
	}
	annotations := map[string]string{}
	maps.Copy(annotations, merged.GetAnnotations())
	annotations[RecordKey(a.Controller)] = a.digest + " " + paths
	merged.SetAnnotations(annotations)
	return merged, nil
}

func (a *application) manager() string {
	return "bindery/" + strings.TrimPrefix(RecordKey(a.Controller), recordPrefix)
}

func (a *application) create(ctx context.Context) (*unstructured.Unstructured, error) {
	obj, err := a.stamped(a.want)
	if err != nil {
		return nil, err
	}
	obj.SetFinalizers(a.birth.Finalizers)
	obj.SetOwnerReferences(a.birth.OwnerReferences)
	err = a.place.Client.Create(ctx, obj, client.FieldOwner(a.manager()))
	if apierrors.IsNotFound(err) && a.place.Prepare != nil {
		if err = a.place.Prepare(ctx); err == nil {
			err = a.place.Client.Create(ctx, obj, client.FieldOwner(a.manager()))
		}
	}
	return obj, err
}

func (a *application) patch(ctx context.Context, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	obj, err := a.stamped(live)
	if err != nil {
		return nil, err
	}
	changes, err := client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{}).Data(obj)
	if err != nil {
		return nil, err
	}
	err = a.place.Client.Patch(ctx, obj, client.RawPatch(types.MergePatchType, changes), client.FieldOwner(a.manager()))
	if err == nil && a.NoOpPatches != nil && obj.GetResourceVersion() == live.GetResourceVersion() {
		a.NoOpPatches.Add(a.idleKey(obj), nil)
	}
	return obj, err
}

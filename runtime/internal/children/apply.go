package children

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// blockedRetryDelay is the delay in the error for a child whose name another object has. Package controller
// replaces it with a watch or a backoff.
const blockedRetryDelay = 10 * time.Second

// A Destination is where the children of one owner are stored, and how they are marked as its own.
type Destination struct {
	// backend is empty for the owner's own workspace.
	backend string
	// client may read from a cache, and liveReader never does.
	client     client.Client
	liveReader client.Reader
	// setOwner gives a child its namespace and its owner's mark. It fails for a child that cannot be owned.
	setOwner func(ctx context.Context, child *unstructured.Unstructured) error
	isOwned  func(metav1.Object) bool
	// creator, if set, is written on each child that is created.
	creator types.UID
	// checkOwner, if set, returns an error if no child may be created for the owner.
	checkOwner func(context.Context) error
	// ensureNamespace, if set, creates the children's namespace.
	ensureNamespace func(context.Context) error
	// beforeCreate, if set, may change a child that is about to be created.
	beforeCreate func(ctx context.Context, child *unstructured.Unstructured) error
}

// Apply makes the stored child match the given one, and then overwrites the given one with what is stored.
func (s *ApplySet) Apply(ctx context.Context, to Destination, child client.Object) error {
	gvk, err := to.client.GroupVersionKindFor(child)
	if err != nil {
		return fmt.Errorf("applying %T: %w; list its AddToScheme function in Config.AddToScheme", child, err)
	}
	stored, err := s.apply(ctx, to, child, gvk)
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

func (s *ApplySet) apply(
	ctx context.Context, to Destination, child client.Object, gvk schema.GroupVersionKind,
) (*unstructured.Unstructured, error) {
	if _, isPartial := child.(*metav1.PartialObjectMetadata); isPartial || child.GetName() == "" {
		return nil, errors.New("a child must be a whole object with a name, so that the next reconcile finds it again")
	}
	desired, err := desiredFields(child, gvk)
	if err != nil {
		return nil, err
	}
	if err := to.setOwner(ctx, desired); err != nil {
		return nil, err
	}
	if s.labelsChildrenIn(to) && !labels.Set(desired.GetLabels()).Has(s.ChildLabel) {
		desired.SetLabels(withEntry(desired.GetLabels(), s.ChildLabel, "true"))
	}

	a := applier{
		set:             s,
		to:              to,
		key:             childKey{backend: to.backend, kind: gvk.GroupKind(), ObjectKey: client.ObjectKeyFromObject(desired)},
		desired:         desired,
		finalizers:      child.GetFinalizers(),
		ownerReferences: desired.GetOwnerReferences(),
	}
	desired.SetOwnerReferences(nil)
	s.markApplied(a.key)
	a.readVersion, a.wasRead = s.readVersion(a.key)
	a.digest, err = digestOf(desired)
	if err != nil {
		return nil, err
	}

	// The child is read in its own Go type, so that the read uses the informer that Owns has started.
	empty, _ := reflect.TypeAssert[client.Object](reflect.New(reflect.TypeOf(child).Elem()))
	empty.GetObjectKind().SetGroupVersionKind(gvk)
	stored, err := a.run(ctx, empty)
	if err != nil {
		return nil, err
	}
	s.setReadVersion(a.key, stored.GetResourceVersion())
	return stored, nil
}

func (s *ApplySet) labelsChildrenIn(to Destination) bool {
	return s.ChildLabel != "" && to.backend == ""
}

// An applier holds the state of one call of Apply.
type applier struct {
	set *ApplySet
	to  Destination
	key childKey
	// desired has the fields that the reconciler asks for, and digest is their hash.
	desired *unstructured.Unstructured
	digest  string
	// finalizers and ownerReferences are set only when the child is created.
	finalizers      []string
	ownerReferences []metav1.OwnerReference
	// readVersion is the resource version at which the reconciler read the child, if wasRead is true.
	readVersion string
	wasRead     bool
}

// run returns the stored child. If the cache shows it up to date, run sends no request.
func (a *applier) run(ctx context.Context, cached client.Object) (*unstructured.Unstructured, error) {
	var opts []client.GetOption
	// Most children that the cache lacks are new, so a read from the server would only double the requests.
	if !a.set.WasBlocked {
		opts = append(opts, tenantclient.LabelledOnly)
	}
	err := a.to.client.Get(ctx, a.key.ObjectKey, cached, opts...)
	if apierrors.IsNotFound(err) {
		return a.createUnlessExists(ctx)
	}
	if err != nil {
		return nil, err
	}

	stored, isUnstructured := cached.(*unstructured.Unstructured)
	if !isUnstructured {
		stored, err = toUnstructured(cached, a.desired.GroupVersionKind())
		if err != nil {
			return nil, err
		}
	}
	if a.checkWritable(stored) == nil && a.isUpToDate(stored) {
		return stored, nil
	}
	return a.update(ctx)
}

// createUnlessExists handles a child that the cache lacks. It may exist all the same, if it is new or has lost its label.
func (a *applier) createUnlessExists(ctx context.Context) (*unstructured.Unstructured, error) {
	created, createErr := a.create(ctx)
	if apierrors.IsAlreadyExists(createErr) {
		return a.update(ctx)
	}
	// A quota or a webhook refuses a request before the server looks for the name.
	isRefused := apierrors.IsForbidden(createErr) || apierrors.IsInvalid(createErr) || apierrors.IsBadRequest(createErr)
	if !isRefused || !a.set.labelsChildrenIn(a.to) {
		return created, createErr
	}
	live, err := a.getLive(ctx)
	if err != nil {
		return nil, createErr
	}
	return a.updateFrom(ctx, live)
}

func (a *applier) getLive(ctx context.Context) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(a.desired.GroupVersionKind())
	return live, a.to.liveReader.Get(ctx, a.key.ObjectKey, live)
}

// update starts from the server's object. The cached one may be stale, and lacks both managedFields and
// any field that its Go type does not have.
func (a *applier) update(ctx context.Context) (*unstructured.Unstructured, error) {
	live, err := a.getLive(ctx)
	if apierrors.IsNotFound(err) {
		return a.create(ctx)
	}
	if err != nil {
		return nil, err
	}
	return a.updateFrom(ctx, live)
}

func (a *applier) updateFrom(ctx context.Context, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if err := a.checkWritable(live); err != nil {
		a.set.setBlocker(&Blocker{Backend: a.key.backend, Kind: a.key.kind, Key: a.key.ObjectKey, Reason: err.Reason})
		return nil, err
	}
	if a.isUpToDate(live) {
		return live, nil
	}
	if a.wasRead && a.readVersion != live.GetResourceVersion() {
		resource := schema.GroupResource{Group: a.key.kind.Group, Resource: a.key.kind.Kind}
		return nil, apierrors.NewConflict(resource, a.key.Name, errors.New("it has changed since the reconciler read it"))
	}
	return a.patch(ctx, live)
}

// checkWritable returns a Waiting error for an object that belongs to someone else or is being deleted.
func (a *applier) checkWritable(stored *unstructured.Unstructured) *status.Error {
	if !a.to.isOwned(stored) {
		return a.waiting("NameTaken", "exists and was not made for this object, so it is left alone. Delete or rename one of the two.")
	}
	if stored.GetDeletionTimestamp() != nil {
		return a.waiting("ChildTerminating", "is being deleted, and is made again once it is gone.")
	}
	return nil
}

func (a *applier) waiting(reason, explanation string) *status.Error {
	return &status.Error{
		Class:   status.Waiting,
		Reason:  reason,
		Message: fmt.Sprintf("%s %q %s", a.key.kind.Kind, a.key.Name, explanation),
		After:   blockedRetryDelay,
	}
}

// mergeInto returns base with the desired fields, and with a record of them.
func (a *applier) mergeInto(base *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	controller := a.set.Controller
	merged, paths, err := a.set.merge(base, a.desired, recordOf(base, controller).paths, fieldManager(controller))
	if err != nil {
		return nil, err
	}
	setRecord(merged, controller, applyRecord{digest: a.digest, paths: paths})
	return merged, nil
}

func (a *applier) create(ctx context.Context) (*unstructured.Unstructured, error) {
	if a.to.checkOwner != nil {
		if err := a.to.checkOwner(ctx); err != nil {
			return nil, err
		}
	}
	obj, err := a.mergeInto(a.desired)
	if err != nil {
		return nil, err
	}
	obj.SetFinalizers(a.finalizers)
	obj.SetOwnerReferences(a.ownerReferences)
	if a.to.creator != "" {
		obj.SetAnnotations(withEntry(obj.GetAnnotations(), creatorAnnotation, string(a.to.creator)))
	}
	if a.to.beforeCreate != nil {
		if err := a.to.beforeCreate(ctx, obj); err != nil {
			return nil, err
		}
	}

	fieldOwner := client.FieldOwner(fieldManager(a.set.Controller))
	err = a.to.client.Create(ctx, obj, fieldOwner)
	if namespaceIsMissing := apierrors.IsNotFound(err); namespaceIsMissing && a.to.ensureNamespace != nil {
		if err := a.to.ensureNamespace(ctx); err != nil {
			return nil, err
		}
		err = a.to.client.Create(ctx, obj, fieldOwner)
	}
	if err == nil {
		a.noteWrite(nil)
	}
	return obj, err
}

func (a *applier) noteWrite(before []metav1.ManagedFieldsEntry) {
	a.set.addWrite(Write{
		Child:         fmt.Sprintf("%s %q", a.key.kind.Kind, a.key.Name),
		Backend:       a.key.backend,
		Digest:        a.digest,
		ManagedFields: before,
		Manager:       fieldManager(a.set.Controller),
	})
}

// patch stores the desired fields. If the server refuses that, it tries without the defaults that may be in the way.
func (a *applier) patch(ctx context.Context, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	merged, err := a.mergeInto(live)
	if err != nil {
		return nil, err
	}
	stored, refusal := a.sendPatch(ctx, live, merged)
	for _, scopes := range scopesToReset(refusal) {
		trimmed, hadDefaults := a.set.withoutDefaults(merged, a.desired, scopes)
		if !hadDefaults {
			continue
		}
		if stored, err := a.sendPatch(ctx, live, trimmed); !apierrors.IsInvalid(err) {
			return stored, err
		}
	}
	return stored, refusal
}

// sendPatch turns live into obj on the server, and overwrites obj with the answer.
func (a *applier) sendPatch(ctx context.Context, live, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	changes, err := client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{}).Data(obj)
	if err != nil {
		return nil, err
	}
	fieldOwner := client.FieldOwner(fieldManager(a.set.Controller))
	if err := a.to.client.Patch(ctx, obj, client.RawPatch(types.MergePatchType, changes), fieldOwner); err != nil {
		return nil, err
	}
	if hasChanged := obj.GetResourceVersion() != live.GetResourceVersion(); hasChanged {
		a.noteWrite(live.GetManagedFields())
	} else if a.set.NoOpPatches != nil {
		a.set.NoOpPatches.Add(a.noOpKey(obj), nil)
	}
	return obj, nil
}

package copier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/sync/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/external"
	"github.com/bindery-kcp/bindery/providers/sync/internal/mapping"
	"github.com/bindery-kcp/bindery/runtime"
)

// pruningDelay is how long the backend keeps the copy of a tenant's related object after that is gone. When a workspace
// is deleted, kcp removes its Secrets just before it deletes the objects, whose operator may need them to clean up.
const pruningDelay = 10 * time.Second

// controllerAnnotation names the owner of a child that is outside that owner's namespace. The runtime sets it.
const controllerAnnotation = "bindery.dev/controller"

// A relatedKey identifies a related object. Its namespace is the tenant's.
type relatedKey struct {
	from v1alpha1.Origin
	kind schema.GroupKind
	client.ObjectKey
}

// copyRelated copies the related objects that have their originals on one side. One that does not exist is no error.
func (r *reconciliation) copyRelated(ctx context.Context, from v1alpha1.Origin) error {
	for _, related := range r.Related {
		if related.From != from {
			continue
		}
		query, selects, err := related.Query(ctx, r.inputs)
		if err != nil {
			return err
		}
		if !selects {
			continue
		}
		if err := r.copySelected(ctx, related, query); err != nil {
			return err
		}
	}
	return nil
}

func (r *reconciliation) copySelected(ctx context.Context, related mapping.Related, query external.Query) error {
	origin := external.Reference{ID: related.Field, Kind: mapping.KindOf(related.RelatedKind)}
	if related.From == v1alpha1.FromBackend {
		origin.Backend = r.backendName
		// The operator writes into that namespace, and no copy may come to create it.
		if query.Namespace != r.Object.GetNamespace() {
			if err := r.backend.In(query.Namespace).SetUpNamespace(ctx, nil); err != nil {
				return err
			}
		}
	}
	originals, err := r.readers.Read(ctx, r.request, origin, query)
	if err != nil {
		return err
	}
	if len(originals) > external.MaxSelected {
		return runtime.StalledError{
			Reason:  "TooManyRelated",
			Message: fmt.Sprintf("More than the limit of %d objects of the kind %s belong to this object.", external.MaxSelected, related.Kind),
		}
	}

	for _, original := range originals {
		key := relatedKey{from: related.From, kind: origin.Kind.GroupKind()}
		key.ObjectKey = client.ObjectKey{Namespace: query.Namespace, Name: original.GetName()}
		if r.copied.Has(key) {
			continue
		}
		if r.cameFromOtherSide(original, related.From) {
			// The operator's writes to another object's input would be undone, and would never reach the tenant.
			if related.From == v1alpha1.FromBackend && query.Name != "" && !r.backend.IsChild(original) {
				return nameTaken("The %s %q is your own, and is an input of another object. Choose another name here.", original)
			}
			continue
		}
		r.copied.Insert(key)
		if err := r.applyRelated(ctx, related, r.CopyOfRelated(original, query.Namespace)); err != nil {
			return err
		}
	}
	return nil
}

// cameFromOtherSide reports whether an object on one side is one of Bindery's own copies, which must not be copied back.
func (r *reconciliation) cameFromOtherSide(obj *unstructured.Unstructured, side v1alpha1.Origin) bool {
	// A tenant who duplicates a copy keeps its label, but not its owner.
	hasOwner := metav1.GetControllerOfNoCopy(obj) != nil || obj.GetAnnotations()[controllerAnnotation] != ""
	return r.IsCopy(obj) && (side == v1alpha1.FromBackend || hasOwner)
}

func nameTaken(format string, obj *unstructured.Unstructured) error {
	message := fmt.Sprintf(format, obj.GetKind(), obj.GetName())
	return runtime.WaitingError{Reason: "NameTaken", Message: message, After: time.Hour} // A watch reports when the name is free.
}

// applyRelated applies the copy of a related object. Several objects may share an original, such as a password. The
// first makes the copy and keeps it up to date, and another takes that over when the copy is deleted.
func (r *reconciliation) applyRelated(ctx context.Context, related mapping.Related, copied *unstructured.Unstructured) error {
	query := external.Query{Namespace: copied.GetNamespace(), Name: copied.GetName()}
	destination := external.Reference{ID: related.Field + "/" + query.Name, Kind: copied.GroupVersionKind()}
	var applyErr error
	if related.From == v1alpha1.FromTenant {
		destination.Backend = r.backendName
		applyErr = r.applyInBackend(ctx, copied)
	} else {
		applyErr = r.Apply(ctx, copied)
	}
	if waiting, ok := errors.AsType[runtime.WaitingError](applyErr); !ok || waiting.Reason != "NameTaken" {
		return redactInvalid(applyErr, copied)
	}

	existing, err := r.readers.Read(ctx, r.request, destination, query)
	if err == nil && len(existing) == 1 && r.IsCopy(existing[0]) {
		return nil
	}
	if err == nil && len(existing) == 1 && related.From == v1alpha1.FromTenant {
		return nameTaken("The provider's operator has a %s %q of its own. Give yours another name.", copied)
	}
	return cmp.Or(err, applyErr)
}

// redactInvalid replaces a workspace's rejection of a copy as invalid, which may quote a Secret.
func redactInvalid(err error, copied *unstructured.Unstructured) error {
	if !apierrors.IsInvalid(err) {
		return err
	}
	message := fmt.Sprintf("The %s %q cannot be changed in place, or is not valid here. Delete it to get a new copy.",
		copied.GetKind(), copied.GetName())
	return runtime.RetryError{Reason: "Invalid", Message: message}
}

// delayPruning keeps the backend's copies of related objects that have lost their originals, until pruningDelay is over.
func (r *reconciliation) delayPruning(ctx context.Context) (reconcile.Result, error) {
	if !r.copiesFromTenant {
		return reconcile.Result{}, nil
	}
	wanted := sets.New[relatedKey]()
	for key := range r.copied {
		key.Namespace = r.inputs.BackendNamespaceOf(key.Namespace)
		wanted.Insert(key)
	}

	var result reconcile.Result
	children, err := r.backend.Children(ctx)
	for _, child := range children {
		kind := child.GetObjectKind().GroupVersionKind().GroupKind()
		if !r.IsCopy(child) || wanted.Has(relatedKey{from: v1alpha1.FromTenant, kind: kind, ObjectKey: client.ObjectKeyFromObject(child)}) {
			r.unwantedSince.Delete(child.GetUID())
			continue
		}
		if remaining := r.untilPruning(child.GetUID()); remaining > 0 {
			result.RequeueAfter = max(result.RequeueAfter, remaining)
			err = errors.Join(err, r.backend.Keep(child))
		}
	}
	return result, err
}

func (c *copier) untilPruning(uid types.UID) time.Duration {
	remembered, _ := c.unwantedSince.Get(uid)
	since, isKnown := remembered.(time.Time)
	if !isKnown {
		since = time.Now()
		c.unwantedSince.Set(uid, since, time.Hour)
	}
	return pruningDelay - time.Since(since)
}

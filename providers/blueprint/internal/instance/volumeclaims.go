package instance

import (
	"context"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// ownerKey is the label and the annotation by which the runtime knows a child in a backend.
	ownerKey = "bindery.dev/owner"
	// namespaceKey is an annotation that such a child also has if it is outside its owner's namespace.
	namespaceKey = "bindery.dev/namespace"
)

// adoptVolumeClaims makes the claims of a StatefulSet in a backend children of the instance, so that the runtime
// deletes them with it. It does nothing for any other child.
//
// The StatefulSet's own retention policy is not used for this. That would also delete the claims when only the
// StatefulSet is pruned, or is deleted by mistake.
func (r *reconciliation) adoptVolumeClaims(ctx context.Context, child existingChild) error {
	isStatefulSet := child.GroupVersionKind().GroupKind() == appsv1.SchemeGroupVersion.WithKind("StatefulSet").GroupKind()
	if !isStatefulSet || child.backend == noBackend {
		return nil
	}
	set := decode[appsv1.StatefulSet](child.Unstructured)
	if len(set.Spec.VolumeClaimTemplates) == 0 || set.Spec.Selector == nil {
		return nil
	}

	c := r.clientOf(child)
	var claims corev1.PersistentVolumeClaimList
	err := c.List(ctx, &claims, client.InNamespace(set.Namespace), client.MatchingLabels(set.Spec.Selector.MatchLabels))
	for i := 0; err == nil && i < len(claims.Items); i++ {
		if claim := &claims.Items[i]; isClaimOf(&set, claim.Name) && claim.Labels[ownerKey] == "" {
			err = copyOwnerMark(ctx, c, &set, claim)
		}
	}
	if apierrors.IsForbidden(err) {
		logr.FromContextOrDiscard(ctx).Error(err, "The volume claims of a StatefulSet will outlive their instance; "+
			"grant list, patch and delete on persistentvolumeclaims in the backend", "backend", child.backend)
		return nil
	}
	return err
}

// isClaimOf reports whether a name has the form that a StatefulSet gives its claims: "<template>-<set>-<ordinal>".
func isClaimOf(set *appsv1.StatefulSet, name string) bool {
	for _, template := range set.Spec.VolumeClaimTemplates {
		ordinal, hasPrefix := strings.CutPrefix(name, template.Name+"-"+set.Name+"-")
		if _, err := strconv.ParseUint(ordinal, 10, 32); hasPrefix && err == nil {
			return true
		}
	}
	return false
}

func copyOwnerMark(ctx context.Context, c client.Client, from *appsv1.StatefulSet, to *corev1.PersistentVolumeClaim) error {
	patch := client.MergeFrom(to.DeepCopy())
	to.Labels = labels.Merge(to.Labels, labels.Set{ownerKey: from.Labels[ownerKey]})
	to.Annotations = labels.Merge(to.Annotations, labels.Set{ownerKey: from.Annotations[ownerKey]})
	if namespace := from.Annotations[namespaceKey]; namespace != "" {
		to.Annotations[namespaceKey] = namespace
	}
	return client.IgnoreNotFound(c.Patch(ctx, to, patch))
}

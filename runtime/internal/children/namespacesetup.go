package children

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// providerLabelsKey is an annotation of a namespace, which lists the keys of the labels that the provider has given it.
// It is stored, so it must never change.
const providerLabelsKey = "bindery.dev/provider-labels"

// SetUpNamespace gives the counterpart of a tenant's namespace the labels and the objects, and removes those that
// an earlier call gave it and this one does not.
func (s *ApplySet) SetUpNamespace(
	ctx context.Context, p Placement, tenantNamespace string, providerLabels map[string]string, objects []client.Object,
) error {
	if err := p.setNamespaceLabels(ctx, tenantNamespace, providerLabels); err != nil {
		return err
	}
	p.Owner = p.Owner.NamespaceOwner(tenantNamespace)
	p.OwnerUID = ""
	p.AnyNamespace = false
	for _, obj := range objects {
		if err := s.Apply(ctx, p.Destination(""), obj); err != nil {
			return err
		}
	}
	return s.PruneInBackend(ctx, p.Backend, p.Owner)
}

func (p Placement) setNamespaceLabels(ctx context.Context, tenantNamespace string, providerLabels map[string]string) error {
	keys := slices.Sorted(maps.Keys(providerLabels))
	for _, key := range keys {
		if strings.HasPrefix(key, "bindery.dev/") {
			return fmt.Errorf("the label %q of a namespace is reserved for Bindery", key)
		}
	}
	setLabels := func(namespace *corev1.Namespace) {
		for key := range strings.SplitSeq(namespace.Annotations[providerLabelsKey], ",") {
			delete(namespace.Labels, key)
		}
		namespace.Labels = labels.Merge(namespace.Labels, providerLabels)
		delete(namespace.Annotations, providerLabelsKey)
		if len(keys) > 0 {
			namespace.Annotations = withEntry(namespace.Annotations, providerLabelsKey, strings.Join(keys, ","))
		}
	}

	wanted := p.newNamespace(tenantNamespace)
	setLabels(wanted)
	stored, err := p.ensureNamespace(ctx, wanted)
	if err != nil {
		return err
	}
	updated := stored.DeepCopy()
	setLabels(updated)
	if maps.Equal(updated.Labels, stored.Labels) && maps.Equal(updated.Annotations, stored.Annotations) {
		return nil
	}
	return p.Backend.liveClient().Patch(ctx, updated, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
}

// ensureNamespace returns the stored namespace, which it creates if it is missing.
func (p Placement) ensureNamespace(ctx context.Context, wanted *corev1.Namespace) (*corev1.Namespace, error) {
	// The credentials for a backend need not allow getting a namespace, but they allow listing.
	var found corev1.NamespaceList
	live := p.Backend.liveClient()
	if err := live.List(ctx, &found, client.MatchingFields{"metadata.name": wanted.Name}); err != nil {
		return nil, err
	}
	if len(found.Items) > 0 {
		return &found.Items[0], nil
	}

	if p.CheckOwner != nil {
		if err := p.CheckOwner(ctx); err != nil {
			return nil, err
		}
	}
	err := live.Create(ctx, wanted)
	if apierrors.IsAlreadyExists(err) {
		return nil, apierrors.NewConflict(corev1.Resource("namespaces"), wanted.Name, err) // Another reconcile was faster.
	}
	return wanted, err
}

// newNamespace returns the counterpart of one of the tenant's namespaces.
func (p Placement) newNamespace(tenantNamespace string) *corev1.Namespace {
	t := p.Owner.BackendTenant
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name:   t.NamespaceFor(tenantNamespace),
		Labels: map[string]string{tenantKey: t.labelValue()},
		Annotations: map[string]string{
			tenantKey:    annotationValue(t),
			workspaceKey: p.WorkspacePath,
			namespaceKey: tenantNamespace,
		},
	}}
}

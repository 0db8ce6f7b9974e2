package catalog

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/sync/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/providers/sync/internal/mapping"
)

// relatedKinds returns the kinds of a spec's related objects, and earlier ones that may still have copies. isPruning
// is true while the backend may have copies of an earlier kind.
func (r reconciler) relatedKinds(
	ctx context.Context, spec v1alpha1.SyncedResourceSpec, served *v1alpha1.Served,
) (kinds []v1alpha1.RelatedKind, isPruning bool) {
	for _, kind := range served.RelatedKinds {
		if kind.From == v1alpha1.FromTenant && !relates(spec, kind) {
			// While the kind is in service, a copy can appear at any moment.
			if !relates(served.Spec, kind) && !r.mayHaveCopies(ctx, spec, kind) {
				continue
			}
			isPruning = true
		}
		kinds = append(kinds, kind)
	}
	for _, related := range spec.Related {
		if !slices.Contains(kinds, related.RelatedKind) {
			kinds = append(kinds, related.RelatedKind)
		}
	}
	return kinds, isPruning
}

func relates(spec v1alpha1.SyncedResourceSpec, kind v1alpha1.RelatedKind) bool {
	return slices.ContainsFunc(spec.Related, func(related v1alpha1.Related) bool { return related.RelatedKind == kind })
}

// mayHaveCopies returns false too if the provider has taken away the right to list the kind. Its copies then go with their namespaces.
func (r reconciler) mayHaveCopies(ctx context.Context, spec v1alpha1.SyncedResourceSpec, kind v1alpha1.RelatedKind) bool {
	backends := []string{spec.Backend}
	if spec.Placement != nil {
		backends = r.manager.Backends()
	}
	return slices.ContainsFunc(backends, func(backend string) bool {
		copies := &metav1.PartialObjectMetadataList{}
		copies.SetGroupVersionKind(mapping.KindOf(kind))
		err := r.manager.BackendClient(backend).List(ctx, copies, client.MatchingLabels{mapping.CopyLabel: spec.Export}, client.Limit(1))
		if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
			return false
		}
		return err != nil || len(copies.Items) > 0
	})
}

// claimsFor returns the permission claims for related kinds. An export has one claim for each resource, so each gets
// the verbs that the siblings need too.
func (r reconciler) claimsFor(own []v1alpha1.RelatedKind, siblings []v1alpha1.SyncedResource) ([]publish.Claim, error) {
	kinds := slices.Clone(own)
	for _, sibling := range siblings {
		kinds = append(kinds, sibling.Status.Served.RelatedKinds...)
	}

	claims := []publish.Claim{{Resource: "events", Verbs: []string{"create", "patch"}}}
	for _, related := range kinds {
		const where = "the provider workspace; bind the export that offers it there"
		found, err := offering.LookUpKind(r.manager.ProviderClient(), mapping.KindOf(related), where)
		if err != nil {
			return nil, offering.Unavailable(fmt.Errorf("spec.related: %w", err))
		}
		claim := publish.Claim{Group: found.Resource.Group, Resource: found.Resource.Resource}
		if related.From == v1alpha1.FromTenant {
			claim.Verbs = []string{"get", "list", "watch"}
		}
		claims = append(claims, claim)
	}
	return offering.UniqueClaims(claims), nil
}

package binding

import (
	"context"
	"fmt"
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apisv1alpha2 "github.com/kcp-dev/sdk/apis/apis/v1alpha2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

// AcceptAll edits an APIBinding of either version so that it accepts every claim as the export requests
// it. The caller updates the object if it has changed.
func AcceptAll(binding *unstructured.Unstructured) (changed bool, _ error) {
	missing, err := missingAcceptances(binding, nil)
	if err != nil || len(missing) == 0 {
		return false, err
	}
	return true, setAcceptances(binding, missing)
}

// acceptClaims asks for confirmation of the claims that are not accepted yet, and accepts them.
func (b *binder) acceptClaims(ctx context.Context, options Options) error {
	// The claims come from the binding's status, because a tenant that may only bind cannot read the export.
	stored, err := b.getUnstructured(ctx)
	if err != nil {
		return b.rollBack(ctx, apierror.Explain(err))
	}
	missing, err := missingAcceptances(stored, options.Selectors)
	if err != nil {
		return b.rollBack(ctx, err)
	}
	if len(missing) == 0 {
		return nil
	}

	if options.Confirm != nil {
		if err := options.Confirm(missing); err != nil {
			return b.rollBack(ctx, err)
		}
	}

	// A retry writes the confirmed claims, and not those that the export requests by then.
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error { return b.updateAcceptances(ctx, missing) })
	if err != nil {
		return fmt.Errorf("accepting the claims of %s: %w", b.ref, apierror.Explain(err))
	}
	return nil
}

func (b *binder) updateAcceptances(ctx context.Context, acceptances []Claim) error {
	stored, err := b.getUnstructured(ctx)
	if err != nil {
		return err
	}
	if err := setAcceptances(stored, acceptances); err != nil {
		return err
	}
	return b.client.Update(ctx, stored)
}

// getUnstructured reads the binding in the newest version that the server has, so that an update drops no field.
func (b *binder) getUnstructured(ctx context.Context) (*unstructured.Unstructured, error) {
	hasV1alpha2, err := kcpclient.HasV1alpha2(b.client)
	if err != nil {
		return nil, err
	}
	version := apisv1alpha1.SchemeGroupVersion
	if hasV1alpha2 {
		version = apisv1alpha2.SchemeGroupVersion
	}

	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(version.WithKind("APIBinding"))
	return stored, b.client.Get(ctx, client.ObjectKeyFromObject(b.binding), stored)
}

// missingAcceptances returns the entries that the binding's spec needs in order to accept every requested claim.
func missingAcceptances(binding *unstructured.Unstructured, given []ClaimSelector) ([]Claim, error) {
	requested := Claims(binding, "status", "exportPermissionClaims")
	existing := Claims(binding, "spec", "permissionClaims")
	selectors, err := chooseSelectors(requested, existing, given)
	if err != nil {
		return nil, err
	}

	hasSelectors := binding.GroupVersionKind().Version == "v1alpha2"
	var missing []Claim
	for _, claim := range requested {
		claim["state"] = "Accepted"
		if hasSelectors {
			claim["selector"] = selectors[claim.Resource()]
			delete(claim, "defaultSelector")
		}
		if !slices.ContainsFunc(existing, claim.grantsSameAs) {
			missing = append(missing, claim)
		}
	}
	return missing, nil
}

// chooseSelectors returns the selector for each requested claim. In order of precedence, that is the given
// one, the one that the tenant set earlier, the export's default, or one that matches all objects.
func chooseSelectors(requested, existing []Claim, given []ClaimSelector) (map[schema.GroupResource]any, error) {
	selectors := map[schema.GroupResource]any{}
	for _, claim := range requested {
		selector := claim["defaultSelector"]
		if selector == nil {
			selector = map[string]any{"matchAll": true}
		}
		selectors[claim.Resource()] = selector
	}

	for _, claim := range existing {
		_, isRequested := selectors[claim.Resource()]
		if isRequested && claim["selector"] != nil {
			selectors[claim.Resource()] = claim["selector"]
		}
	}

	for _, g := range given {
		if _, isRequested := selectors[g.Resource]; !isRequested {
			return nil, fmt.Errorf("the export does not claim %s, so that cannot be limited; it claims %v",
				g.Resource, requested)
		}
		selector, err := kruntime.DefaultUnstructuredConverter.ToUnstructured(g.Selector)
		if err != nil {
			return nil, err
		}
		selectors[g.Resource] = selector
	}
	return selectors, nil
}

// setAcceptances writes acceptances into the binding's spec, in place of earlier entries for the same resources.
func setAcceptances(binding *unstructured.Unstructured, acceptances []Claim) error {
	replaced := sets.New[schema.GroupResource]()
	for _, claim := range acceptances {
		replaced.Insert(claim.Resource())
	}

	var entries []any
	for _, claim := range Claims(binding, "spec", "permissionClaims") {
		if !replaced.Has(claim.Resource()) {
			entries = append(entries, map[string]any(claim))
		}
	}
	for _, claim := range acceptances {
		entries = append(entries, map[string]any(claim))
	}
	return unstructured.SetNestedSlice(binding.Object, entries, "spec", "permissionClaims")
}

package binding

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"github.com/kcp-dev/sdk/apis/third_party/conditions/util/conditions"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

// retriedKey is an annotation whose only use is to change.
const retriedKey = "bindery.dev/claims-retried"

var errClaimNeedsRetry = errors.New("kcp has yet to notice the export that offers it")

// usable succeeds once the workspace serves a binding's kinds, and the claims on what it has are in force.
// It returns the resources of the other claims that are not.
func usable(cfg *rest.Config, b *apisv1alpha1.APIBinding) (deferred []schema.GroupResource, _ error) {
	dc, err := discovery.NewDiscoveryClientForConfig(kcpclient.WithDefaults(cfg))
	if err != nil {
		return nil, err
	}
	groups, err := dc.ServerGroups()
	if err != nil {
		return nil, err
	}
	tried := conditions.IsFalse(b, apisv1alpha1.PermissionClaimsApplied)
	for _, claim := range b.Status.ExportPermissionClaims {
		if slices.ContainsFunc(b.Status.AppliedPermissionClaims, func(done apisv1alpha1.PermissionClaim) bool { return done.GroupResource == claim.GroupResource }) {
			continue
		}
		pending := fmt.Errorf("the claim on %s is not in force yet%s", claim.Resource, falseConditions(b))
		if claim.IdentityHash == "" || !tried {
			return nil, pending
		}
		// Before v0.32, kcp applies a claim on another export's kind only once somebody on the shard binds that, which may be never.
		switch served, err := serves(dc, groups, claim.Group, claim.Resource); {
		case err != nil:
			return nil, errors.Join(pending, err)
		case served:
			return nil, fmt.Errorf("%w; %w", pending, errClaimNeedsRetry)
		}
		deferred = append(deferred, schema.GroupResource{Group: claim.Group, Resource: claim.Resource})
	}
	for _, bound := range b.Status.BoundResources {
		if served, err := serves(dc, groups, bound.Group, bound.Resource); !served {
			return nil, errors.Join(fmt.Errorf("%s.%s is not in discovery yet", bound.Resource, bound.Group), err)
		}
	}
	return deferred, nil
}

// triggerClaimRetry edits a binding, at most once a second. Without that, v0.26 waits up to 17 minutes between attempts to apply a claim.
func triggerClaimRetry(ctx context.Context, c client.Client, b *apisv1alpha1.APIBinding) error {
	now := time.Now().UTC().Format(time.RFC3339)
	if b.Annotations[retriedKey] == now {
		return nil
	}
	stored, err := read(ctx, c, client.ObjectKeyFromObject(b))
	if err != nil {
		return err
	}
	stored.SetAnnotations(labels.Merge(stored.GetAnnotations(), labels.Set{retriedKey: now}))
	return c.Update(ctx, stored)
}

// serves fails only if the resource is in none of the versions that can be read.
func serves(dc discovery.DiscoveryInterface, groups *metav1.APIGroupList, group, resource string) (bool, error) {
	var errs []error
	for _, listed := range groups.Groups {
		if listed.Name != group {
			continue
		}
		for _, version := range listed.Versions {
			resources, err := dc.ServerResourcesForGroupVersion(version.GroupVersion)
			if err == nil && slices.ContainsFunc(resources.APIResources, func(r metav1.APIResource) bool { return r.Name == resource }) {
				return true, nil
			}
			errs = append(errs, err)
		}
	}
	return false, errors.Join(errs...)
}

package kcpapi

import (
	"encoding/json"
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apisv1alpha2 "github.com/kcp-dev/sdk/apis/apis/v1alpha2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A permission claim goes through three steps:
//
//   - requested: the export asks for it, and kcp copies that into the binding's status;
//   - accepted: the tenant agrees to it in the binding's spec;
//   - in force: it is accepted, and kcp has applied it, so the provider sees the claimed objects.

// claim is an entry in any of a binding's lists of claims. Only those in the spec have a State.
type claim struct {
	Group    string                                      `json:"group"`
	Resource string                                      `json:"resource"`
	State    apisv1alpha1.AcceptablePermissionClaimState `json:"state"`
}

func (c claim) groupResource() schema.GroupResource {
	return schema.GroupResource{Group: c.Group, Resource: c.Resource}
}

func claimsOf(whole []apisv1alpha1.PermissionClaim) []claim {
	var claims []claim
	for _, c := range whole {
		claims = append(claims, claim{Group: c.Group, Resource: c.Resource})
	}
	return claims
}

// RequestedClaims returns the resources that the export claims, as far as the binding has been told.
func (b *Binding) RequestedClaims() []schema.GroupResource {
	var resources []schema.GroupResource
	for _, requested := range b.Status.ExportPermissionClaims {
		resources = append(resources, requested.groupResource())
	}
	return resources
}

// Accepts reports whether the tenant has accepted a claim on resource. It may not be in force yet.
func (b *Binding) Accepts(resource schema.GroupResource) bool {
	return slices.ContainsFunc(b.Spec.PermissionClaims, func(c claim) bool {
		return c.State == apisv1alpha1.ClaimAccepted && c.groupResource() == resource
	})
}

// ClaimsInForce returns the resources whose claims the tenant has accepted and kcp has applied. Both are
// checked, because a claim that was just rejected stays in the status until kcp catches up.
func (b *Binding) ClaimsInForce() []schema.GroupResource {
	var resources []schema.GroupResource
	for _, applied := range b.Status.AppliedPermissionClaims {
		if b.Accepts(applied.groupResource()) {
			resources = append(resources, applied.groupResource())
		}
	}
	return resources
}

// NarrowedClaims returns the resources whose claims the tenant has limited with a label selector. The provider
// sees only some of those objects, so it cannot tell a deleted object from a hidden one.
func (b *Binding) NarrowedClaims() []schema.GroupResource {
	var resources []schema.GroupResource
	// After a selector is taken away, the applied claim keeps it until kcp has revealed the hidden objects.
	for _, text := range []string{b.Metadata.Annotations.AcceptedClaims, b.Metadata.Annotations.AppliedClaims} {
		var claims []apisv1alpha2.ScopedPermissionClaim
		if text == "" || json.Unmarshal([]byte(text), &claims) != nil {
			continue // kcp did not write it, so it limits nothing.
		}
		for _, c := range claims {
			if len(c.Selector.MatchLabels) > 0 || len(c.Selector.MatchExpressions) > 0 {
				resources = append(resources, schema.GroupResource{Group: c.Group, Resource: c.Resource})
			}
		}
	}
	return resources
}

// allVerbs are the verbs that "*" stands for in a claim.
var allVerbs = []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"}

// WithheldVerbs returns, for each accepted claim, the verbs that the export asks for and the tenant has left out.
func (b *Binding) WithheldVerbs() map[schema.GroupResource][]string {
	accepted := verbsIn(b.Metadata.Annotations.AcceptedClaims)
	if len(accepted) == 0 {
		return nil
	}
	requested := verbsIn(b.Metadata.Annotations.RequestedClaims)
	withheld := map[schema.GroupResource][]string{}
	for resource, granted := range accepted {
		wanted, isLimited := requested[resource]
		if !isLimited {
			wanted = sets.New(allVerbs...)
		}
		withheld[resource] = sets.List(wanted.Difference(granted))
	}
	return withheld
}

// verbsIn returns the verbs of the claims in one of kcp's annotations. A claim that is missing there has all verbs.
func verbsIn(annotation string) map[schema.GroupResource]sets.Set[string] {
	var claims []apisv1alpha2.PermissionClaim
	if annotation == "" || json.Unmarshal([]byte(annotation), &claims) != nil {
		return nil
	}
	verbs := map[schema.GroupResource]sets.Set[string]{}
	for _, c := range claims {
		if slices.Contains(c.Verbs, "*") {
			c.Verbs = allVerbs
		}
		verbs[schema.GroupResource{Group: c.Group, Resource: c.Resource}] = sets.New(c.Verbs...)
	}
	return verbs
}

// ShowsAll reports whether the provider sees every object of a resource in the binding's workspace. That is so
// for a resource that the export does not claim, and for a claim that is in force and not narrowed.
func (b *Binding) ShowsAll(resource schema.GroupResource) bool {
	if !slices.Contains(b.RequestedClaims(), resource) {
		return true
	}
	return slices.Contains(b.ClaimsInForce(), resource) && !slices.Contains(b.NarrowedClaims(), resource)
}

// UnacceptedClaims returns the resources whose claims the tenant has yet to accept as the export asks:
// with the same identity hash and with all of the verbs.
func UnacceptedClaims(export *apisv1alpha1.APIExport, binding *apisv1alpha1.APIBinding) []schema.GroupResource {
	// In v1alpha1, the verbs are kept in an annotation, which the conversion reads. The conversion fails if
	// a tenant has damaged that annotation, and what it could not convert then counts as not accepted.
	var newExport apisv1alpha2.APIExport
	var newBinding apisv1alpha2.APIBinding
	_ = apisv1alpha2.Convert_v1alpha1_APIExport_To_v1alpha2_APIExport(export.DeepCopy(), &newExport, nil)
	_ = apisv1alpha2.Convert_v1alpha1_APIBinding_To_v1alpha2_APIBinding(binding.DeepCopy(), &newBinding, nil)

	var resources []schema.GroupResource
	for _, requested := range newExport.Spec.PermissionClaims {
		if !acceptedInFull(requested, newBinding.Spec.PermissionClaims) {
			resources = append(resources, schema.GroupResource{Group: requested.Group, Resource: requested.Resource})
		}
	}
	return resources
}

func acceptedInFull(requested apisv1alpha2.PermissionClaim, answers []apisv1alpha2.AcceptablePermissionClaim) bool {
	for _, answer := range answers {
		if answer.State != apisv1alpha2.ClaimAccepted || !answer.EqualGRI(requested) {
			continue
		}
		verbs := sets.New(answer.Verbs...)
		if verbs.Has("*") || verbs.HasAll(requested.Verbs...) {
			return true
		}
	}
	return false
}

// ForeignResources returns the resources that an export claims and another export offers. A list of such
// a resource answers 404 on a shard where no workspace binds that other export, which is no fault.
func ForeignResources(export *apisv1alpha1.APIExport) []schema.GroupResource {
	var resources []schema.GroupResource
	for _, c := range export.Spec.PermissionClaims {
		if isForeign(c) {
			resources = append(resources, schema.GroupResource{Group: c.Group, Resource: c.Resource})
		}
	}
	return resources
}

// isForeign reports whether a claim is on another export's resource. Claims on built-in resources,
// such as Secrets, have no identity hash.
func isForeign(c apisv1alpha1.PermissionClaim) bool {
	return c.IdentityHash != ""
}

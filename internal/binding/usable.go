package binding

import (
	"errors"
	"fmt"
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/workspace"
)

// usable returns nil once the workspace serves a binding's kinds, and the claims on what it has are in force.
func usable(cfg *rest.Config, b *apisv1alpha1.APIBinding) error {
	dc, err := discovery.NewDiscoveryClientForConfig(workspace.Tune(cfg))
	if err != nil {
		return err
	}
	groups, err := dc.ServerGroups()
	if err != nil {
		return err
	}
	for _, claim := range b.Status.ExportPermissionClaims {
		if slices.ContainsFunc(b.Status.AppliedPermissionClaims, func(done apisv1alpha1.PermissionClaim) bool { return done.GroupResource == claim.GroupResource }) {
			continue
		}
		// kcp applies a claim on another export's kind only once somebody on the shard binds that, which may be never.
		if served, err := serves(dc, groups, claim.Group, claim.Resource); served || err != nil || claim.IdentityHash == "" {
			return errors.Join(fmt.Errorf("the claim on %s is not in force yet%s", claim.Resource, complaints(b)), err)
		}
	}
	for _, bound := range b.Status.BoundResources {
		if served, err := serves(dc, groups, bound.Group, bound.Resource); !served {
			return errors.Join(fmt.Errorf("%s.%s is not in discovery yet", bound.Resource, bound.Group), err)
		}
	}
	return nil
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

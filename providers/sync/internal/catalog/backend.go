package catalog

import (
	"context"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/sync/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/providers/internal/untyped"
	"github.com/bindery-kcp/bindery/providers/sync/internal/mapping"
)

// resourceIn returns the resource of a kind. Discovery lags behind a new CRD, so it takes the English plural for an unknown kind.
func resourceIn(backend client.Client, kind schema.GroupKind) (schema.GroupResource, error) {
	found, err := backend.RESTMapper().RESTMapping(kind)
	if meta.IsNoMatchError(err) {
		return schema.GroupResource{Group: kind.Group, Resource: offering.Plural(kind.Kind)}, nil
	}
	if err != nil {
		return schema.GroupResource{}, err
	}
	return found.Resource.GroupResource(), nil
}

func readCRD(
	ctx context.Context, backend client.Client, backendName string, spec v1alpha1.SyncedResourceSpec,
) (*apiextensionsv1.CustomResourceDefinition, error) {
	kind := schema.GroupKind{Group: spec.Source.Group, Kind: spec.Source.Kind}
	stored := untyped.NewObject(crdKind)
	resource, err := resourceIn(backend, kind)
	if err == nil {
		err = backend.Get(ctx, client.ObjectKey{Name: resource.String()}, stored)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("reading its CRD from the backend %s: %w", backendName, err)
	}
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := kruntime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, crd); err != nil {
		return nil, err
	}
	if crd.Spec.Names.Kind != kind.Kind {
		return nil, fmt.Errorf("the backend %s has no CRD for %s; install the operator there", backendName, kind)
	}
	return crd, nil
}

// checkRights keeps a spec out of service that would fail for every object.
func checkRights(ctx context.Context, backend client.Client, backendName string, spec v1alpha1.SyncedResourceSpec) error {
	for _, right := range mapping.RightsFor(spec) {
		resource, err := resourceIn(backend, right.Kind)
		if err != nil {
			return err
		}
		for _, verb := range right.Verbs {
			review := &authorizationv1.SelfSubjectAccessReview{}
			review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Verb: verb, Group: resource.Group, Resource: resource.Resource}
			if err := backend.Create(ctx, review); err != nil {
				return fmt.Errorf("checking the rights in the backend %s: %w", backendName, err)
			}
			if !review.Status.Allowed {
				return fmt.Errorf(`the credentials for the backend %s may not %s %s; "bindery rbac --backend-for" prints the rules`,
					backendName, verb, resource)
			}
		}
	}
	return nil
}

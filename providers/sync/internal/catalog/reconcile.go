package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/sync/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/providers/sync/internal/mapping"
	"github.com/bindery-kcp/bindery/runtime"
)

type request = runtime.Request[*v1alpha1.SyncedResource]

var crdKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

// A reconciler validates and publishes SyncedResources.
type reconciler struct {
	manager *runtime.Manager
}

// reconcile puts the spec and the backend's schema into service. It sets status.served last, and the loader follows
// that. So tenants are served as before until every step has succeeded.
func (r reconciler) reconcile(ctx context.Context, req request) (reconcile.Result, error) {
	resource := req.Object
	resource.Status.Held = nil
	served := cmp.Or(resource.Status.Served, &v1alpha1.Served{})
	offer, err := r.newOffer(ctx, resource.Spec, served)
	if err != nil {
		return reconcile.Result{}, err
	}

	var siblings v1alpha1.SyncedResourceList
	if err := req.APIReader.List(ctx, &siblings); err != nil {
		return reconcile.Result{}, err
	}
	siblings.Items = slices.DeleteFunc(siblings.Items, func(other v1alpha1.SyncedResource) bool {
		return other.Name == resource.Name || other.Status.Served == nil || other.Status.Served.Spec.Export != resource.Spec.Export
	})
	if err := checkExport(ctx, req, offer, siblings.Items); err != nil {
		return reconcile.Result{}, err
	}

	relatedKinds, isPruning := r.relatedKinds(ctx, offer.Spec, served)
	claims, err := r.claimsFor(relatedKinds, siblings.Items)
	if err != nil {
		return reconcile.Result{}, err
	}
	schemaName, err := r.publish(ctx, req, offer, claims)
	if err != nil {
		return reconcile.Result{}, err
	}

	if schemaName != served.Schema {
		req.Eventf(corev1.EventTypeNormal, "Published", "The schema %s is in service.", schemaName)
	}
	resource.Status.Served = &v1alpha1.Served{Spec: offer.Spec, Schema: schemaName, RelatedKinds: relatedKinds}
	if isPruning {
		return reconcile.Result{RequeueAfter: offering.RetryInterval}, nil
	}
	return reconcile.Result{}, nil
}

// newOffer checks a spec against its backend.
func (r reconciler) newOffer(ctx context.Context, spec v1alpha1.SyncedResourceSpec, served *v1alpha1.Served) (*mapping.Offer, error) {
	spec.Backend = cmp.Or(spec.Backend, served.Spec.Backend)
	backendName, err := r.backendWithCRD(spec)
	if err != nil {
		return nil, err
	}
	if spec.Placement == nil {
		spec.Backend = backendName
	}
	spec.Placement = offering.PlacementInService(spec.Placement, served.Spec.Placement, spec.Backend)
	spec.Limits = offering.LimitsInService(spec.Limits, served.Spec.Limits)
	if field := changedIdentity(served.Spec, spec); served.Schema != "" && field != "" {
		return nil, offering.Stalled("Invalid", fmt.Errorf(
			"%s: it cannot be changed once tenants are served; undo that, and create another SyncedResource", field))
	}

	backend := r.manager.BackendClient(backendName)
	source, err := readCRD(ctx, backend, backendName, spec)
	if err != nil {
		return nil, offering.Unavailable(fmt.Errorf("spec.source: %w", err))
	}
	offer, err := mapping.NewOffer(spec, source, served.Spec.Source.Version)
	if err != nil {
		return nil, offering.Stalled("Invalid", err)
	}

	for _, related := range offer.Related {
		found, err := offering.LookUpKind(backend, mapping.KindOf(related.RelatedKind), "the backend "+backendName)
		if err != nil {
			return nil, offering.Unavailable(fmt.Errorf("%s.kind: %w", related.Field, err))
		}
		if found.Scope.Name() != meta.RESTScopeNameNamespace {
			mistake := fmt.Errorf("%s.kind: %s is cluster-scoped, and related kinds must be namespaced", related.Field, related.Kind)
			return nil, offering.Stalled("Invalid", mistake)
		}
	}
	if err := checkRights(ctx, backend, backendName, spec); err != nil {
		return nil, offering.Unavailable(err)
	}
	return offer, nil
}

// backendWithCRD returns the backend from which the schema is taken.
func (r reconciler) backendWithCRD(spec v1alpha1.SyncedResourceSpec) (string, error) {
	placement, err := offering.CompilePlacement(spec.Placement, "object", nil)
	if err != nil {
		return "", offering.Stalled("Invalid", err)
	}
	name, err := offering.ChooseBackend(r.manager.Backends(), spec.Backend)
	if placement != nil && (err != nil || spec.Backend == "") {
		name, err = placement.ExampleBackend(r.manager.ReachableBackends)
	}
	if err != nil {
		return "", offering.Unavailable(err)
	}
	return name, nil
}

// changedIdentity returns a field whose change would leave the tenants' objects or their copies behind, or "".
func changedIdentity(before, after v1alpha1.SyncedResourceSpec) string {
	switch {
	case before.Export != after.Export:
		return "spec.export"
	case before.Backend != after.Backend && before.Backend != "":
		return "spec.backend"
	case before.Source.Group != after.Source.Group || before.Source.Kind != after.Source.Kind:
		return "spec.source"
	case before.Projection != after.Projection:
		return "spec.projection"
	default:
		return ""
	}
}

// checkExport keeps a SyncedResource from changing somebody else's export, or a kind that a sibling has in it.
func checkExport(ctx context.Context, req request, offer *mapping.Offer, siblings []v1alpha1.SyncedResource) error {
	var export apisv1alpha1.APIExport
	if err := req.APIReader.Get(ctx, client.ObjectKey{Name: offer.Spec.Export}, &export); err != nil {
		return client.IgnoreNotFound(err)
	}
	if export.Labels[v1alpha1.ExportLabel] != "true" {
		message := fmt.Sprintf("spec.export: an APIExport %q exists, and was not made for SyncedResources; "+
			"choose another name, or label the export %s=true", export.Name, v1alpha1.ExportLabel)
		return runtime.WaitingError{Reason: "ExportTaken", Message: message, After: offering.RetryInterval}
	}

	for _, sibling := range siblings {
		other := sibling.Status.Served
		mayShareBackend := other.Spec.Backend == offer.Spec.Backend || other.Spec.Placement != nil || offer.Placement != nil
		// The copies of two kinds with one source would have the same names in the same namespaces.
		hasSameSource := mayShareBackend &&
			other.Spec.Source.Group == offer.Spec.Source.Group && other.Spec.Source.Kind == offer.Spec.Source.Kind
		if resourceOf(other.Schema) == offer.CRD.Name || hasSameSource {
			return offering.Unavailable(fmt.Errorf("spec: the SyncedResource %s has that kind in the export %s already", sibling.Name, export.Name))
		}
	}
	return nil
}

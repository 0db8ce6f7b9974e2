// Package copier keeps the backend's copies of one SyncedResource's objects, in all tenants.
//
// For each object, its controller copies the related objects that the operator reads, then the object itself, then its
// status back, and then the related objects that the operator has made. Package mapping decides what each copy has.
package copier

import (
	"context"
	"fmt"
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/sync/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/external"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/providers/internal/untyped"
	"github.com/bindery-kcp/bindery/providers/sync/internal/mapping"
	"github.com/bindery-kcp/bindery/runtime"
)

type request = runtime.Request[*unstructured.Unstructured]

// finalizer is stored on tenants' objects, so it must never change.
const finalizer = "sync.bindery.dev/copy"

// A copier has what the reconciles of one controller share.
type copier struct {
	*mapping.Mapping
	// backendClient returns a client that reaches all namespaces of a backend.
	backendClient func(name string) client.Client
	// copiesFromTenant is set if the backend may have copies of related objects.
	copiesFromTenant bool
	readers          external.Readers
	// unwantedSince has, by UID, when each copy of a tenant's related object was first found to have no original.
	unwantedSince *cache.Expiring
}

// Register starts the controller for what a SyncedResource has in service. published is the schema that it names.
func Register(m *runtime.Manager, served *v1alpha1.Served, published *apisv1alpha1.APIResourceSchema) (*runtime.Registration, error) {
	compiled, err := mapping.Compile(served.Spec)
	if err != nil {
		return nil, err
	}
	controller, root, err := newController(served.Spec.Export, published, served.Spec.Source.Version)
	if err != nil {
		return nil, err
	}

	c := &copier{Mapping: compiled, backendClient: m.BackendClient, unwantedSince: cache.NewExpiring()}
	controller.Reconcile = c.reconcile
	controller.Finalize = c.finalize
	controller.InstancesPerTenant = c.InstancesPerTenant
	controller.OwnsIn = map[string][]client.Object{c.ownsInKey(): {untyped.NewObject(c.SourceKind())}}
	if c.Placement != nil {
		controller.Placement = c.Placement.Select
		offering.KeepCleaningUp(m, controller.OwnsIn, served.Spec.Backend)
	}
	controller.ChildCRDs = []*apiextensionsv1.CustomResourceDefinition{asCRD(c.SourceKind(), root)}
	controller.AnyNamespace = published.Spec.Scope == apiextensionsv1.ClusterScoped ||
		slices.ContainsFunc(served.Spec.Related, func(related v1alpha1.Related) bool { return related.Namespace != "" })
	c.addRelatedKinds(&controller, served.RelatedKinds)
	return runtime.Register(m, controller)
}

// ownsInKey returns the name under which the controller lists the kinds of its copies.
func (c *copier) ownsInKey() string {
	if c.Placement != nil {
		return runtime.AnyBackend
	}
	return c.Spec.Backend
}

// Retire starts the controller for a kind that stays in its export after its SyncedResource has been deleted. It tells
// new objects that they are not served, and keeps the runtime cleaning up the backends after tenants that leave.
func Retire(m *runtime.Manager, export string, published *apisv1alpha1.APIResourceSchema) (*runtime.Registration, error) {
	controller, _, err := newController(export, published, published.Spec.Versions[0].Name)
	if err != nil {
		return nil, err
	}
	controller.OwnsIn = offering.CleanUpEverywhere(m)
	controller.Reconcile = func(context.Context, request) (reconcile.Result, error) {
		return reconcile.Result{}, runtime.StalledError{Reason: "Retired", Message: "The provider no longer offers this kind."}
	}
	return runtime.Register(m, controller)
}

// newController returns what all controllers of a published kind have in common, and the schema of one version.
func newController(
	export string, published *apisv1alpha1.APIResourceSchema, version string,
) (controller runtime.Controller[*unstructured.Unstructured], root *apiextensionsv1.JSONSchemaProps, err error) {
	spec := published.Spec
	index := slices.IndexFunc(spec.Versions, func(v apisv1alpha1.APIResourceVersion) bool { return v.Name == version })
	if index < 0 {
		return controller, nil, fmt.Errorf("the APIResourceSchema %s has no version %s", published.Name, version)
	}
	root, err = spec.Versions[index].GetSchema()
	if err != nil {
		return controller, nil, err
	}
	return runtime.Controller[*unstructured.Unstructured]{
		Name:          ControllerName(export, published),
		Export:        export,
		Kind:          schema.GroupVersionKind{Group: spec.Group, Version: version, Kind: spec.Names.Kind},
		Finalizer:     finalizer,
		Finalize:      func(context.Context, request) (reconcile.Result, error) { return reconcile.Result{}, nil },
		ConditionType: v1alpha1.SyncedCondition,
		SkipReady:     !mapping.CanHoldCondition(root),
	}, root, nil
}

// ControllerName is stored in annotations on copies, so it must never change.
func ControllerName(export string, published *apisv1alpha1.APIResourceSchema) string {
	return "sync." + export + "." + published.Spec.Names.Plural + "." + published.Spec.Group
}

// asCRD describes the backend's kind by the tenants' schema, which has the same types of lists.
func asCRD(kind schema.GroupVersionKind, root *apiextensionsv1.JSONSchemaProps) *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Group: kind.Group,
		Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind.Kind},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{
			{Name: kind.Version, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root}},
		},
	}}
}

func (c *copier) addRelatedKinds(controller *runtime.Controller[*unstructured.Unstructured], kinds []v1alpha1.RelatedKind) {
	if len(kinds) == 0 {
		return
	}
	backend := c.ownsInKey()
	controller.ChildLabel = mapping.CopyLabel
	controller.Prune = true
	controller.Deleted = c.readers.Forget

	for _, related := range kinds {
		kind := mapping.KindOf(related)
		if related.From == v1alpha1.FromTenant {
			c.copiesFromTenant = true
			controller.OwnsIn[backend] = append(controller.OwnsIn[backend], untyped.NewObject(kind))
		} else {
			controller.Owns = append(controller.Owns, untyped.NewObject(kind))
		}
	}

	watched := sets.New[schema.GroupVersionKind]()
	for _, related := range c.Related {
		kind := mapping.KindOf(related.RelatedKind)
		// One side has the originals, and the other may have a copy that another object has made.
		if !watched.Has(kind) {
			controller.Watches = append(controller.Watches, c.readers.Watch("", kind), c.readers.Watch(backend, kind))
		}
		watched.Insert(kind)
	}
}

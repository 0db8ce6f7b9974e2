package catalog

import (
	"context"
	"encoding/json"
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
)

// withEarlierAPIVersions returns g's CRD with every API version that the Blueprint has offered. live may be nil.
//
// All versions get g's schema, so that no field is lost between them and kcp needs no conversion. The gate compares
// that schema with the one that each had before. The storage version never changes, so nothing has to be migrated.
func withEarlierAPIVersions(
	g *graph.Graph, live *apisv1alpha1.APIResourceSchema, revisions []v1alpha1.BlueprintRevision,
) *apiextensionsv1.CustomResourceDefinition {
	names := sets.New(g.Kind.Version)
	for _, revision := range revisions {
		var spec v1alpha1.BlueprintSpec
		err := json.Unmarshal([]byte(revision.Spec.Definition), &spec)
		if err == nil && graph.KindOf(spec).GroupKind() == g.Kind.GroupKind() {
			names.Insert(spec.API.Version)
		}
	}
	storage := ""
	if live != nil {
		for _, v := range live.Spec.Versions {
			names.Insert(v.Name)
			if v.Storage {
				storage = v.Name
			}
		}
	}
	oldestFirst := slices.SortedFunc(slices.Values(names.UnsortedList()), version.CompareKubeAwareVersionStrings)
	if storage == "" {
		storage = oldestFirst[0]
	}

	crd := g.CRD.DeepCopy()
	template := crd.Spec.Versions[0]
	crd.Spec.Versions = nil
	for _, name := range oldestFirst {
		v := *template.DeepCopy()
		v.Name = name
		v.Storage = name == storage
		crd.Spec.Versions = append(crd.Spec.Versions, v)
	}
	return crd
}

// liveSchema returns the schema that an export has for a kind, or nil if there is none.
func liveSchema(ctx context.Context, reader client.Reader, name string, kind schema.GroupKind) (*apisv1alpha1.APIResourceSchema, error) {
	var export apisv1alpha1.APIExport
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, &export); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	schemas, err := schemasOf(ctx, reader, &export)
	for _, s := range schemas {
		if s.Spec.Group == kind.Group && s.Spec.Names.Kind == kind.Kind {
			return s, nil
		}
	}
	return nil, err
}

// schemasOf returns those of an export's schemas that exist.
func schemasOf(ctx context.Context, reader client.Reader, export *apisv1alpha1.APIExport) ([]*apisv1alpha1.APIResourceSchema, error) {
	var schemas []*apisv1alpha1.APIResourceSchema
	for _, name := range export.Spec.LatestResourceSchemas {
		s := &apisv1alpha1.APIResourceSchema{}
		err := reader.Get(ctx, client.ObjectKey{Name: name}, s)
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if err == nil {
			schemas = append(schemas, s)
		}
	}
	return schemas, nil
}

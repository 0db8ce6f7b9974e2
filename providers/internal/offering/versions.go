package offering

import (
	"context"
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/version"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// InVersions returns a CRD that has the schema of one version in each of the named versions, and in each version of
// the published schema. live is that schema, or nil. The storage version stays, so nothing has to be migrated.
func InVersions(
	single *apiextensionsv1.CustomResourceDefinition, names sets.Set[string], live *apisv1alpha1.APIResourceSchema,
) *apiextensionsv1.CustomResourceDefinition {
	names = names.Clone()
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

	crd := single.DeepCopy()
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

// LiveSchema returns the schema that an export has for a kind, or nil if there is none.
func LiveSchema(ctx context.Context, reader client.Reader, name string, kind schema.GroupKind) (*apisv1alpha1.APIResourceSchema, error) {
	var export apisv1alpha1.APIExport
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, &export); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	schemas, err := SchemasOf(ctx, reader, &export)
	for _, s := range schemas {
		if s.Spec.Group == kind.Group && s.Spec.Names.Kind == kind.Kind {
			return s, nil
		}
	}
	return nil, err
}

// SchemasOf returns those of an export's schemas that exist.
func SchemasOf(ctx context.Context, reader client.Reader, export *apisv1alpha1.APIExport) ([]*apisv1alpha1.APIResourceSchema, error) {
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

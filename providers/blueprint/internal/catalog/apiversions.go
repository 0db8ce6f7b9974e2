package catalog

import (
	"encoding/json"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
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
	return offering.InVersions(g.CRD, names, live)
}

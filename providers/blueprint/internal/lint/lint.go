// Package lint makes the checks on a Blueprint that kcp makes when it is applied and when its API is published.
package lint

import (
	"errors"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/rollout"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
	"github.com/bindery-kcp/bindery/providers/internal/offline"
)

// Check compiles a Blueprint from a file, and returns its mistakes. crds define the custom kinds of its resources.
func Check(obj *unstructured.Unstructured, crds ...*apiextensionsv1.CustomResourceDefinition) (*graph.Graph, []*expr.Error) {
	var b v1alpha1.Blueprint
	if mistakes := offline.Decode(obj, blueprintCRD(), &b); len(mistakes) > 0 {
		return nil, mistakes
	}
	// The compiler's messages are clearer than a server's, so it goes first.
	g, err := graph.Compile(b.Name, b.Spec, crds...)
	_, rolloutErr := rollout.Compile(b.Spec.Rollout)
	if err := errors.Join(err, rolloutErr); err != nil {
		return nil, offline.Mistakes(err)
	}

	return g, slices.Concat(offline.Validate(obj, blueprintCRD()), checkCRD(g))
}

var blueprintCRD = sync.OnceValue(func() *apiextensionsv1.CustomResourceDefinition {
	return publish.MustReadCRDs(v1alpha1.CRDs, "Blueprint")[0]
})

// checkCRD validates the API of the instances, with its rules, their cost, and its defaults.
func checkCRD(g *graph.Graph) []*expr.Error {
	toBlueprint := strings.NewReplacer(
		"spec.validation.openAPIV3Schema.properties[spec]", g.SchemaField(),
		"spec.validation.openAPIV3Schema", g.SchemaField(),
		"spec.names", "spec.api",
		"spec.subresources", "spec.api",
		"spec.additionalPrinterColumns", "spec.api.additionalPrinterColumns",
		"JSONPath", "jsonPath",
	)
	mistakes := offline.ValidateCRD(g.CRD)
	for _, mistake := range mistakes {
		mistake.Field = toBlueprint.Replace(mistake.Field)
	}
	return mistakes
}

package graph

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
)

// compileBackendNamespace compiles spec.backendNamespace. Instances share a namespace, so its expressions see none.
func (c *compiler) compileBackendNamespace() error {
	const field = "spec.backendNamespace"
	spec := c.Spec.BackendNamespace
	if spec == nil {
		return nil
	}
	variables := map[string]*expr.Type{
		"tenant":  offering.TenantType,
		"bindery": expr.Object("bindery", map[string]*expr.Type{"backendNamespace": expr.String}),
	}
	if c.Spec.Config != nil {
		variables["config"] = expr.Map(expr.String)
	}
	scope, err := expr.NewScope(variables)
	if err != nil {
		return err
	}

	labels := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(spec.Labels)) {
		value := spec.Labels[key]
		labels[key] = value
		if len(validation.IsQualifiedName(key)) > 0 || strings.HasPrefix(key, "bindery.dev/") {
			c.fail(field+".labels."+key, "it is not a valid key for a label, or is one of Bindery's own")
		}
		if !strings.Contains(value, "${") && len(validation.IsValidLabelValue(value)) > 0 {
			c.fail(field+".labels."+key, "%q is not a valid value for a label", value)
		}
	}
	c.namespaceLabels = c.compileTemplate(scope, field+".labels", labels, expr.Map(expr.String))

	for i, template := range spec.Objects {
		r := &Resource{
			Resource: v1alpha1.Resource{Target: v1alpha1.TargetBackend, Template: template},
			Field:    fmt.Sprintf("%s.objects[%d]", field, i),
		}
		c.decodeContent(r)
		if r.NamesNamespace() {
			c.fail(r.Field+".metadata.namespace", "the object goes into each of the backend's namespaces; leave this out")
		}
		if r.HoldsData() {
			c.fail(r.KindField(), "a %s holds data, so it must be among the resources of an instance", r.Kind.Kind)
		}
		r.template = c.compileTemplate(scope, r.Field, r.content, r.childType)
		c.NamespaceObjects = append(c.NamespaceObjects, r)
	}
	return nil
}

// A BackendNamespace is a rendered spec.backendNamespace.
type BackendNamespace struct {
	Labels  map[string]string
	Objects []*unstructured.Unstructured
}

// RenderBackendNamespace returns what the backend's namespace of the given name is to have.
func (g *Graph) RenderBackendNamespace(ctx context.Context, inputs Inputs, name string) (BackendNamespace, error) {
	var result BackendNamespace
	if g.Spec.BackendNamespace == nil {
		return result, nil
	}
	variables := inputs.variables()
	variables["bindery"] = map[string]any{"backendNamespace": name}
	evaluator := expr.NewEvaluator(ctx, variables)

	value, err := evaluator.Value(g.namespaceLabels)
	if err != nil {
		return result, err
	}
	result.Labels, _, err = unstructured.NestedStringMap(map[string]any{"labels": value}, "labels")
	if err != nil {
		return result, expr.Errorf("spec.backendNamespace.labels", "its values must be strings")
	}

	for _, r := range g.NamespaceObjects {
		value, err := evaluator.Value(r.template)
		if err != nil {
			return result, err
		}
		fields, _ := value.(map[string]any)
		result.Objects = append(result.Objects, &unstructured.Unstructured{Object: fields})
	}
	return result, nil
}

package offering

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	kruntime "k8s.io/apimachinery/pkg/runtime"

	"github.com/bindery-kcp/bindery/api/fleet"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
	"github.com/bindery-kcp/bindery/runtime"
)

const selectorField = "spec.placement.selector"

// TenantType is the type of the variable "tenant" in expressions.
var TenantType = expr.Object("tenant", map[string]*expr.Type{"path": expr.String, "cluster": expr.String})

// A Placement is a compiled spec.placement.
type Placement struct {
	spec fleet.Placement
	// variable is the name by which its expressions know the tenant's object.
	variable string
	template *expr.Template
	// fixed has those of its requirements that have no expression.
	fixed labels.Selector
}

// CompilePlacement returns nil for nil. objectType may be nil if it is not known.
func CompilePlacement(spec *fleet.Placement, variable string, objectType *expr.Type) (*Placement, error) {
	if spec == nil {
		return nil, nil
	}
	scope, err := expr.NewScope(map[string]*expr.Type{variable: objectType, "tenant": TenantType})
	if err != nil {
		return nil, err
	}
	fields, err := kruntime.DefaultUnstructuredConverter.ToUnstructured(&spec.Selector)
	if err != nil {
		return nil, err
	}
	template, err := scope.Compile(selectorField, fields, expr.FromGoType(reflect.TypeFor[metav1.LabelSelector]()))
	if err != nil {
		return nil, err
	}
	fixed, err := metav1.LabelSelectorAsSelector(withoutExpressions(spec.Selector))
	if err != nil {
		return nil, expr.Errorf(selectorField, "%w", err)
	}
	return &Placement{spec: *spec, variable: variable, template: template, fixed: fixed}, nil
}

func withoutExpressions(selector metav1.LabelSelector) *metav1.LabelSelector {
	hasExpression := func(value string) bool { return strings.Contains(value, "${") }
	fixed := selector.DeepCopy()
	maps.DeleteFunc(fixed.MatchLabels, func(_, value string) bool { return hasExpression(value) })
	fixed.MatchExpressions = slices.DeleteFunc(fixed.MatchExpressions, func(requirement metav1.LabelSelectorRequirement) bool {
		return slices.ContainsFunc(requirement.Values, hasExpression)
	})
	return fixed
}

// Equal reports whether two Placements, which may be nil, have the same spec.
func (p *Placement) Equal(other *Placement) bool {
	if p == nil || other == nil {
		return p == other
	}
	return reflect.DeepEqual(p.spec, other.spec)
}

// Select is the Placement of a runtime.Controller.
func (p *Placement) Select(ctx context.Context, req runtime.Request[*unstructured.Unstructured]) (labels.Selector, error) {
	tenant := map[string]any{"path": req.Tenant.Path.String(), "cluster": req.Tenant.Cluster.String()}
	value, err := expr.NewEvaluator(ctx, map[string]any{p.variable: req.Object.Object, "tenant": tenant}).Value(p.template)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}

	var rendered metav1.LabelSelector
	fields, _ := value.(map[string]any)
	decodeErr := kruntime.DefaultUnstructuredConverter.FromUnstructured(fields, &rendered)
	selector, selectorErr := metav1.LabelSelectorAsSelector(&rendered)
	if err := errors.Join(err, decodeErr, selectorErr); err != nil {
		return nil, runtime.StalledError{
			Reason:  "PlacementFailed",
			Message: fmt.Sprintf("A field by which the provider chooses a cluster is missing or not valid: %.300s.", conditionMessage(err)),
		}
	}
	return selector, nil
}

// ExampleBackend returns a backend that may get objects, in which kinds can be looked up.
func (p *Placement) ExampleBackend(matching func(labels.Selector) []string) (string, error) {
	backends := matching(p.fixed)
	if len(backends) == 0 {
		return "", fmt.Errorf(`%s: it matches no backend that is up; "bindery status" shows their labels`, selectorField)
	}
	return backends[0], nil
}

// PlacementIn returns the Placement that selects one backend by its name.
func PlacementIn(backend string) *fleet.Placement {
	return &fleet.Placement{Selector: metav1.LabelSelector{MatchLabels: map[string]string{runtime.BackendNameLabel: backend}}}
}

// PlacementInService returns what goes into service for a spec.placement. Objects that were placed must still be found
// after that has been removed, so from then on, there is one that selects the offer's backend.
func PlacementInService(spec, inService *fleet.Placement, backend string) *fleet.Placement {
	switch {
	case spec != nil || inService == nil:
		return spec
	case backend == "":
		return inService
	default:
		return PlacementIn(backend)
	}
}

// Package mapping decides what a SyncedResource makes of a CRD and of each object. It talks to no server.
//
// Compile turns a spec into a Mapping. A Mapping gives the tenants' CRD for the operator's, the backend's copy of a
// tenant's object, the objects that travel with it, and the tenant's status for the backend's.
package mapping

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/bindery-kcp/bindery/api/sync/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/runtime"
)

type props = apiextensionsv1.JSONSchemaProps

// A Mapping is a compiled spec. It is immutable.
type Mapping struct {
	Spec    v1alpha1.SyncedResourceSpec
	Related []Related
	// Placement and InstancesPerTenant are nil unless the spec has placement and limits.
	Placement          *offering.Placement
	InstancesPerTenant func(runtime.Tenant) int
	// ReadsBackendObject is set if any expression uses the variable backendObject.
	ReadsBackendObject bool

	hidden []path
	// assignments are sorted, so that a field is set before the fields inside it.
	assignments []assignment
}

// An assignment is a compiled entry of spec.set.
type assignment struct {
	path  path
	value *expr.Template
}

// A Related is a compiled entry of spec.related.
type Related struct {
	v1alpha1.RelatedKind
	// Field is the path of the entry in the SyncedResource.
	Field string

	query *expr.Template
}

// KindOf returns the kind of related objects.
func KindOf(related v1alpha1.RelatedKind) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(related.APIVersion, related.Kind)
}

// A compiler builds one Mapping. It continues after a mistake, so that the author sees all mistakes at once.
type compiler struct {
	*Mapping
	// source is the operator's schema, or nil if paths and expressions are not checked against it.
	source *props
	// visible is source without the hidden fields.
	visible *props
	scope   *expr.Scope
	errs    []error
}

// Compile compiles a spec that is in service. It needs no CRD, so tenants stay served whatever becomes of that.
func Compile(spec v1alpha1.SyncedResourceSpec) (*Mapping, error) {
	return (&compiler{Mapping: &Mapping{Spec: spec}}).compile()
}

func (c *compiler) fail(field, format string, args ...any) {
	c.errs = append(c.errs, expr.Errorf(field, format, args...))
}

func (c *compiler) compile() (*Mapping, error) {
	c.compileHide()

	var objectType, backendType *expr.Type
	if c.source != nil {
		objectType = expr.FromCRD("object", c.visible)
		backendType = expr.FromCRD("backendObject", c.source)
	}
	var err error
	c.scope, err = expr.NewScope(map[string]*expr.Type{
		"object":        objectType,
		"backendObject": backendType,
		"tenant":        offering.TenantType,
		"bindery":       expr.Object("bindery", map[string]*expr.Type{"backendNamespace": expr.String}),
	})
	if err != nil {
		return nil, err
	}

	if c.Placement, err = offering.CompilePlacement(c.Spec.Placement, "object", objectType); err != nil {
		c.errs = append(c.errs, err)
	}
	if c.InstancesPerTenant, err = offering.CompileLimits(c.Spec.Limits); err != nil {
		c.errs = append(c.errs, err)
	}
	c.compileSet()
	c.compileRelated()
	c.checkAllowed("spec.allowLabels", c.Spec.AllowLabels)
	c.checkAllowed("spec.allowAnnotations", c.Spec.AllowAnnotations)
	if len(c.errs) > 0 {
		return nil, errors.Join(c.errs...)
	}
	return c.Mapping, nil
}

// compilePath returns nil for a mistake. It also returns the field's schema, if that is known.
func (c *compiler) compilePath(field, text string) (path, *props) {
	p, err := parsePath(text)
	if err != nil {
		c.fail(field, "%w", err)
		return nil, nil
	}
	if p[0] == "metadata" && len(p) == 3 {
		return p, &props{Type: "string"}
	}
	if slices.Contains([]string{"apiVersion", "kind", "metadata"}, p[0]) {
		c.fail(field, "%s is not copied as it is; only a label or an annotation can be set", text)
		return nil, nil
	}
	if c.source == nil {
		return p, nil
	}
	found, exists := p.schemaIn(c.source)
	if !exists {
		c.fail(field, "a %s has no field %s", c.Spec.Source.Kind, text)
		return nil, nil
	}
	return p, found
}

func (c *compiler) compileHide() {
	c.visible = c.source.DeepCopy()
	for i, text := range c.Spec.Hide {
		field := fmt.Sprintf("spec.hide[%d]", i)
		switch p, _ := c.compilePath(field, text); {
		case p == nil:
		case p[0] == "metadata":
			c.fail(field, "labels and annotations are copied only if allowLabels or allowAnnotations lists them")
		default:
			c.hide(field, p)
		}
	}
}

func (c *compiler) hide(field string, p path) {
	c.hidden = append(c.hidden, p)
	if c.visible == nil {
		return
	}
	if err := hideField(c.visible, p); err != nil {
		c.fail(field, "%w", err)
	}
}

func (c *compiler) compileSet() {
	for _, text := range slices.Sorted(maps.Keys(c.Spec.Set)) {
		field := "spec.set." + text
		p, fieldSchema := c.compilePath(field, text)
		if p == nil {
			continue
		}
		if p[0] == "status" || (p[0] == "metadata" && isNeverCopied(p[2])) {
			c.fail(field, "the status, and Bindery's and kcp's own keys, cannot be set")
		}

		var value any
		_ = utiljson.Unmarshal(c.Spec.Set[text].Raw, &value) // Only null has no text, and it removes the field.
		var want *expr.Type
		if fieldSchema != nil {
			want = expr.FromSchema(text, fieldSchema)
		}
		c.assignments = append(c.assignments, assignment{path: p, value: c.compileTemplate(field, value, want)})
	}
}

func (c *compiler) compileTemplate(field string, value any, want *expr.Type) *expr.Template {
	template, err := c.scope.Compile(field, value, want)
	if err != nil {
		c.errs = append(c.errs, err)
	}
	c.ReadsBackendObject = c.ReadsBackendObject || template.Variables.Has("backendObject")
	return template
}

var relatedType = expr.FromGoType(reflect.TypeFor[v1alpha1.Related]())

func (c *compiler) compileRelated() {
	for i, spec := range c.Spec.Related {
		field := fmt.Sprintf("spec.related[%d]", i)
		if hasName, hasSelector := spec.Name != "", spec.Selector != nil; hasName == hasSelector {
			c.fail(field, "it needs either a name or a selector")
		}
		kind := KindOf(spec.RelatedKind)
		if clientgoscheme.Scheme.IsGroupRegistered(kind.Group) && !clientgoscheme.Scheme.Recognizes(kind) {
			c.fail(field+".kind", "the kind %s is unknown in %s", spec.Kind, spec.APIVersion)
		}
		if kind.Group == c.Spec.Source.Group && kind.Kind == c.Spec.Source.Kind {
			c.fail(field+".kind", "it is the kind of the source itself")
		}

		fields, _ := kruntime.DefaultUnstructuredConverter.ToUnstructured(&spec) // A struct of strings always converts.
		c.Related = append(c.Related, Related{RelatedKind: spec.RelatedKind, Field: field, query: c.compileTemplate(field, fields, relatedType)})
	}
}

func (c *compiler) checkAllowed(field string, patterns []string) {
	for i, pattern := range patterns {
		example := pattern
		if prefix, isPrefix := strings.CutSuffix(pattern, "*"); isPrefix {
			example = prefix + "x"
		}
		if len(validation.IsQualifiedName(example)) > 0 {
			c.fail(fmt.Sprintf("%s[%d]", field, i), "%q is neither a key, nor the start of a key followed by *", pattern)
		}
	}
}

// isHiddenOrSet reports whether a field is hidden or set, or lies inside such a field.
func (m *Mapping) isHiddenOrSet(field path) bool {
	isInside := func(a assignment) bool { return field.hasPrefix(a.path) }
	return slices.ContainsFunc(m.hidden, field.hasPrefix) || slices.ContainsFunc(m.assignments, isInside)
}

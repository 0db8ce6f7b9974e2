package graph

import (
	"maps"
	"slices"
	"strings"

	"github.com/kubernetes-sigs/kro/pkg/simpleschema"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	kjson "sigs.k8s.io/json"

	"github.com/bindery-kcp/bindery/providers/internal/expr"
)

var openAPITypes = sets.New("", "object", "array", "string", "integer", "number", "boolean")

// SchemaField returns the path of the field in which the Blueprint has the schema of an instance's spec.
func (g *Graph) SchemaField() string {
	if g.Spec.API.SimpleSchema != nil {
		return "spec.api.simpleSchema"
	}
	return "spec.api.schema"
}

// decodeSchema returns the author's schema, from whichever form the Blueprint has.
func (c *compiler) decodeSchema() props {
	api := c.Spec.API
	if api.SimpleSchema != nil {
		if api.Schema != nil {
			c.fail("spec.api.schema", "set either this or simpleSchema")
		}
		return c.expandSimpleSchema()
	}
	if api.Types != nil {
		c.fail("spec.api.types", "they are for a simpleSchema, and there is none")
	}

	spec := props{Type: "object"}
	if api.Schema == nil {
		return spec
	}
	strictErrs, err := kjson.UnmarshalStrict(api.Schema.Raw, &spec)
	switch {
	case err != nil:
		c.fail("spec.api.schema", "%v", err)
	case len(strictErrs) > 0:
		c.fail("spec.api.schema", "%v", strictErrs[0])
	}
	return spec
}

func (c *compiler) expandSimpleSchema() props {
	fields := c.decodeMap(c.SchemaField(), c.Spec.API.SimpleSchema)
	types := c.decodeMap("spec.api.types", c.Spec.API.Types)
	if expandedSize(fields, types) > maxSchemaFields {
		c.fail(c.SchemaField(), "with its types filled in, it has more than the limit of %d fields, or a type that contains itself", maxSchemaFields)
		return props{Type: "object"}
	}
	spec, err := simpleschema.ToOpenAPISpec(fields, types)
	if err != nil {
		// kro's message starts with "field NAME: " for each level on the way to the mistake.
		field, message := c.SchemaField(), err.Error()
		for strings.HasPrefix(message, "field ") {
			var name string
			name, message, _ = strings.Cut(strings.TrimPrefix(message, "field "), ": ")
			field += "." + name
		}
		c.fail(field, "%s", message)
		return props{Type: "object"}
	}
	sortRequired(spec)
	return *spec
}

// maxSchemaFields limits a SimpleSchema. A few types that each use the one before twice would fill the memory.
const maxSchemaFields = 10_000

// expandedSize counts the fields of a SimpleSchema and of its types, with each use of a type in full. It stops counting
// soon after maxSchemaFields.
func expandedSize(fields, types map[string]any) (size int) {
	pending := slices.AppendSeq(slices.Collect(maps.Values(fields)), maps.Values(types))
	for ; len(pending) > 0 && size <= maxSchemaFields; size++ {
		switch field := pending[0].(type) {
		case map[string]any:
			pending = slices.AppendSeq(pending, maps.Values(field))
		case string:
			// The name of a type comes last in forms such as []Port and map[string]Port, before any marker.
			typeText, _, _ := strings.Cut(field, "|")
			name := strings.TrimSpace(typeText[strings.LastIndex(typeText, "]")+1:])
			if definition, isDefined := types[name]; isDefined {
				pending = append(pending, definition)
			}
		}
		pending = pending[1:]
	}
	return size
}

func (c *compiler) decodeMap(field string, raw *kruntime.RawExtension) map[string]any {
	var fields map[string]any
	if raw != nil && json.Unmarshal(raw.Raw, &fields) != nil {
		c.fail(field, "it must be a map")
	}
	return fields
}

// sortRequired undoes kro's random order, with which each reconcile would publish a new schema.
func sortRequired(s *props) {
	if s == nil {
		return
	}
	slices.Sort(s.Required)
	s.Required = slices.Compact(s.Required)
	for name, property := range s.Properties {
		sortRequired(&property)
		s.Properties[name] = property
	}
	if s.Items != nil {
		sortRequired(s.Items.Schema)
	}
	if s.AdditionalProperties != nil {
		sortRequired(s.AdditionalProperties.Schema)
	}
}

// compileSpecSchema returns the schema of an instance's spec: the author's schema, plus the field lifecycle.
func (c *compiler) compileSpecSchema() props {
	field := c.SchemaField()
	errorsBefore := len(c.errs)

	spec := c.decodeSchema()
	if _, taken := spec.Properties["lifecycle"]; taken {
		c.fail(field+".properties.lifecycle", "that field is reserved for Bindery; choose another name")
	}
	if spec.Type != "object" || spec.AdditionalProperties != nil {
		c.fail(field, "it must have the type object, and named properties")
	}

	if spec.Properties == nil {
		spec.Properties = map[string]props{}
	}
	spec.Properties["lifecycle"] = lifecycleSchema()
	c.checkStructural(field, spec)

	// Expressions are not checked against a wrong schema, which would only add misleading errors.
	if len(c.errs) == errorsBefore {
		c.specType = expr.FromSchema("schema.spec", &spec)
	}

	// If an empty spec is valid, make it the default, so that an instance without a spec gets the fields' defaults.
	emptyIsValid := len(spec.Required) == 0 && len(spec.XValidations) == 0
	if emptyIsValid && spec.Default == nil {
		spec.Default = &apiextensionsv1.JSON{Raw: []byte("{}")}
	}
	return spec
}

// checkStructural checks that the schema of the spec is a structural schema, as a CRD requires.
func (c *compiler) checkStructural(field string, spec props) {
	s, err := toStructural(spec)
	if err != nil {
		c.fail(field, "%v", err)
		return
	}

	// Validate it below a root, because special rules apply to fields named kind or metadata at the root.
	root := &structural.Structural{
		Generic:    structural.Generic{Type: "object"},
		Properties: map[string]structural.Structural{"spec": *s},
	}
	for _, problem := range structural.ValidateStructural(nil, root) {
		c.fail(field+strings.TrimPrefix(problem.Field, "properties[spec]"), "%s", problem.ErrorBody())
	}
	c.checkTypesAndDefaults(field, s)
}

func toStructural(s props) (*structural.Structural, error) {
	var internal apiextensions.JSONSchemaProps
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&s, &internal, nil)
	if err != nil {
		return nil, err
	}
	return structural.NewStructural(&internal)
}

// checkTypesAndDefaults checks, recursively, that each type exists and that each default fits its schema.
func (c *compiler) checkTypesAndDefaults(field string, s *structural.Structural) {
	if s == nil {
		return
	}
	if !openAPITypes.Has(s.Type) {
		c.fail(field+".type", "%q is not a type of OpenAPI", s.Type)
	}
	if s.Default.Object != nil && s.Type != "object" {
		if err := validate.AgainstSchema(s.ToKubeOpenAPI(), s.Default.Object, strfmt.Default); err != nil {
			oneLine := strings.Join(strings.Fields(err.Error()), " ")
			c.fail(field+".default", "%s", oneLine)
		}
	}

	c.checkTypesAndDefaults(field+".items", s.Items)
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		property := s.Properties[name]
		c.checkTypesAndDefaults(field+".properties."+name, &property)
	}
}

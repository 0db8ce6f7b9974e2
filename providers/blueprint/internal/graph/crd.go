package graph

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	kjson "sigs.k8s.io/json"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/expr"
)

type props = apiextensionsv1.JSONSchemaProps

var (
	kindPattern       = regexp.MustCompile(`^[A-Z][a-zA-Z0-9]{0,50}$`)
	apiVersionPattern = regexp.MustCompile(`^v[1-9]\d*((alpha|beta)[1-9]\d*)?$`)
	pluralWithS       = regexp.MustCompile(`[aeiou]y$`)
	pluralWithES      = regexp.MustCompile(`(x|ch|sh)$`)

	openAPITypes = sets.New("", "object", "array", "string", "integer", "number", "boolean")
)

// KindOf returns the kind of a Blueprint's instances.
func KindOf(spec v1alpha1.BlueprintSpec) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: spec.API.Group, Version: spec.API.Version, Kind: spec.API.Kind}
}

// PluralOf returns the plural resource name of a Blueprint's instances.
func PluralOf(spec v1alpha1.BlueprintSpec) string {
	if spec.API.Plural != "" {
		return spec.API.Plural
	}

	// apimachinery's guess is wrong for these endings: it gives "gatewaies" and "boxs".
	singular := strings.ToLower(spec.API.Kind)
	if pluralWithS.MatchString(singular) {
		return singular + "s"
	}
	if pluralWithES.MatchString(singular) {
		return singular + "es"
	}

	guessed, _ := meta.UnsafeGuessKindToResource(KindOf(spec))
	return guessed.Resource
}

// compileAPI checks spec.api, and builds the CRD of the instances from it.
func (c *compiler) compileAPI() {
	c.Kind = KindOf(c.Spec)
	plural := PluralOf(c.Spec)
	c.checkAPINames(plural)

	spec := c.compileSpecSchema()
	spec.Description = cmp.Or(spec.Description, "Spec is what is asked for.")
	description := fmt.Sprintf("%s is an instance of %s.", c.Kind.Kind, c.Name)
	root := objectSchema(description, map[string]props{"spec": spec, "status": statusSchema()})
	if len(spec.Required) > 0 {
		root.Required = []string{"spec"}
	}
	c.CRD = newCRD(c.Kind, plural, &root)
}

func (c *compiler) checkAPINames(plural string) {
	api := c.Spec.API
	if !isDNSSubdomain(api.Group) || !strings.Contains(api.Group, ".") {
		c.fail("spec.api.group", "%q is not a domain, such as apps.example.com", api.Group)
	}
	if apihelpers.IsProtectedCommunityGroup(api.Group) || strings.HasSuffix("."+api.Group, ".kcp.io") {
		c.fail("spec.api.group", "%q belongs to Kubernetes or kcp", api.Group)
	}
	if !apiVersionPattern.MatchString(api.Version) {
		c.fail("spec.api.version", "%q is not an API version, such as v1 or v1alpha1", api.Version)
	}

	// The plural is usually derived from the kind, so a wrong kind is reported alone.
	switch {
	case !kindPattern.MatchString(api.Kind):
		c.fail("spec.api.kind", "%q is not a name in CamelCase", api.Kind)
	case len(validation.IsDNS1035Label(plural)) > 0:
		c.fail("spec.api.plural", "%q is not a lower-case name", plural)
	}
}

func newCRD(kind schema.GroupVersionKind, plural string, root *props) *apiextensionsv1.CustomResourceDefinition {
	version := apiextensionsv1.CustomResourceDefinitionVersion{
		Name:    kind.Version,
		Served:  true,
		Storage: true,
		Schema:  &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root},
		Subresources: &apiextensionsv1.CustomResourceSubresources{
			Status: &apiextensionsv1.CustomResourceSubresourceStatus{},
		},
		AdditionalPrinterColumns: []apiextensionsv1.CustomResourceColumnDefinition{
			{Name: "Version", Type: "string", JSONPath: ".status.installedVersion"},
			{Name: "Health", Type: "string", JSONPath: ".status.health"},
			{Name: "Reason", Type: "string", JSONPath: `.status.conditions[?(@.type=="Ready")].reason`},
			{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"},
		},
	}
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + kind.Group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group:    kind.Group,
			Scope:    apiextensionsv1.NamespaceScoped,
			Names:    apiextensionsv1.CustomResourceDefinitionNames{Kind: kind.Kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{version},
		},
	}
}

// compileSpecSchema returns the schema of an instance's spec: the author's schema, plus the field lifecycle.
func (c *compiler) compileSpecSchema() props {
	const field = "spec.api.schema"
	errorsBefore := len(c.errs)

	spec := props{Type: "object"}
	if given := c.Spec.API.Schema; given != nil {
		strictErrs, err := kjson.UnmarshalStrict(given.Raw, &spec)
		switch {
		case err != nil:
			c.fail(field, "%v", err)
		case len(strictErrs) > 0:
			c.fail(field, "%v", strictErrs[0])
		}
	}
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

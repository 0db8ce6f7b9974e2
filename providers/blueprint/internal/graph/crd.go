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
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
	kjson "sigs.k8s.io/json"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/expr"
)

type props = apiextensionsv1.JSONSchemaProps

var kindForm, versionForm = regexp.MustCompile(`^[A-Z][a-zA-Z0-9]{0,50}$`), regexp.MustCompile(`^v[1-9]\d*((alpha|beta)[1-9]\d*)?$`)

func object(description string, fields map[string]props) props {
	return props{Type: "object", Description: description, Properties: fields}
}

// KindOf returns the kind of a Blueprint's instances.
func KindOf(spec v1alpha1.BlueprintSpec) schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: spec.API.Group, Version: spec.API.Version, Kind: spec.API.Kind}
}

// PluralOf returns their resource.
func PluralOf(spec v1alpha1.BlueprintSpec) string {
	if spec.API.Plural != "" {
		return spec.API.Plural
	}
	// The guess makes "gatewaies" and "boxs".
	name := strings.ToLower(spec.API.Kind)
	switch guessed, _ := meta.UnsafeGuessKindToResource(KindOf(spec)); {
	case regexp.MustCompile(`[aeiou]y$`).MatchString(name):
		return name + "s"
	case regexp.MustCompile(`(x|ch|sh)$`).MatchString(name):
		return name + "es"
	default:
		return guessed.Resource
	}
}

func (c *compiler) compileAPI() {
	api, plural := c.Spec.API, PluralOf(c.Spec)
	c.Kind = KindOf(c.Spec)
	c.failIf(len(validation.IsDNS1123Subdomain(api.Group)) > 0 || !strings.Contains(api.Group, "."), "spec.api.group", "%q is not a domain, such as apps.example.com", api.Group)
	c.failIf(apihelpers.IsProtectedCommunityGroup(api.Group) || strings.HasSuffix("."+api.Group, ".kcp.io"), "spec.api.group", "%q belongs to Kubernetes or kcp", api.Group)
	c.failIf(!versionForm.MatchString(api.Version), "spec.api.version", "%q is not an API version, such as v1 or v1alpha1", api.Version)
	_ = c.failIf(!kindForm.MatchString(api.Kind), "spec.api.kind", "%q is not a name in CamelCase", api.Kind) ||
		c.failIf(len(validation.IsDNS1035Label(plural)) > 0, "spec.api.plural", "%q is not a lower-case name", plural)

	spec := c.specSchema()
	spec.Description = cmp.Or(spec.Description, "Spec is what is asked for.")
	root := object(fmt.Sprintf("%s is an instance of %s.", api.Kind, c.Name), map[string]props{"spec": spec, "status": ownStatus()})
	if len(spec.Required) > 0 {
		root.Required = []string{"spec"}
	}
	c.CRD = &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: plural + "." + api.Group}, Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Group: api.Group, Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: api.Kind, Plural: plural},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
			Name: api.Version, Served: true, Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &root},
			Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
			AdditionalPrinterColumns: []apiextensionsv1.CustomResourceColumnDefinition{
				{Name: "Version", Type: "string", JSONPath: ".status.installedVersion"},
				{Name: "Health", Type: "string", JSONPath: ".status.health"},
				{Name: "Reason", Type: "string", JSONPath: `.status.conditions[?(@.type=="Ready")].reason`},
				{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"},
			},
		}},
	}}
}

func (c *compiler) specSchema() props {
	const field = "spec.api.schema"
	spec, mistakes := props{Type: "object"}, len(c.errs)
	if given := c.Spec.API.Schema; given != nil {
		unknown, err := kjson.UnmarshalStrict(given.Raw, &spec)
		c.failIf(err != nil || len(unknown) > 0, field, "%v", cmp.Or(append([]error{err}, unknown...)...))
	}
	_, used := spec.Properties["lifecycle"]
	c.failIf(used, field+".properties.lifecycle", "that field is Bindery's; choose another name")
	c.failIf(spec.Type != "object" || spec.AdditionalProperties != nil, field, "it must have the type object, and named properties")
	if spec.Properties == nil {
		spec.Properties = map[string]props{}
	}
	spec.Properties["lifecycle"] = lifecycle()
	if c.checkStructure(field, spec); len(c.errs) == mistakes {
		c.spec = expr.FromSchema("schema.spec", &spec)
	}
	// The defaults of its fields then also reach an instance without a spec.
	if len(spec.Required) == 0 && len(spec.XValidations) == 0 && spec.Default == nil {
		spec.Default = &apiextensionsv1.JSON{Raw: []byte("{}")}
	}
	return spec
}

func (c *compiler) checkStructure(at string, spec props) {
	var internal apiextensions.JSONSchemaProps
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&spec, &internal, nil)
	var s *structural.Structural
	if err == nil {
		s, err = structural.NewStructural(&internal)
	}
	if c.failIf(err != nil, at, "%v", err) {
		return
	}
	// At the root of a schema, other rules apply to fields named kind or metadata.
	root := &structural.Structural{Generic: structural.Generic{Type: "object"}, Properties: map[string]structural.Structural{"spec": *s}}
	for _, problem := range structural.ValidateStructural(nil, root) {
		c.failIf(true, at+strings.TrimPrefix(problem.Field, "properties[spec]"), "%s", problem.ErrorBody())
	}
	c.checkTypes(at, s)
}

func (c *compiler) checkTypes(at string, s *structural.Structural) {
	if s == nil {
		return
	}
	c.failIf(!slices.Contains([]string{"", "object", "array", "string", "integer", "number", "boolean"}, s.Type), at+".type", "%q is not a type of OpenAPI", s.Type)
	if s.Default.Object != nil && s.Type != "object" {
		err := validate.AgainstSchema(s.ToKubeOpenAPI(), s.Default.Object, strfmt.Default)
		c.failIf(err != nil, at+".default", "%s", strings.Join(strings.Fields(fmt.Sprint(err)), " "))
	}
	c.checkTypes(at+".items", s.Items)
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		c.checkTypes(at+".properties."+name, new(s.Properties[name]))
	}
}

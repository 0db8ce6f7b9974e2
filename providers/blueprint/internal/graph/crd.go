package graph

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/jsonpath"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
)

type props = apiextensionsv1.JSONSchemaProps

var (
	kindPattern       = regexp.MustCompile(`^[A-Z][a-zA-Z0-9]{0,50}$`)
	apiVersionPattern = regexp.MustCompile(`^v[1-9]\d*((alpha|beta)[1-9]\d*)?$`)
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
	return offering.Plural(spec.API.Kind)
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
	c.CRD.Spec.Names.ShortNames = c.Spec.API.ShortNames
	c.CRD.Spec.Names.Categories = c.Spec.API.Categories
	if c.IsClusterScoped() {
		c.CRD.Spec.Scope = apiextensionsv1.ClusterScoped
	}
	c.addPrinterColumns()
	c.addScale()
}

// addPrinterColumns puts the Blueprint's columns before the built-in ones, and drops a built-in one of the same name.
func (c *compiler) addPrinterColumns() {
	version := &c.CRD.Spec.Versions[0]
	builtIn := version.AdditionalPrinterColumns
	var columns []apiextensionsv1.CustomResourceColumnDefinition
	for i, column := range c.Spec.API.AdditionalPrinterColumns {
		// A server accepts a path that cannot be parsed, and then shows no column at all.
		if err := jsonpath.New("").Parse("{" + column.JSONPath + "}"); err != nil {
			c.fail(fmt.Sprintf("spec.api.additionalPrinterColumns[%d].jsonPath", i), "%v", err)
		}
		columns = append(columns, apiextensionsv1.CustomResourceColumnDefinition{
			Name:        column.Name,
			Type:        column.Type,
			Format:      column.Format,
			Description: column.Description,
			Priority:    column.Priority,
			JSONPath:    column.JSONPath,
		})
		builtIn = slices.DeleteFunc(builtIn, func(other apiextensionsv1.CustomResourceColumnDefinition) bool {
			return strings.EqualFold(other.Name, column.Name)
		})
	}
	version.AdditionalPrinterColumns = slices.Concat(columns, builtIn)
}

func (c *compiler) addScale() {
	scale := c.Spec.API.Scale
	if scale == nil {
		return
	}
	c.CRD.Spec.Versions[0].Subresources.Scale = (*apiextensionsv1.CustomResourceSubresourceScale)(scale)

	// A server accepts a path to a field that does not exist, and then drops what is scaled.
	replicas := c.rootSchema()
	for name := range strings.SplitSeq(strings.TrimPrefix(scale.SpecReplicasPath, "."), ".") {
		if replicas != nil {
			replicas = schemaOfField(replicas, name)
		}
	}
	if replicas == nil || replicas.Type != "integer" {
		c.fail("spec.api.scale.specReplicasPath", "it must be the path of an integer in the schema, such as .spec.replicas")
	}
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

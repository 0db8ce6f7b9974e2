package mapping

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/bindery-kcp/bindery/api/sync/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
)

// An Offer is a spec that has been checked against the operator's CRD.
type Offer struct {
	*Mapping
	// CRD is what tenants get. It has one version.
	CRD *apiextensionsv1.CustomResourceDefinition
	// LostVersion is the version in service if the backend no longer serves that, and otherwise empty.
	LostVersion string

	source *props
}

// NewOffer checks a spec against the CRD of its source. inService is the version that is offered now, or "".
// In the Offer's Spec, the version is filled in.
func NewOffer(spec v1alpha1.SyncedResourceSpec, source *apiextensionsv1.CustomResourceDefinition, inService string) (*Offer, error) {
	version, err := chooseVersion(source, spec.Source.Version, inService)
	if err != nil {
		return nil, err
	}
	spec.Source.Version = version.Name
	c := &compiler{Mapping: &Mapping{Spec: spec}, source: version.Schema.OpenAPIV3Schema}
	for i, related := range spec.Related {
		if source.Spec.Scope == apiextensionsv1.ClusterScoped && related.Namespace == "" {
			c.fail(fmt.Sprintf("spec.related[%d]", i), "it needs a namespace, since a %s has none", spec.Source.Kind)
		}
	}
	m, err := c.compile()
	if err != nil {
		return nil, err
	}

	offered := m.offeredVersion(version, c.visible)
	crd := &apiextensionsv1.CustomResourceDefinition{Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Group:    cmp.Or(spec.Projection.Group, source.Spec.Group),
		Names:    projectNames(source.Spec.Names, spec.Projection),
		Scope:    source.Spec.Scope,
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{offered},
	}}
	crd.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	crd.Name = crd.Spec.Names.Plural + "." + crd.Spec.Group
	// A CRD in one of Kubernetes' own groups, such as the Gateway API's, is refused without this.
	if approval := source.Annotations[apiextensionsv1.KubeAPIApprovedAnnotation]; approval != "" && crd.Spec.Group == source.Spec.Group {
		crd.Annotations = map[string]string{apiextensionsv1.KubeAPIApprovedAnnotation: approval}
	}
	offer := &Offer{Mapping: m, CRD: crd, source: c.source}
	if !apihelpers.HasServedCRDVersion(source, inService) {
		offer.LostVersion = inService
	}
	return offer, nil
}

// chooseVersion returns the one version to offer. The backend converts it, so kcp needs none of its webhooks.
func chooseVersion(
	source *apiextensionsv1.CustomResourceDefinition, wanted, inService string,
) (*apiextensionsv1.CustomResourceDefinitionVersion, error) {
	served := map[string]*apiextensionsv1.CustomResourceDefinitionVersion{}
	var storage *apiextensionsv1.CustomResourceDefinitionVersion
	for i := range source.Spec.Versions {
		v := &source.Spec.Versions[i]
		if !v.Served || v.Schema == nil || v.Schema.OpenAPIV3Schema == nil {
			continue
		}
		served[v.Name] = v
		if v.Storage {
			storage = v
		}
	}

	oldestFirst := slices.SortedFunc(maps.Keys(served), version.CompareKubeAwareVersionStrings)
	switch {
	case len(served) == 0:
		return nil, expr.Errorf("spec.source", "the CRD %s serves no version with a schema", source.Name)
	case wanted == "":
		return cmp.Or(served[inService], storage, served[oldestFirst[len(oldestFirst)-1]]), nil
	case served[wanted] == nil:
		return nil, expr.Errorf("spec.source.version", "the CRD %s serves only %s", source.Name, strings.Join(oldestFirst, ", "))
	default:
		return served[wanted], nil
	}
}

func projectNames(
	names apiextensionsv1.CustomResourceDefinitionNames, projection v1alpha1.Projection,
) apiextensionsv1.CustomResourceDefinitionNames {
	if projection.Kind != "" && projection.Kind != names.Kind {
		names.Kind = projection.Kind
		names.ListKind = projection.Kind + "List"
		names.Singular = strings.ToLower(projection.Kind)
		names.Plural = offering.Plural(projection.Kind)
	}
	names.Plural = cmp.Or(projection.Plural, names.Plural)
	return names
}

// offeredVersion returns the tenants' version, given its schema without the hidden fields.
func (m *Mapping) offeredVersion(
	source *apiextensionsv1.CustomResourceDefinitionVersion, visible *props,
) apiextensionsv1.CustomResourceDefinitionVersion {
	root := visible.DeepCopy()
	mirrorStatus(root)

	offered := apiextensionsv1.CustomResourceDefinitionVersion{
		Name:         source.Name,
		Served:       true,
		Storage:      true,
		Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root},
		Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
	}
	for _, column := range source.AdditionalPrinterColumns {
		if !m.hidesJSONPath(column.JSONPath) {
			offered.AdditionalPrinterColumns = append(offered.AdditionalPrinterColumns, column)
		}
	}
	if source.Subresources != nil && source.Subresources.Scale != nil && !m.hidesJSONPath(source.Subresources.Scale.SpecReplicasPath) {
		offered.Subresources.Scale = source.Subresources.Scale
	}
	return offered
}

// subscript matches an index, a filter or a key in brackets.
var subscript = regexp.MustCompile(`\[[^\]]*\]`)

// pathOf returns the path for a JSONPath, or for a field in a server's error.
func pathOf(text string) path {
	return strings.Split(subscript.ReplaceAllString(strings.TrimPrefix(text, "."), "."+everyItem), ".")
}

func (m *Mapping) hidesJSONPath(jsonPath string) bool {
	return slices.ContainsFunc(m.hidden, pathOf(jsonPath).hasPrefix)
}

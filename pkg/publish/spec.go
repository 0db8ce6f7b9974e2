package publish

import (
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bindery-kcp/bindery/internal/binding"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/survey"
)

// An exportSpec reads and edits the lists in the spec of an unstructured APIExport of v1alpha1 or v1alpha2.
// Its methods name a resource as "<plural>.<group>".
type exportSpec struct {
	export   *unstructured.Unstructured
	v1alpha2 bool
}

// schemasField returns the list that refers to schemas. Its entries are names in v1alpha1, and objects in v1alpha2.
func (s exportSpec) schemasField() string {
	if s.v1alpha2 {
		return "resources"
	}
	return "latestResourceSchemas"
}

// schemaNames returns the name of each resource's schema.
func (s exportSpec) schemaNames() map[string]string {
	names := map[string]string{}
	for _, entry := range s.list(s.schemasField()) {
		names[resourceOfSchemaEntry(entry)] = schemaNameOfEntry(entry)
	}
	return names
}

func (s exportSpec) setSchema(schema *apisv1alpha1.APIResourceSchema) {
	if liveName := s.schemaNames()[resourceOf(schema)]; liveName != "" {
		survey.ReplaceSchema(s.export, liveName, schema.Name)
		return
	}
	var entry any = schema.Name
	if s.v1alpha2 {
		entry = map[string]any{
			"group":   schema.Spec.Group,
			"name":    schema.Spec.Names.Plural,
			"schema":  schema.Name,
			"storage": map[string]any{"crd": map[string]any{}},
		}
	}
	s.replaceEntry(s.schemasField(), resourceOfSchemaEntry, resourceOf(schema), entry)
}

func (s exportSpec) removeSchema(resource string) {
	s.replaceEntry(s.schemasField(), resourceOfSchemaEntry, resource)
}

// claims returns the claim on each resource.
func (s exportSpec) claims() map[string]binding.Claim {
	claims := map[string]binding.Claim{}
	for _, claim := range binding.Claims(s.export, "spec", "permissionClaims") {
		claims[claim.Resource().String()] = claim
	}
	return claims
}

func (s exportSpec) setClaim(claim binding.Claim) {
	s.replaceEntry("permissionClaims", resourceOfClaimEntry, claim.Resource().String(), map[string]any(claim))
}

func (s exportSpec) removeClaim(resource string) {
	s.replaceEntry("permissionClaims", resourceOfClaimEntry, resource)
}

func (s exportSpec) hasMaximalPermissionPolicy() bool {
	_, found, _ := unstructured.NestedMap(s.export.Object, "spec", "maximalPermissionPolicy", "local")
	return found
}

func (s exportSpec) setMaximalPermissionPolicy() {
	// The server has checked that spec is a map.
	_ = unstructured.SetNestedMap(s.export.Object, map[string]any{}, "spec", "maximalPermissionPolicy", "local")
}

// replaceEntry replaces the entry for a resource in the list spec.<field>, or appends to the list if there
// is no such entry. Without a replacement, it removes the entry. Other entries keep their order.
func (s exportSpec) replaceEntry(field string, resourceOfEntry func(any) string, resource string, replacement ...any) {
	list := s.list(field)
	i := slices.IndexFunc(list, func(entry any) bool { return resourceOfEntry(entry) == resource })
	if i >= 0 {
		list = slices.Replace(list, i, i+1, replacement...)
	} else {
		list = append(list, replacement...)
	}
	_ = unstructured.SetNestedSlice(s.export.Object, list, "spec", field) // The server has checked that spec is a map.
}

func (s exportSpec) list(field string) []any {
	list, _, _ := unstructured.NestedSlice(s.export.Object, "spec", field)
	return list
}

func schemaNameOfEntry(entry any) string {
	if fields, ok := entry.(map[string]any); ok {
		entry = fields["schema"]
	}
	name, _ := entry.(string)
	return name
}

func resourceOfSchemaEntry(entry any) string {
	return kcpapi.ResourceOfSchema(schemaNameOfEntry(entry)).String()
}

func resourceOfClaimEntry(entry any) string {
	fields, _ := entry.(map[string]any)
	return binding.Claim(fields).Resource().String()
}

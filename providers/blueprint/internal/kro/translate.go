package kro

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gobuffalo/flect"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/lint"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
	"github.com/bindery-kcp/bindery/providers/internal/offline"
)

const (
	inTenant  = string(v1alpha1.TargetTenant)
	inBackend = string(v1alpha1.TargetBackend)
)

// A Result is a translated definition.
type Result struct {
	// Blueprint is YAML that passes "bindery blueprint check".
	Blueprint []byte
	// Notes say, one line each, what the author should review.
	Notes []string
}

// A translator translates one definition, which it changes in place.
type translator struct {
	schema    *definitionSchema
	resources []*resource
	notes     []string
	errs      []error
}

// Translate returns the Blueprint for a definition, or else what cannot be translated, by the definition's fields.
func Translate(obj *unstructured.Unstructured) (Result, []*expr.Error) {
	if obj.GetAPIVersion() != "kro.run/v1alpha1" {
		return Result{}, offline.Mistakes(expr.Errorf("apiVersion", "it must be kro.run/v1alpha1"))
	}
	var d definition
	if err := offline.DecodeStrict(map[string]any{"spec": obj.Object["spec"]}, &d); err != nil {
		return Result{}, offline.Mistakes(err)
	}
	if index := slices.Index(d.Spec.Resources, nil); index >= 0 {
		return Result{}, offline.Mistakes(expr.Errorf(fmt.Sprintf("spec.resources[%d]", index), "it is empty"))
	}

	t := &translator{schema: &d.Spec.Schema, resources: d.Spec.Resources}
	t.schema.Group = cmp.Or(t.schema.Group, defaultGroup)
	t.repair()
	t.renameReservedVariables()
	t.chooseTargets()
	t.copyInputsToBackend()
	t.followNamespaces()
	t.followClusterScopedNames()
	t.checkMetadata()

	text, err := t.print(obj.GetName())
	mistakes := slices.Concat(offline.Mistakes(errors.Join(append(t.errs, err)...)), checkPrinted(text))
	if len(mistakes) > 0 {
		return Result{}, mistakes
	}
	return Result{Blueprint: text, Notes: t.notes}, nil
}

// note adds a line to the Notes, unless they have it. Its arguments must be quoted if they come from the definition.
func (t *translator) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(t.notes, note) {
		t.notes = append(t.notes, note)
	}
}

// chooseTargets puts into the backend all that runs there or is used by what runs there.
func (t *translator) chooseTargets() {
	for _, r := range t.resources {
		kind := r.kind()
		r.Target = inBackend
		switch {
		case kind.Group == t.schema.Group || kind.Group == defaultGroup:
			r.Target = inTenant
			t.note("%q is assumed to come from another definition, which you must import too. "+
				"Each Blueprint has its own namespaces in the backend, so its objects cannot find this one's by name.", kind.Kind)
		case kind.GroupKind() == schema.GroupKind{Kind: "Namespace"}:
			r.Target = inTenant
			t.note("The Namespace %q is made in the tenant's workspace. "+
				"Labels for its counterpart in the backend belong in spec.backendNamespace.", r.ID)
		case r.ExternalRef != nil:
			t.chooseExternalTarget(r)
		case graph.IsClusterScopedBuiltIn(kind):
			r.AllowClusterScoped = true
			t.note("%q is cluster-scoped, so each tenant's instance affects the whole backend. "+
				"If you do not consent to that, remove the resource.", r.ID)
		}
	}
}

// chooseExternalTarget takes a ConfigMap or a Secret for the tenant's input, unless its name comes from another resource.
func (t *translator) chooseExternalTarget(r *resource) {
	ids := sets.New[string]()
	for _, other := range t.resources {
		ids.Insert(other.ID)
	}
	usesOtherResource := false
	rewriteVariables(r.ExternalRef, func(name string) string {
		usesOtherResource = usesOtherResource || ids.Has(name)
		return name
	})

	kind := r.kind()
	isInput := kind.Group == "" && (kind.Kind == "ConfigMap" || kind.Kind == "Secret") && !usesOtherResource
	if isInput {
		r.Target = inTenant
		t.note("%q is read from the tenant's workspace. If an operator in the backend makes it, set its target to Backend.", r.ID)
	} else {
		t.note("%q is read from the tenant's own namespace in the backend, and cannot be shared between tenants.", r.ID)
	}
}

// checkMetadata refuses the metadata that kro applies and Bindery would not.
func (t *translator) checkMetadata() {
	if len(t.schema.Metadata) > 0 {
		t.note("spec.schema.metadata is left out, since a Blueprint has no CRD to put labels and annotations on.")
	}
	for i, r := range t.resources {
		if _, found, _ := unstructured.NestedFieldNoCopy(r.Template, "metadata", "ownerReferences"); found {
			field := fmt.Sprintf("spec.resources[%d].template.metadata.ownerReferences", i)
			t.errs = append(t.errs, expr.Errorf(field, "Bindery sets the owner of each child itself"))
		}
	}
}

func (t *translator) print(name string) ([]byte, error) {
	s := t.schema
	api := blueprintAPI{
		Group:                    s.Group,
		Version:                  s.APIVersion,
		Kind:                     s.Kind,
		Plural:                   flect.Pluralize(strings.ToLower(s.Kind)), // This is how kro names the resource.
		Scope:                    s.Scope,
		ShortNames:               s.ShortNames,
		Categories:               s.Categories,
		AdditionalPrinterColumns: s.AdditionalPrinterColumns,
		Types:                    s.Types,
		SimpleSchema:             s.Spec,
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := encoder.Encode(blueprint{
		APIVersion: v1alpha1.GroupVersion.String(),
		Kind:       "Blueprint",
		Metadata:   map[string]string{"name": name},
		Spec:       blueprintSpec{Version: "1.0.0", API: api, Resources: t.resources, Status: s.Status},
	})
	return text.Bytes(), errors.Join(err, encoder.Close())
}

// toDefinition turns the path of a field in a Blueprint into its path in the definition.
var toDefinition = []struct{ blueprint, definition string }{
	{"spec.api.simpleSchema", "spec.schema.spec"},
	{"spec.api.version", "spec.schema.apiVersion"},
	{"spec.api", "spec.schema"},
	{"spec.status", "spec.schema.status"},
}

// checkPrinted checks the text itself, so that nothing can be lost in printing it.
func checkPrinted(text []byte) []*expr.Error {
	var printed unstructured.Unstructured
	if err := kubeyaml.Unmarshal(text, &printed); err != nil {
		return offline.Mistakes(err)
	}
	_, mistakes := lint.Check(&printed)
	for _, mistake := range mistakes {
		for _, prefixes := range toDefinition {
			if rest, found := strings.CutPrefix(mistake.Field, prefixes.blueprint); found {
				mistake.Field = prefixes.definition + rest
				break
			}
		}
	}
	return mistakes
}

package compat

import (
	"context"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
)

// compareCELRules records each new or edited rule, unless every value of the old schema provably passes it.
// Changes of white space are ignored.
func (c *comparison) compareCELRules(at Path, from, to *schema) {
	existing := sets.New[string]()
	for _, rule := range from.XValidations {
		existing.Insert(collapseSpace(rule.Rule))
	}
	for _, rule := range to.XValidations {
		text := collapseSpace(rule.Rule)
		if existing.Has(text) || alwaysHolds(rule, at, from, to) {
			continue
		}
		c.addEvaluated(at, codeRule, violatesRule(rule, at, to), "the validation rule %q is new", text)
	}
}

func collapseSpace(text string) string { return strings.Join(strings.Fields(text), " ") }

// violatesRule returns a function that reports whether a stored value fails a CEL rule of the schema s, in an
// update that leaves the value as it is. It returns nil if the rule cannot be compiled.
func violatesRule(rule apiextensionsv1.ValidationRule, at Path, s *schema) func(any) bool {
	structural, err := toStructural(s)
	if err != nil {
		return nil
	}
	keepOnlyRule(structural, rule)

	isResource := len(at) == 0 || s.XEmbeddedResource
	if !compiles(structural, isResource) {
		return nil
	}
	validator := cel.NewValidator(structural, isResource, celconfig.PerCallLimit)
	return func(value any) bool {
		value = withDefaults(value, structural)
		// The server's cost budget bounds the time that a tenant's object can take.
		errs, _ := validator.Validate(context.Background(), nil, structural, value, value, celconfig.RuntimeCELCostBudget)
		return len(errs) > 0
	}
}

func keepOnlyRule(s *structuralschema.Structural, rule apiextensionsv1.ValidationRule) {
	removeRules := structuralschema.Visitor{Structural: func(s *structuralschema.Structural) bool {
		s.XValidations = nil
		return true
	}}
	removeRules.Visit(s)
	s.XValidations = apiextensionsv1.ValidationRules{rule}
}

// compiles reports whether the one rule of s compiles. A newer kcp can have functions that are unknown here.
func compiles(s *structuralschema.Structural, isResource bool) bool {
	env := environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion())
	declType := model.SchemaDeclType(s, isResource)
	results, err := cel.Compile(s, declType, celconfig.PerCallLimit, env, cel.StoredExpressionsEnvLoader())
	return err == nil && len(results) == 1 && results[0].Error == nil
}

// violatesListKeys returns a function that reports whether a stored list has two items with the same keys.
// It returns nil if the list's schema s cannot be converted.
func violatesListKeys(s *schema) func(any) bool {
	structural, err := toStructural(s)
	if err != nil || structural.Items == nil {
		return nil
	}
	// The server's validator takes an object, so the list is put into one.
	const name = "list"
	holder := &structuralschema.Structural{Properties: map[string]structuralschema.Structural{name: *structural}}
	return func(value any) bool {
		obj := map[string]any{name: withDefaults(value, structural)}
		return len(listtype.ValidateListSetsAndMaps(nil, holder, obj)) > 0
	}
}

// withDefaults returns a copy of a stored value as the server would read it with the schema s.
func withDefaults(value any, s *structuralschema.Structural) any {
	value = runtime.DeepCopyJSONValue(value)
	defaulting.Default(value, s)
	return value
}

func toStructural(s *schema) (*structuralschema.Structural, error) {
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(s, &internal, nil); err != nil {
		return nil, err
	}
	return structuralschema.NewStructural(&internal)
}

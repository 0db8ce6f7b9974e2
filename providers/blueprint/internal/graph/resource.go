package graph

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
)

var validTargets = sets.New("", v1alpha1.TargetTenant, v1alpha1.TargetBackend)

// compileResources declares all resources before it compiles any, so that one may refer to a later one.
func (c *compiler) compileResources() error {
	for i, spec := range c.Spec.Resources {
		r := &Resource{Resource: spec, Field: fmt.Sprintf("spec.resources[%d]", i), dependencies: sets.New[string]()}
		if c.checkVariableName(r.Field+".id", r.ID) {
			c.declareResource(r)
		}
	}

	err := c.compileDeclaredResources()
	c.sortResources()
	return err
}

func (c *compiler) compileDeclaredResources() error {
	scope, err := expr.NewScope(c.variables)
	if err != nil {
		return err
	}
	for _, r := range c.Resources {
		if r.content == nil {
			continue
		}
		if err := c.compileResource(scope, r); err != nil {
			return err
		}
	}
	return nil
}

// declareResource checks the parts of a resource that have no expressions, and declares its ID as a variable.
func (c *compiler) declareResource(r *Resource) {
	if !validTargets.Has(r.Target) {
		c.fail(r.Field+".target", "it must be Tenant or Backend")
	}
	c.decodeContent(r)
	if r.IsExternal() {
		c.checkExternalRef(r)
	}
	if r.Replaceable && r.HoldsData() {
		c.fail(r.Field+".replaceable", "this %s holds data, so it is never replaced", r.Kind.Kind)
	}

	if r.isSecret() {
		c.secretVariables.Insert(r.ID)
		if r.isList() {
			c.secretVariables.Insert("each")
		}
	}
	c.Resources = append(c.Resources, r)
	c.variables[r.ID] = r.variableType(r.childType)
}

// decodeContent sets the resource's kind, content, scope and child type.
func (c *compiler) decodeContent(r *Resource) {
	field := r.contentField()
	text := r.Template.Raw
	if r.IsExternal() {
		text, _ = json.Marshal(r.ExternalRef) // A struct of strings always encodes.
	}
	var content unstructured.Unstructured
	_ = json.Unmarshal(text, &content.Object) // A template that is not an object is reported as having no kind.

	r.Kind = content.GroupVersionKind()
	hasExpression := strings.Contains(content.GetAPIVersion()+content.GetKind(), "${")
	if r.Kind.Kind == "" || r.Kind.Version == "" || hasExpression {
		c.fail(field, "it needs an apiVersion and a kind, without expressions")
		return
	}
	if content.GetName() == "" && !r.IsExternal() {
		c.fail(field+".metadata.name", "it is missing")
	}
	if namespace := content.GetNamespace(); namespace == "" || namespace == "${schema.metadata.namespace}" {
		unstructured.RemoveNestedField(content.Object, "metadata", "namespace")
	}
	r.content = content.Object
	c.resolveKind(r)
}

// compileResource compiles the expressions of a resource. It records mistakes in the Blueprint, and returns only
// a failure to build a scope.
func (c *compiler) compileResource(scope *expr.Scope, r *Resource) error {
	if err := c.compileReadyWhen(scope, r); err != nil {
		return err
	}
	for i, text := range r.IncludeWhen {
		condition := c.compileField(scope, r, fmt.Sprintf(".includeWhen[%d]", i), text, expr.Bool)
		r.includeWhen = append(r.includeWhen, condition)
	}

	if r.IsExternal() {
		r.template = c.compileField(scope, r, ".externalRef", r.content, externalRefType)
		r.Sensitive = r.isSecret() || c.usesSecret(r.dependencies)
		return nil
	}
	if err := c.compileActions(r); err != nil {
		return err
	}

	loopVariables := c.compileForEach(scope, r)
	scope, err := scope.With(loopVariables)
	if err != nil {
		return err
	}

	if len(r.Generate) > 0 {
		// The name is compiled before "generated" is in scope. The existing values are read from the Secret
		// of that name, so the name cannot depend on them.
		template := unstructured.Unstructured{Object: r.content}
		key := map[string]any{"name": template.GetName(), "namespace": template.GetNamespace()}
		r.key = c.compileField(scope, r, ".template.metadata", key, expr.Map(expr.String))
		c.checkGenerate(r)
		scope, err = scope.With(map[string]*expr.Type{"generated": expr.Map(expr.String)})
		if err != nil {
			return err
		}
	}

	r.template = c.compileField(scope, r, ".template", r.content, r.childType)
	r.Sensitive = r.isSecret() || c.usesSecret(r.dependencies)
	return nil
}

// compileField compiles one field of a resource, and adds the variables that it uses to the resource's dependencies.
func (c *compiler) compileField(scope *expr.Scope, r *Resource, path string, value any, want *expr.Type) *expr.Template {
	template := c.compileTemplate(scope, r.Field+path, value, want)
	maps.Copy(r.dependencies, template.Variables)
	return template
}

// compileReadyWhen must run before the resource's other fields are compiled: only readyWhen may use the
// resource's own ID, and anywhere else that ID has to remain among the dependencies, to be reported as a cycle.
func (c *compiler) compileReadyWhen(scope *expr.Scope, r *Resource) error {
	if r.isList() {
		var err error
		scope, err = scope.With(map[string]*expr.Type{"each": r.childType})
		if err != nil {
			return err
		}
	}
	for i, text := range r.ReadyWhen {
		condition := c.compileField(scope, r, fmt.Sprintf(".readyWhen[%d]", i), text, expr.Bool)
		r.readyWhen = append(r.readyWhen, condition)
	}
	r.dependencies.Delete(r.ID)
	return nil
}

// compileForEach compiles the resource's loops, and returns the types of their variables.
func (c *compiler) compileForEach(scope *expr.Scope, r *Resource) map[string]*expr.Type {
	variables := map[string]*expr.Type{}
	for i, entry := range r.ForEach {
		path := fmt.Sprintf(".forEach[%d]", i)
		if len(entry) != 1 {
			c.fail(r.Field+path, "it must have exactly one entry, of the form VARIABLE: ${LIST}")
		}

		for variable, text := range entry {
			items := c.compileField(scope, r, path+"."+variable, text, expr.List(nil))
			if !c.checkVariableName(r.Field+path, variable) {
				continue
			}
			if _, taken := variables[variable]; taken {
				c.fail(r.Field+path, "the name %q is taken", variable)
				continue
			}

			r.forEach = append(r.forEach, loop{variable: variable, items: items})
			variables[variable] = items.Type.Items()
			if c.usesSecret(items.Variables) {
				c.secretVariables.Insert(variable)
			}
		}
	}
	return variables
}

func (c *compiler) checkGenerate(r *Resource) {
	field := r.Field + ".generate"
	if !r.isSecret() {
		c.fail(field, "only a Secret can have generated values")
	}
	for _, key := range slices.Sorted(maps.Keys(r.Generate)) {
		if len(validation.IsConfigMapKey(key)) > 0 {
			c.fail(field, "%q cannot be a key of a Secret", key)
		}
		length := r.Generate[key].Length
		if length != 0 && (length < 16 || length > 256) {
			c.fail(field+"."+key+".length", "it must be from 16 to 256")
		}
	}
}

// sortResources puts each resource after its dependencies. Otherwise it keeps the order of the Blueprint.
func (c *compiler) sortResources() {
	var sorted []*Resource
	for _, r := range c.Resources {
		sorted = c.appendAfterDependencies(sorted, r, nil)
	}
	c.Resources = sorted
}

// appendAfterDependencies is one step of a depth-first search. path has the IDs that led to r, to detect cycles.
func (c *compiler) appendAfterDependencies(sorted []*Resource, r *Resource, path []string) []*Resource {
	if start := slices.Index(path, r.ID); start >= 0 {
		cycle := append(slices.Clone(path[start:]), r.ID)
		c.fail(r.Field, "it depends on itself: %s", strings.Join(cycle, " needs "))
		return sorted
	}
	if slices.Contains(sorted, r) {
		return sorted
	}

	path = append(slices.Clip(path), r.ID)
	for _, other := range c.Resources {
		if r.dependencies.Has(other.ID) {
			sorted = c.appendAfterDependencies(sorted, other, path)
		}
	}
	return append(sorted, r)
}

// Package graph compiles one version of a Blueprint, and renders an instance's children from it. It talks to no server.
package graph

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/expr"
)

const (
	maxResources = 64
	// maxEach bounds the children of one forEach, and maxChildren those of an instance.
	maxEach, maxChildren = 100, 256
	// MaxDefinition is the size of a Blueprint's spec, as JSON.
	MaxDefinition = 512 << 10
)

// A Graph is a compiled version of a Blueprint. It is never changed.
type Graph struct {
	Name    string
	Spec    v1alpha1.BlueprintSpec
	Version *semver.Version
	// CRD defines the instances, which are of Kind.
	CRD  *apiextensionsv1.CustomResourceDefinition
	Kind schema.GroupVersionKind
	// Resources are in an order in which each comes after those that it depends on.
	Resources []*Resource
	Requires  []Requirement

	spec   *expr.Type
	status *expr.Template
	// secrets are the variables whose values may be in no message.
	secrets sets.Set[string]
}

// A Requirement has no Range if any version will do.
type Requirement struct {
	v1alpha1.Requirement
	Range *semver.Constraints
	name  *expr.Template
}

var (
	identifier = regexp.MustCompile(`^[a-z][a-zA-Z0-9]{0,62}$`)
	// reserved are Bindery's variables, CEL's keywords, and the names of its types and libraries. Stored revisions
	// may use any other name, so the list can never grow: a new variable goes below "bindery".
	reserved = sets.New(strings.Fields(`bindery schema tenant config each generated
		true false null in as break const continue else for function if import let loop package namespace return var void while
		int uint double bool string bytes list map type dyn optional base64 lists math sets strings`)...)
	tenantShape = expr.Object("tenant", map[string]*expr.Type{"path": expr.String, "cluster": expr.String})
)

type compiler struct {
	*Graph
	// variables has all but those that are local to one resource.
	variables map[string]*expr.Type
	errs      []error
}

func (c *compiler) note(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		c.errs = append(c.errs, joined.Unwrap()...)
	} else if err != nil {
		c.errs = append(c.errs, err)
	}
}

func (c *compiler) failIf(wrong bool, field, format string, args ...any) bool {
	if wrong {
		c.note(expr.Errorf(field, format, args...))
	}
	return wrong
}

// checkName reports whether a new variable may have a name.
func (c *compiler) checkName(field, name string) bool {
	_, taken := c.variables[name]
	return !c.failIf(!identifier.MatchString(name), field, "%q is not a name in lowerCamelCase", name) &&
		!c.failIf(reserved.Has(name), field, "%q is a reserved word", name) &&
		!c.failIf(taken, field, "the name %q is taken", name)
}

// Compile reports every mistake that can be found without a server, each on a line that starts with its field.
func Compile(name string, spec v1alpha1.BlueprintSpec) (*Graph, error) {
	c := &compiler{Graph: &Graph{Name: name, Spec: spec, secrets: sets.New("generated")}}
	c.failIf(len(validation.IsDNS1123Subdomain(name)) > 0 || len(name) > 63, "metadata.name", "use up to 63 lower-case letters, digits, dots and dashes")
	var err error
	c.Version, err = semver.StrictNewVersion(spec.Version)
	c.failIf(err != nil || len(spec.Version) > 63, "spec.version", "%q is not a semantic version, such as 1.0.0", spec.Version)
	if config := spec.Config; config != nil {
		c.failIf(len(validation.IsDNS1123Subdomain(config.Name)) > 0, "spec.config.name", "it is missing, or cannot name a ConfigMap")
		c.failIf(config.Namespace != "" && len(validation.IsDNS1123Label(config.Namespace)) > 0, "spec.config.namespace", "it cannot name a namespace")
	}
	definition, err := Definition(spec)
	if c.note(err); c.failIf(len(spec.Resources) > maxResources, "spec.resources", "there are more than the limit of %d", maxResources) ||
		c.failIf(len(definition) > MaxDefinition, "spec", "it is larger than the limit of %d KiB", MaxDefinition>>10) {
		return nil, errors.Join(c.errs...)
	}
	c.compileAPI()
	c.variables = map[string]*expr.Type{"tenant": tenantShape, "schema": expr.Object("schema", map[string]*expr.Type{
		"apiVersion": expr.String, "kind": expr.String, "metadata": expr.FromType(reflect.TypeFor[metav1.ObjectMeta]()), "spec": c.spec,
	})}
	if spec.Config != nil {
		c.variables["config"] = expr.Map(expr.String)
	}
	for _, step := range []func() error{c.compileRequirements, c.compileResources, c.compileStatus} {
		c.note(step())
	}
	if len(c.errs) > 0 {
		return nil, errors.Join(c.errs...)
	}
	return c.Graph, nil
}

// Definition returns a spec as JSON that is the same however its templates were written.
func Definition(spec v1alpha1.BlueprintSpec) (string, error) {
	fields, err := kruntime.DefaultUnstructuredConverter.ToUnstructured(&spec)
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(fields)
	return string(text), err
}

func (c *compiler) compileRequirements() error {
	scope, err := expr.NewScope(maps.Clone(c.variables))
	if err != nil {
		return err
	}
	for i, given := range c.Spec.Requires {
		field, r := fmt.Sprintf("spec.requires[%d]", i), Requirement{Requirement: given}
		c.failIf(r.Blueprint == c.Name || len(validation.IsDNS1123Subdomain(r.Blueprint)) > 0, field+".blueprint", "it must name another Blueprint")
		if r.Version != "" {
			r.Range, err = semver.NewConstraint(r.Version)
			c.failIf(err != nil, field+".version", `%q is not a range of versions, such as ">=1.2.0 <2.0.0"`, r.Version)
		}
		c.failIf(r.ID != "" && r.Name == "", field+".name", "it is needed with an id, or an instance could find itself using another one")
		r.name, err = scope.Compile(field+".name", r.Name, expr.String)
		if c.note(err); r.ID != "" && c.checkName(field+".id", r.ID) {
			c.variables[r.ID] = nil
		}
		c.Requires = append(c.Requires, r)
	}
	return nil
}

// compileStatus knows only the metadata of Secrets.
func (c *compiler) compileStatus() error {
	var fields map[string]any
	if c.Spec.Status != nil && c.failIf(json.Unmarshal(c.Spec.Status.Raw, &fields) != nil, "spec.status", "it must be a map") {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		c.failIf(IsOwnStatus(name) || name == "lifecycle", "spec.status."+name, "that field is Bindery's; choose another name")
	}
	variables := maps.Clone(c.variables)
	for _, r := range c.Resources {
		if c.secrets.Has(r.ID) {
			variables[r.ID] = r.collect(expr.FromType(reflect.TypeFor[metav1.PartialObjectMetadata]()))
		}
	}
	scope, err := expr.NewScope(variables)
	if err == nil {
		c.status, err = scope.Compile("spec.status", fields, nil)
	}
	return err
}

// sort orders the resources, and keeps their order where it is free to.
func (c *compiler) sort() {
	var sorted []*Resource
	var visit func(r *Resource, path []string)
	visit = func(r *Resource, path []string) {
		if at := slices.Index(path, r.ID); at >= 0 {
			c.failIf(true, r.Field, "it depends on itself: %s", strings.Join(append(path[at:], r.ID), " needs "))
			return
		}
		if slices.Contains(sorted, r) {
			return
		}
		for _, other := range c.Resources {
			if r.needs.Has(other.ID) {
				visit(other, append(slices.Clip(path), r.ID))
			}
		}
		sorted = append(sorted, r)
	}
	for _, r := range c.Resources {
		visit(r, nil)
	}
	c.Resources = sorted
}

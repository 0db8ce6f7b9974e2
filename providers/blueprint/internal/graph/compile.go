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
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
)

var (
	identifierPattern = regexp.MustCompile(`^[a-z][a-zA-Z0-9]{0,62}$`)

	// reservedNames are Bindery's variables, CEL's keywords, and the names of CEL's types and libraries.
	// A stored revision may use any other name, so this list must never grow: a new variable goes under "bindery".
	reservedNames = sets.New(strings.Fields(`
		bindery schema tenant config each generated
		true false null in as break const continue else for function if import let loop package namespace return
		var void while
		int uint double bool string bytes list map type dyn optional base64 lists math sets strings`)...)
)

// A compiler builds one Graph. It continues after a mistake, so that the author sees all mistakes at once.
type compiler struct {
	*Graph
	// variables are those that every resource may use. The variables of forEach are not among them.
	variables map[string]*expr.Type
	// crds define custom kinds, against which templates and expressions are then checked.
	crds []*apiextensionsv1.CustomResourceDefinition
	// hasRevision is set for a version that has been in service. It is spared the checks that were added since.
	hasRevision bool
	errs        []error
}

// Compile compiles one version of a Blueprint. Its error has every mistake that can be found without a server,
// each on a line of its own that starts with the path of the field.
func Compile(name string, spec v1alpha1.BlueprintSpec, crds ...*apiextensionsv1.CustomResourceDefinition) (*Graph, error) {
	return (&compiler{crds: crds}).compile(name, spec)
}

// CompileAccepted is Compile for a version that has a revision. Whatever a release has accepted must go on working,
// so it lets pass those mistakes that an earlier release did not look for.
func CompileAccepted(name string, spec v1alpha1.BlueprintSpec) (*Graph, error) {
	return (&compiler{hasRevision: true}).compile(name, spec)
}

func (c *compiler) compile(name string, spec v1alpha1.BlueprintSpec) (*Graph, error) {
	c.Graph = &Graph{
		Name:            name,
		Spec:            spec,
		secretVariables: sets.New("generated"),
		presenceChecks:  sets.New[string](),
		selections:      sets.New[string](),
	}
	c.checkBlueprintName()
	c.compileVersion()
	c.checkConfigReference()
	if strings.Contains(spec.Backend, "${") && !c.hasRevision {
		c.fail("spec.backend", "it is the name of a backend, and cannot have an expression")
	}
	if !c.checkSize() {
		return nil, errors.Join(c.errs...)
	}

	c.compileAPI()
	c.declareBuiltinVariables()
	c.addError(c.compileRequirements())
	c.addError(c.compileResources())
	c.addError(c.compileStatus())
	c.addError(c.compileBackendNamespace())
	c.checkPlacementAndLimits()
	if len(c.errs) > 0 {
		return nil, errors.Join(c.errs...)
	}
	return c.Graph, nil
}

// addError records an error, if there is one. It records each part of a joined error separately.
func (c *compiler) addError(err error) {
	if err == nil {
		return
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			c.addError(part)
		}
		return
	}
	isIgnored := c.hasRevision && errors.Is(err, expr.ErrNoJSONForm)
	if !isIgnored {
		c.errs = append(c.errs, err)
	}
}

// compileTemplate compiles the value of a field, and records its mistakes.
func (c *compiler) compileTemplate(scope *expr.Scope, field string, value any, want *expr.Type) *expr.Template {
	template, err := scope.Compile(field, value, want)
	c.addError(err)
	maps.Copy(c.presenceChecks, template.PresenceChecks)
	maps.Copy(c.selections, template.Selections)
	return template
}

// fail records a mistake in a field.
func (c *compiler) fail(field, format string, args ...any) {
	c.addError(expr.Errorf(field, format, args...))
}

func isDNSSubdomain(name string) bool {
	return len(validation.IsDNS1123Subdomain(name)) == 0
}

func (c *compiler) checkBlueprintName() {
	if !isDNSSubdomain(c.Name) || len(c.Name) > 63 {
		c.fail("metadata.name", "use up to 63 lower-case letters, digits, dots and dashes")
	}
}

func (c *compiler) compileVersion() {
	version, err := semver.StrictNewVersion(c.Spec.Version)
	if err != nil || len(c.Spec.Version) > 63 {
		c.fail("spec.version", "%q is not a semantic version, such as 1.0.0", c.Spec.Version)
	}
	c.Version = version
}

func (c *compiler) checkConfigReference() {
	config := c.Spec.Config
	if config == nil {
		return
	}
	if !isDNSSubdomain(config.Name) {
		c.fail("spec.config.name", "it is missing, or is not a valid name for a ConfigMap")
	}
	if config.Namespace != "" && len(validation.IsDNS1123Label(config.Namespace)) > 0 {
		c.fail("spec.config.namespace", "it is not a valid name for a namespace")
	}
}

func (c *compiler) checkPlacementAndLimits() {
	_, err := offering.CompilePlacement(c.Spec.Placement, "schema", c.variables["schema"])
	c.addError(err)
	_, err = offering.CompileLimits(c.Spec.Limits)
	c.addError(err)
}

// checkSize reports whether the Blueprint is small enough to be compiled.
func (c *compiler) checkSize() bool {
	definition, err := Definition(c.Spec)
	c.addError(err)

	if len(c.Spec.Resources) > maxResources {
		c.fail("spec.resources", "there are more than the limit of %d", maxResources)
		return false
	}
	if len(definition) > maxDefinitionBytes {
		c.fail("spec", "it is larger than the limit of %d KiB", maxDefinitionBytes>>10)
		return false
	}
	return true
}

func (c *compiler) declareBuiltinVariables() {
	c.variables = map[string]*expr.Type{
		"tenant":  offering.TenantType,
		"bindery": expr.Object("bindery", map[string]*expr.Type{"backendNamespace": expr.String, "spec": nil}),
		"schema": expr.Object("schema", map[string]*expr.Type{
			"apiVersion": expr.String,
			"kind":       expr.String,
			"metadata":   expr.FromGoType(reflect.TypeFor[metav1.ObjectMeta]()),
			"spec":       c.specType,
		}),
	}
	if c.Spec.Config != nil {
		c.variables["config"] = expr.Map(expr.String)
	}
}

// IsReservedName reports whether no resource or loop variable may have a name.
func IsReservedName(name string) bool {
	return reservedNames.Has(name)
}

// checkVariableName reports whether a new variable may have the given name, and records a mistake if not.
func (c *compiler) checkVariableName(field, name string) bool {
	_, taken := c.variables[name]
	switch {
	case !identifierPattern.MatchString(name):
		c.fail(field, "%q is not a name in lowerCamelCase", name)
	case reservedNames.Has(name):
		c.fail(field, "%q is a reserved word", name)
	case taken:
		c.fail(field, "the name %q is taken", name)
	default:
		return true
	}
	return false
}

func (c *compiler) compileRequirements() error {
	// The scope gets a copy of the variables, so that the name in one requirement cannot use the ID of another.
	scope, err := expr.NewScope(maps.Clone(c.variables))
	if err != nil {
		return err
	}
	for i, spec := range c.Spec.Requires {
		field := fmt.Sprintf("spec.requires[%d]", i)
		c.Requires = append(c.Requires, c.compileRequirement(scope, field, spec))
	}
	return nil
}

func (c *compiler) compileRequirement(scope *expr.Scope, field string, spec v1alpha1.Requirement) Requirement {
	r := Requirement{Requirement: spec}
	if r.Blueprint == c.Name || !isDNSSubdomain(r.Blueprint) {
		c.fail(field+".blueprint", "it must name another Blueprint")
	}

	var err error
	if r.Version != "" {
		r.Range, err = semver.NewConstraint(r.Version)
		if err != nil {
			c.fail(field+".version", `%q is not a range of versions, such as ">=1.2.0 <2.0.0"`, r.Version)
		}
	}

	if r.ID != "" && r.Name == "" {
		c.fail(field+".name", "it is needed if id is set, so that the id always refers to the same instance")
	}
	r.name = c.compileTemplate(scope, field+".name", r.Name, expr.String)

	if r.ID != "" && c.checkVariableName(field+".id", r.ID) {
		c.variables[r.ID] = nil // The schema of the other Blueprint is not known here.
	}
	return r
}

// compileStatus compiles spec.status. Its expressions see only the metadata of Secrets.
func (c *compiler) compileStatus() error {
	var fields map[string]any
	if c.Spec.Status != nil {
		if err := json.Unmarshal(c.Spec.Status.Raw, &fields); err != nil {
			return expr.Errorf("spec.status", "it must be a map")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if IsBuiltinStatusField(name) {
			c.fail("spec.status."+name, "that field is reserved for Bindery; choose another name")
		}
	}

	if scale := c.Spec.API.Scale; scale != nil {
		name, _, _ := strings.Cut(strings.TrimPrefix(scale.StatusReplicasPath, ".status."), ".")
		if _, exists := fields[name]; !exists {
			c.fail("spec.api.scale.statusReplicasPath", "it must be the path of a field in spec.status, such as .status.replicas")
		}
	}

	variables := maps.Clone(c.variables)
	for _, r := range c.Resources {
		if c.secretVariables.Has(r.ID) {
			variables[r.ID] = r.variableType(expr.FromGoType(reflect.TypeFor[metav1.PartialObjectMetadata]()))
		}
	}
	scope, err := expr.NewScope(variables)
	if err != nil {
		return err
	}
	c.status = c.compileTemplate(scope, "spec.status", fields, nil)
	return nil
}

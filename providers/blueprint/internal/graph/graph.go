package graph

import (
	"slices"

	"github.com/Masterminds/semver/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
)

const (
	// maxResources limits the entries of spec.resources.
	maxResources = 64
	// maxForEachChildren limits the children of one resource.
	maxForEachChildren = 100
	// maxChildren limits the children of one instance.
	maxChildren = 256
	// maxDefinitionBytes limits the size of a Blueprint's spec, as JSON.
	maxDefinitionBytes = 512 << 10
)

// A Graph is one compiled version of a Blueprint. It is immutable.
type Graph struct {
	// Name is the name of the Blueprint.
	Name    string
	Spec    v1alpha1.BlueprintSpec
	Version *semver.Version
	// Kind is the kind of the instances, and CRD defines it.
	Kind schema.GroupVersionKind
	CRD  *apiextensionsv1.CustomResourceDefinition
	// Resources are sorted so that each comes after the resources that it depends on.
	Resources []*Resource
	Requires  []Requirement
	// NamespaceObjects are the entries of spec.backendNamespace.objects. They have no ID.
	NamespaceObjects []*Resource

	namespaceLabels *expr.Template
	// presenceChecks and selections are those of all its expr.Templates.
	presenceChecks sets.Set[string]
	selections     sets.Set[string]
	specType       *expr.Type
	status         *expr.Template
	// secretVariables are the variables that hold secret data. Their values must not appear in any message.
	secretVariables sets.Set[string]
}

// A Requirement is a compiled entry of spec.requires.
type Requirement struct {
	v1alpha1.Requirement
	// Range is nil if any version is accepted.
	Range *semver.Constraints

	name *expr.Template
}

// A Resource is a compiled entry of spec.resources.
type Resource struct {
	v1alpha1.Resource
	// Field is the path of the entry in the Blueprint, such as spec.resources[0].
	Field string
	// Kind is the kind of its children.
	Kind schema.GroupVersionKind
	// Scope is empty for a kind of which only its server knows that.
	Scope v1alpha1.Scope
	// StopAction and RestartAction are nil unless the resource has stop and restart.
	StopAction    *Action
	RestartAction *Action
	// Sensitive is set if the resource is a Secret, or if its expressions read one.
	Sensitive bool

	// content is the decoded template or externalRef, or nil if that has no valid kind.
	content map[string]any
	// childType is the type of one child, or nil for a kind that is not built into Kubernetes.
	childType *expr.Type
	template  *expr.Template
	// key is the template of the name and the namespace alone. It is set only for a Secret with generated values.
	key         *expr.Template
	includeWhen []*expr.Template
	readyWhen   []*expr.Template
	forEach     []loop
	// dependencies are the variables that its expressions use, which include the IDs of other resources.
	dependencies sets.Set[string]
}

// A loop is a compiled entry of forEach.
type loop struct {
	variable string
	items    *expr.Template
}

// InBackend reports whether the resource's children go to a backend rather than to the tenant's workspace.
func (r *Resource) InBackend() bool {
	return r.Target == v1alpha1.TargetBackend
}

// IsExternal reports whether the resource refers to objects that Bindery only reads.
func (r *Resource) IsExternal() bool {
	return r.ExternalRef != nil
}

// NamesNamespace reports whether the resource's objects may be in another namespace than their instance.
func (r *Resource) NamesNamespace() bool {
	_, found, _ := unstructured.NestedFieldNoCopy(r.content, "metadata", "namespace")
	return found
}

// KindField returns the path of the resource's kind in the Blueprint.
func (r *Resource) KindField() string {
	return r.contentField() + ".kind"
}

func (r *Resource) contentField() string {
	switch {
	case r.IsExternal():
		return r.Field + ".externalRef"
	case r.ID == "":
		return r.Field // An object of the backend namespace is its own template.
	default:
		return r.Field + ".template"
	}
}

// isList reports whether the resource's ID names a list of objects.
func (r *Resource) isList() bool {
	return len(r.ForEach) > 0 || (r.IsExternal() && r.ExternalRef.Metadata.Selector != nil)
}

func (r *Resource) isSecret() bool {
	return r.Kind.GroupKind() == schema.GroupKind{Kind: "Secret"}
}

// variableType returns the type of the variable that the resource's ID names, given the type of one child.
func (r *Resource) variableType(child *expr.Type) *expr.Type {
	if r.isList() {
		return expr.List(child)
	}
	return child
}

// IsClusterScoped reports whether instances are cluster-scoped.
func (g *Graph) IsClusterScoped() bool {
	return g.Spec.API.Scope == v1alpha1.ScopeCluster
}

// AllResources returns Resources and NamespaceObjects.
func (g *Graph) AllResources() []*Resource {
	return slices.Concat(g.Resources, g.NamespaceObjects)
}

// Resource returns the resource with an ID, or nil.
func (g *Graph) Resource(id string) *Resource {
	for _, r := range g.Resources {
		if r.ID == id {
			return r
		}
	}
	return nil
}

// DependenciesOf returns the IDs of the resources that one's expressions use, sorted.
func (g *Graph) DependenciesOf(r *Resource) []string {
	return slices.DeleteFunc(sets.List(r.dependencies), func(id string) bool { return id == r.ID || g.Resource(id) == nil })
}

// rootSchema returns the OpenAPI schema of an instance.
func (g *Graph) rootSchema() *props {
	return g.CRD.Spec.Versions[0].Schema.OpenAPIV3Schema
}

// usesSecret reports whether any of the variables holds secret data.
func (g *Graph) usesSecret(variables sets.Set[string]) bool {
	return variables.Intersection(g.secretVariables).Len() > 0
}

// Definition returns a spec as canonical JSON: the order of keys and the spacing in its templates do not matter.
// It leaves out the fields that can be changed without a new version.
func Definition(spec v1alpha1.BlueprintSpec) (string, error) {
	spec.Rollout = nil
	spec.Placement = nil
	spec.Limits = nil
	fields, err := kruntime.DefaultUnstructuredConverter.ToUnstructured(&spec)
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(fields)
	return string(text), err
}

// CompileRevision compiles the Definition in a revision.
func CompileRevision(revision v1alpha1.BlueprintRevisionSpec) (*Graph, error) {
	var spec v1alpha1.BlueprintSpec
	if err := json.Unmarshal([]byte(revision.Definition), &spec); err != nil {
		return nil, err
	}
	spec.Backend = revision.Backend
	return CompileAccepted(revision.Blueprint, spec)
}

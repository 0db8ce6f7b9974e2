package graph

import (
	"github.com/Masterminds/semver/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/expr"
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

	specType *expr.Type
	status   *expr.Template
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
	// Sensitive is set if the resource is a Secret, or if its expressions read one.
	Sensitive bool

	// content is the decoded template, or nil if that has no valid kind.
	content map[string]any
	// childType is the type of one child, or nil for a kind that is not built into Kubernetes.
	childType *expr.Type
	template  *expr.Template
	// name is the template of metadata.name alone. It is set only for a Secret with generated values.
	name        *expr.Template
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

func (r *Resource) isSecret() bool {
	return r.Kind.GroupKind() == schema.GroupKind{Kind: "Secret"}
}

// variableType returns the type of the variable that the resource's ID names, given the type of one child.
func (r *Resource) variableType(child *expr.Type) *expr.Type {
	if len(r.ForEach) > 0 {
		return expr.List(child)
	}
	return child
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
func Definition(spec v1alpha1.BlueprintSpec) (string, error) {
	fields, err := kruntime.DefaultUnstructuredConverter.ToUnstructured(&spec)
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(fields)
	return string(text), err
}

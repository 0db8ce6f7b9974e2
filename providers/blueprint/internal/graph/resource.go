package graph

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/expr"
)

// A Resource is a compiled entry of spec.resources.
type Resource struct {
	v1alpha1.Resource
	// Field is its path in the Blueprint.
	Field string
	Kind  schema.GroupVersionKind
	// Secret is set if it is a Secret or reads one.
	Secret bool

	content                map[string]any
	shape                  *expr.Type
	template, name         *expr.Template
	includeWhen, readyWhen []*expr.Template
	forEach                []loop
	needs                  sets.Set[string]
}

type loop struct {
	variable string
	items    *expr.Template
}

// InBackend reports whether the children go to a backend.
func (r *Resource) InBackend() bool { return r.Target == v1alpha1.TargetBackend }

func (r *Resource) isSecret() bool { return r.Kind.GroupKind() == schema.GroupKind{Kind: "Secret"} }

// collect returns the shape of the resource's variable.
func (r *Resource) collect(one *expr.Type) *expr.Type {
	if len(r.ForEach) > 0 {
		return expr.List(one)
	}
	return one
}

func (c *compiler) compileResources() error {
	for i, given := range c.Spec.Resources {
		r := &Resource{Resource: given, Field: fmt.Sprintf("spec.resources[%d]", i), needs: sets.New[string]()}
		if c.checkName(r.Field+".id", r.ID) {
			c.declare(r)
		}
	}
	scope, err := expr.NewScope(c.variables)
	for _, r := range c.Resources {
		if err == nil && r.content != nil {
			err = c.compileResource(scope, r)
		}
	}
	c.sort()
	return err
}

// kcpGroups are the groups of Kubernetes that a workspace has. Of the core group it has only tenantCoreKinds.
var (
	kcpGroups       = sets.New("rbac.authorization.k8s.io", "coordination.k8s.io", "events.k8s.io")
	tenantCoreKinds = sets.New("ConfigMap", "Secret", "ServiceAccount", "ResourceQuota", "Event")
	clusterKinds    = sets.New("Namespace", "Node", "PersistentVolume", "ClusterRole", "ClusterRoleBinding", "StorageClass", "PriorityClass", "IngressClass")
)

func (c *compiler) declare(r *Resource) {
	field := r.Field + ".template"
	c.failIf(!slices.Contains([]v1alpha1.Target{"", v1alpha1.TargetTenant, v1alpha1.TargetBackend}, r.Target), r.Field+".target", "it must be Tenant or Backend")
	_ = json.Unmarshal(r.Template.Raw, &r.content) // What is no object has no kind.
	obj := unstructured.Unstructured{Object: r.content}
	r.Kind = obj.GroupVersionKind()
	if c.failIf(r.Kind.Kind == "" || r.Kind.Version == "" || strings.Contains(obj.GetAPIVersion()+obj.GetKind(), "${"), field, "it needs an apiVersion and a kind, without expressions") {
		r.content = nil
	} else if blank, err := clientgoscheme.Scheme.New(r.Kind); err == nil {
		r.shape = expr.FromType(reflect.TypeOf(blank))
		inKCP := kcpGroups.Has(r.Kind.Group) || r.Kind.Group == "" && tenantCoreKinds.Has(r.Kind.Kind)
		_ = c.failIf(clusterKinds.Has(r.Kind.Kind), field+".kind", "%s is cluster-scoped, and children are kept in their instance's namespace", r.Kind.Kind) ||
			c.failIf(!inKCP && !r.InBackend(), field+".kind", "a workspace has no %s; set the target to Backend", r.Kind.Kind)
	} else {
		c.failIf(clientgoscheme.Scheme.IsGroupRegistered(r.Kind.Group), field+".kind", "the kind %s is unknown in %s", r.Kind.Kind, r.Kind.GroupVersion())
		c.failIf(r.Kind.GroupKind() == c.Kind.GroupKind() && !r.InBackend(), field+".kind", "an instance cannot have a child of its own kind")
	}
	if r.content != nil {
		c.failIf(obj.GetName() == "", field+".metadata.name", "it is missing")
		c.failIf(!slices.Contains([]string{"", "${schema.metadata.namespace}"}, obj.GetNamespace()), field+".metadata.namespace", "children are kept in their instance's namespace; leave it out")
		unstructured.RemoveNestedField(r.content, "metadata", "namespace")
	}
	if r.isSecret() {
		if c.secrets.Insert(r.ID); len(r.ForEach) > 0 {
			c.secrets.Insert("each")
		}
	}
	c.Resources, c.variables[r.ID] = append(c.Resources, r), r.collect(r.shape)
}

func (c *compiler) compileResource(scope *expr.Scope, r *Resource) (err error) {
	compile := func(scope *expr.Scope, field string, value any, want *expr.Type) *expr.Template {
		t, err := scope.Compile(r.Field+field, value, want)
		c.note(err)
		maps.Copy(r.needs, t.Names)
		return t
	}
	ready, err := scope.With(map[bool]map[string]*expr.Type{true: {"each": r.shape}}[len(r.ForEach) > 0])
	if err != nil {
		return err
	}
	for i, text := range r.ReadyWhen {
		r.readyWhen = append(r.readyWhen, compile(ready, fmt.Sprintf(".readyWhen[%d]", i), text, expr.Bool))
	}
	r.needs.Delete(r.ID)
	for i, text := range r.IncludeWhen {
		r.includeWhen = append(r.includeWhen, compile(scope, fmt.Sprintf(".includeWhen[%d]", i), text, expr.Bool))
	}
	locals := map[string]*expr.Type{}
	for i, entry := range r.ForEach {
		field := fmt.Sprintf(".forEach[%d]", i)
		c.failIf(len(entry) != 1, r.Field+field, "it must be one VARIABLE: ${LIST}")
		for variable, text := range entry {
			_, twice := locals[variable]
			if items := compile(scope, field+"."+variable, text, expr.List(nil)); c.checkName(r.Field+field, variable) && !c.failIf(twice, r.Field+field, "the name %q is taken", variable) {
				r.forEach, locals[variable] = append(r.forEach, loop{variable, items}), items.Type.Items()
				if items.Names.Intersection(c.secrets).Len() > 0 {
					c.secrets.Insert(variable)
				}
			}
		}
	}
	if scope, err = scope.With(locals); err != nil {
		return err
	}
	if len(r.Generate) > 0 {
		// The stored values are found by the name, so that cannot depend on them.
		r.name = compile(scope, ".template.metadata.name", (&unstructured.Unstructured{Object: r.content}).GetName(), expr.String)
		if scope, err = scope.With(map[string]*expr.Type{"generated": c.checkGenerated(r)}); err != nil {
			return err
		}
	}
	r.template = compile(scope, ".template", r.content, r.shape)
	r.Secret = r.isSecret() || r.needs.Intersection(c.secrets).Len() > 0
	return nil
}

func (c *compiler) checkGenerated(r *Resource) *expr.Type {
	c.failIf(!r.isSecret(), r.Field+".generate", "only a Secret can have generated values")
	for _, key := range slices.Sorted(maps.Keys(r.Generate)) {
		length := r.Generate[key].Length
		c.failIf(len(validation.IsConfigMapKey(key)) > 0, r.Field+".generate", "%q cannot be a key of a Secret", key)
		c.failIf(length != 0 && (length < 16 || length > 256), r.Field+".generate."+key+".length", "it must be from 16 to 256")
	}
	return expr.Map(expr.String)
}

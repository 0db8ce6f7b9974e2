package graph

import (
	"context"
	"errors"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/providers/internal/expr"
	"github.com/bindery-kcp/bindery/providers/internal/external"
)

// An Applier receives the children that a Renderer produces. Each namespace that it is given is one of the tenant's,
// even for a backend, and is empty for the instance's own.
type Applier interface {
	// SecretData returns the data of an existing Secret of the resource. It is empty if there is no such Secret.
	SecretData(r *Resource, key types.NamespacedName) (map[string][]byte, error)
	// Read returns the objects that a resource's externalRef selects. It may stop after one more than external.MaxSelected.
	Read(r *Resource, query external.Query) ([]*unstructured.Unstructured, error)
	// Apply creates or updates a child, and replaces its content with the object that the server has stored.
	Apply(r *Resource, child *unstructured.Unstructured) error
}

// A Child is an object that has been applied, or that an externalRef has selected.
type Child struct {
	*unstructured.Unstructured
	Resource *Resource
	// NotReady is set if one of the resource's readyWhen expressions is not true for this child.
	NotReady bool
}

// A Renderer renders and applies the children of one instance, once.
type Renderer struct {
	// AssumeReady renders a resource even if the readyWhen of one of its dependencies is not true.
	AssumeReady bool

	// Children are those that Run has applied.
	Children []Child
	// Pending has a message for each resource that Run could not render yet, which says what it waits for.
	Pending    []string
	PendingIDs []string

	graph     *Graph
	evaluator *expr.Evaluator
	inputs    Inputs
	// namespace is the instance's. tenantNamespaces has the tenant's name for each backend namespace that is known so far.
	namespace        string
	tenantNamespaces map[string]string
	// blocked has the IDs of the resources that are pending or not ready. Their dependents wait.
	blocked sets.Set[string]
	// excluded has the IDs of the resources that includeWhen leaves out. Their dependents are left out too.
	excluded sets.Set[string]
	// rendered identifies the children so far, to detect duplicates.
	rendered sets.Set[childKey]
}

// Inputs are what expressions can read beside the instance and other objects.
type Inputs struct {
	// Path and Cluster are those of the tenant's workspace.
	Path    string
	Cluster string
	// Config is the data of the Blueprint's ConfigMap.
	Config map[string]string
	// BackendNamespaceOf returns the backend's counterpart of one of the tenant's namespaces.
	BackendNamespaceOf func(tenantNamespace string) string
}

func (in Inputs) variables() map[string]any {
	return map[string]any{
		"tenant": map[string]any{"path": in.Path, "cluster": in.Cluster},
		"config": in.Config,
	}
}

// NewRenderer returns a Renderer for an instance, whose spec it may change. The Renderer fails once ctx has ended.
func (g *Graph) NewRenderer(ctx context.Context, instance *unstructured.Unstructured, inputs Inputs) *Renderer {
	rd := &Renderer{
		graph:            g,
		inputs:           inputs,
		namespace:        instance.GetNamespace(),
		tenantNamespaces: map[string]string{},
		blocked:          sets.New[string](),
		excluded:         sets.New[string](),
		rendered:         sets.New[childKey](),
	}

	spec, _ := instance.Object["spec"].(map[string]any)
	if spec == nil {
		spec = map[string]any{}
	}
	specSchema := schemaOfField(g.rootSchema(), "spec")
	// After a schema change, an object from a watch can lack the new defaults until it is next written.
	setDefaults("spec", spec, specSchema)
	g.addLeftOutObjects("schema.spec", spec, specSchema, g.selections.Has("bindery.spec"))
	g.specType.CoerceNumbers(spec)
	ownSpec := maps.Clone(spec)
	delete(ownSpec, "lifecycle")

	variables := inputs.variables()
	variables["schema"] = map[string]any{
		"apiVersion": instance.GetAPIVersion(),
		"kind":       instance.GetKind(),
		"metadata":   instance.Object["metadata"],
		"spec":       spec,
	}
	variables["bindery"] = expr.WithBackendNamespaces(
		map[string]any{"spec": ownSpec, "backendNamespace": rd.backendNamespaceOf(rd.namespace)}, rd.backendNamespaceOf)
	rd.evaluator = expr.NewEvaluator(ctx, variables)
	return rd
}

// RequiredName returns the name of the instance that a requirement asks for. It is empty if any instance will do.
func (rd *Renderer) RequiredName(r Requirement) (string, error) {
	value, err := rd.evaluator.Value(r.name)
	name, _ := value.(string)
	return name, err
}

// SetRequired makes the instance that satisfies a requirement available to expressions, under the requirement's ID.
func (rd *Renderer) SetRequired(r Requirement, instance *unstructured.Unstructured) {
	rd.evaluator.Variables[r.ID] = instance.Object
}

// Run renders and applies the resources in dependency order.
// It skips a resource that has to wait, and stops at the first one that fails.
func (rd *Renderer) Run(applier Applier) error {
	for _, r := range rd.graph.Resources {
		if r.dependencies.HasAny(rd.excluded.UnsortedList()...) {
			rd.excluded.Insert(r.ID)
			continue
		}
		if r.dependencies.HasAny(rd.blocked.UnsortedList()...) {
			blockers := sets.List(r.dependencies.Intersection(rd.blocked))
			rd.markPending(r, strings.Join(blockers, " and "))
			continue
		}

		err := rd.applyResource(applier, r)
		if field, missing := missingData(r, err); missing {
			rd.markPending(r, "the data for "+field)
			continue
		}
		if err != nil {
			return rd.redact(err)
		}
	}
	return nil
}

func (rd *Renderer) markPending(r *Resource, waitsFor string) {
	rd.blocked.Insert(r.ID)
	rd.Pending = append(rd.Pending, r.ID+" waits for "+waitsFor)
	rd.PendingIDs = append(rd.PendingIDs, r.ID)
}

// missingData reports whether err means that an expression read a field that another object does not have yet,
// such as a status that is still to be written. If so, it also returns the path of the expression.
func missingData(r *Resource, err error) (field string, missing bool) {
	failure, ok := errors.AsType[*expr.Error](err)
	if !ok || !failure.IsMissingField() {
		return "", false
	}

	// A loop variable stands for the variables that its list was computed from.
	variables := failure.Variables.Clone()
	for _, l := range r.forEach {
		if variables.Has(l.variable) {
			variables.Delete(l.variable)
			variables = variables.Union(l.items.Variables)
		}
	}

	// Waiting does not add fields to the built-in variables. Any other variable is another object.
	variables.Delete("schema", "tenant", "config", "generated", "bindery")
	return failure.Field, variables.Len() > 0
}

// redact replaces the message of an expression that failed while it read a Secret, since CEL's errors quote values.
func (rd *Renderer) redact(err error) error {
	failure, ok := errors.AsType[*expr.Error](err)
	if !ok || errors.Is(err, expr.ErrLimit) || !rd.graph.usesSecret(failure.Variables) {
		return err
	}
	return withheld(failure)
}

func withheld(failure *expr.Error) error {
	return expr.Errorf(failure.Field, "it cannot be evaluated; the cause is withheld, since it reads a Secret")
}

func allTrue(evaluator *expr.Evaluator, conditions []*expr.Template) (bool, error) {
	for _, condition := range conditions {
		value, err := evaluator.Value(condition)
		if err != nil {
			return false, err
		}
		if value != true {
			return false, nil
		}
	}
	return true, nil
}

// applyResource renders and applies the children of one resource, or reads its external objects.
func (rd *Renderer) applyResource(applier Applier, r *Resource) error {
	included, err := allTrue(rd.evaluator, r.includeWhen)
	if err != nil {
		return err
	}
	if !included {
		rd.excluded.Insert(r.ID)
		return nil
	}
	if r.IsExternal() {
		return rd.readExternal(applier, r)
	}

	// Render all children first, so that a forEach with one bad item applies nothing.
	children, err := rd.renderChildren(applier, r)
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := applier.Apply(r, child); err != nil {
			return err
		}
	}
	return rd.record(r, children)
}

// record makes a resource's objects available to later expressions, evaluates readyWhen, and adds them to Children.
func (rd *Renderer) record(r *Resource, children []*unstructured.Unstructured) error {
	objects := make([]any, len(children))
	for i, child := range children {
		objects[i] = child.Object
	}
	if r.isList() {
		rd.evaluator.Variables[r.ID] = objects
	} else {
		rd.evaluator.Variables[r.ID] = objects[0]
	}

	for _, child := range children {
		rd.evaluator.Variables["each"] = child.Object
		ready, err := allTrue(rd.evaluator, r.readyWhen)
		// A field that the child does not have yet only means that the child is not ready.
		_, missing := missingData(r, err)
		if err != nil && !missing {
			return err
		}

		rd.Children = append(rd.Children, Child{Unstructured: child, Resource: r, NotReady: !ready})
		if !ready && !rd.AssumeReady {
			rd.blocked.Insert(r.ID)
		}
	}
	return nil
}

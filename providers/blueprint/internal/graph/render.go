package graph

import (
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/providers/blueprint/internal/expr"
)

// A World is where children go.
type Applier interface {
	// Stored returns the data of a Secret, which is empty if there is none.
	SecretData(r *Resource, name string) (map[string][]byte, error)
	// Apply fills the child with what is stored.
	Apply(r *Resource, child *unstructured.Unstructured) error
}

// A Child has been applied.
type Child struct {
	*unstructured.Unstructured
	Resource *Resource
	// Unready is set if a readyWhen is not true of it.
	Unready bool
}

// A Render is one pass over one instance.
type Renderer struct {
	Children []Child
	// Pending says of each resource that could not be rendered yet what it waits for.
	Pending []string
	// AssumeReady lets no readyWhen hold anything up.
	AssumeReady bool

	graph *Graph
	run   expr.Evaluator
	// held and excluded have the resources that keep those which depend on them waiting, or out.
	blocked, excluded sets.Set[string]
	names             sets.Set[string]
}

// Begin takes what the expressions of an instance start from. It may change the instance's spec.
func (g *Graph) NewRenderer(instance *unstructured.Unstructured, path, cluster string, config map[string]string) *Renderer {
	spec := instance.Object["spec"]
	if spec == nil {
		spec = map[string]any{}
	}
	// A watch can lack the defaults of a new schema until the object is next written.
	fill("spec", spec, new(g.CRD.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"]))
	return &Renderer{graph: g, blocked: sets.New[string](), excluded: sets.New[string](), names: sets.New[string](), run: expr.Evaluator{Variables: map[string]any{
		"schema": map[string]any{"apiVersion": instance.GetAPIVersion(), "kind": instance.GetKind(), "metadata": instance.Object["metadata"], "spec": g.spec.CoerceNumbers(spec)},
		"tenant": map[string]any{"path": path, "cluster": cluster}, "config": config,
	}}}
}

// NameOf returns the name of the instance that a requirement asks for, which is empty if any will do.
func (p *Renderer) RequiredName(r Requirement) (string, error) {
	name, err := p.run.Value(r.name)
	text, _ := name.(string)
	return text, err
}

// Meet gives expressions the instance that meets a requirement.
func (p *Renderer) SetRequired(r Requirement, instance *unstructured.Unstructured) {
	p.run.Variables[r.ID] = instance.Object
}

// Run renders and applies the resources in order. It passes over those that wait, and stops at the first that fails.
func (p *Renderer) Run(world Applier) error {
	for _, r := range p.graph.Resources {
		var waitsFor string
		switch {
		case len(p.excluded) > 0 && r.needs.HasAny(p.excluded.UnsortedList()...):
			p.excluded.Insert(r.ID)
		case len(p.blocked) > 0 && r.needs.HasAny(p.blocked.UnsortedList()...):
			waitsFor = strings.Join(sets.List(r.needs.Intersection(p.blocked)), " and ")
		default:
			err := p.resource(world, r)
			if field, ok := p.missingData(r, err); ok {
				waitsFor = "the data for " + field
			} else if err != nil {
				return p.redact(err)
			}
		}
		if waitsFor != "" {
			p.blocked.Insert(r.ID)
			p.Pending = append(p.Pending, r.ID+" waits for "+waitsFor)
		}
	}
	return nil
}

// lacksData is true of an expression that asks another object for a field which that may yet get.
func (p *Renderer) missingData(r *Resource, err error) (field string, _ bool) {
	failure, ok := errors.AsType[*expr.Error](err)
	if !ok || !slices.ContainsFunc([]string{"no such key", "index out of"}, func(s string) bool { return strings.HasPrefix(failure.Err.Error(), s) }) {
		return "", false
	}
	names := failure.Names.Clone()
	for _, l := range r.forEach {
		if names.Has(l.variable) {
			names = names.Delete(l.variable).Union(l.items.Names)
		}
	}
	return failure.Field, names.Delete("schema", "tenant", "config", "generated").Len() > 0
}

// discreet drops the words of an error that may quote a secret value.
func (p *Renderer) redact(err error) error {
	if failure, ok := errors.AsType[*expr.Error](err); ok && !errors.Is(err, expr.ErrLimit) && failure.Names.Intersection(p.graph.secrets).Len() > 0 {
		return expr.Errorf(failure.Field, "it cannot be evaluated; the cause is withheld, since it reads a Secret")
	}
	return err
}

func (p *Renderer) allTrue(conditions []*expr.Template) (bool, error) {
	for _, condition := range conditions {
		if value, err := p.run.Value(condition); value != true {
			return false, err
		}
	}
	return true, nil
}

func (p *Renderer) resource(world Applier, r *Resource) error {
	if included, err := p.allTrue(r.includeWhen); !included {
		if err == nil {
			p.excluded.Insert(r.ID)
		}
		return err
	}
	// None of a collection is applied unless all of it can be rendered.
	children, err := p.expand(world, r)
	if err != nil {
		return err
	}
	objects := make([]any, len(children))
	for i, child := range children {
		if err := world.Apply(r, child); err != nil {
			return err
		}
		objects[i] = child.Object
	}
	if p.run.Variables[r.ID] = objects; len(r.forEach) == 0 {
		p.run.Variables[r.ID] = objects[0]
	}
	for _, child := range children {
		p.run.Variables["each"] = child.Object
		ready, err := p.allTrue(r.readyWhen)
		if _, early := p.missingData(r, err); err != nil && !early {
			return err
		}
		if p.Children = append(p.Children, Child{child, r, !ready}); !ready && !p.AssumeReady {
			p.blocked.Insert(r.ID)
		}
	}
	return nil
}

// Status returns the Blueprint's own fields, without those that cannot be evaluated yet. It must come after Run.
func (p *Renderer) Status() map[string]any {
	bare := func(secret any) any {
		fields, _ := secret.(map[string]any)
		metadata, _ := fields["metadata"].(map[string]any)
		return map[string]any{"apiVersion": "v1", "kind": "Secret", "metadata": metadata}
	}
	for id := range p.graph.secrets {
		switch value := p.run.Variables[id].(type) {
		case []any:
			for i := range value {
				value[i] = bare(value[i])
			}
		case map[string]any:
			p.run.Variables[id] = bare(value)
		}
	}
	p.run.Lenient = true
	value, _ := p.run.Value(p.graph.status) // A lenient object does not fail.
	fields, _ := value.(map[string]any)
	return fields
}

package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/runtime"
)

// backendOf returns the name of the backend that a version needs, if it needs one. accepted is that of its revision.
func backendOf(m *runtime.Manager, g *graph.Graph, accepted string) (string, error) {
	wanted := cmp.Or(accepted, g.Spec.Backend)
	switch names := m.Backends(); {
	case !slices.ContainsFunc(g.Resources, (*graph.Resource).InBackend):
		return "", nil
	case slices.Contains(names, wanted):
		return wanted, nil
	case wanted != "":
		return "", fmt.Errorf("spec.backend: there is no %q; start the server with --backend %s=KUBECONFIG", wanted, wanted)
	case len(names) == 1:
		return names[0], nil
	case len(names) == 0:
		return "", errors.New("spec.backend: there is none; start the server with --backend NAME=KUBECONFIG")
	default:
		return "", fmt.Errorf("spec.backend: it must be one of %s", strings.Join(names, ", "))
	}
}

// resolve asks the servers about what a version names, and returns the claims that follow from it.
func (d reconciler) resolve(ctx context.Context, home logicalcluster.Path, g *graph.Graph, backend string) ([]publish.Claim, error) {
	others, err := d.inService(ctx)
	if err != nil {
		return nil, err
	}
	others[g.Name] = g.Spec
	if path := cycle(others, []string{g.Name}, sets.New[string]()); path != nil {
		return nil, unavailable(fmt.Errorf("spec: it depends on itself, through its requires or its children: %s", strings.Join(path, " needs ")))
	}
	errs, claims := []error{}, []publish.Claim{{Resource: "events", Verbs: []string{"create", "patch"}}}
	for name, spec := range others {
		if name != g.Name && graph.KindOf(spec).GroupKind() == g.Kind.GroupKind() {
			errs = append(errs, fmt.Errorf("spec.api.kind: the Blueprint %s offers it already", name))
		}
	}
	for i, r := range g.Requires {
		if _, ok := others[r.Blueprint]; !ok {
			errs = append(errs, fmt.Errorf("spec.requires[%d].blueprint: no Blueprint %q is in service", i, r.Blueprint))
		}
	}
	for _, r := range g.Resources {
		var err error
		if !r.InBackend() {
			var claim publish.Claim
			claim, err = d.claimOn(r.Kind, home, others)
			claims = append(claims, claim)
		} else {
			_, err = mapping(d.BackendClient(backend), r.Kind, "the backend "+backend)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s.template.kind: %w", r.Field, err))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, unavailable(err)
	}
	// The last claim on a resource wins, so that a template of an Event gets all verbs.
	byResource := map[string]publish.Claim{}
	for _, claim := range claims {
		byResource[claim.Resource+"."+claim.Group] = claim
	}
	return slices.SortedFunc(maps.Values(byResource), func(a, b publish.Claim) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Group, b.Group))
	}), nil
}

func mapping(c client.Client, kind schema.GroupVersionKind, where string) (*meta.RESTMapping, error) {
	found, err := c.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	switch {
	case meta.IsNoMatchError(err):
		return nil, fmt.Errorf("the kind %s of %s is unknown in %s", kind.Kind, kind.GroupVersion(), where)
	case err == nil && found.Scope.Name() != meta.RESTScopeNameNamespace:
		return nil, fmt.Errorf("%s is cluster-scoped, and children are kept in their instance's namespace", kind.Kind)
	}
	return found, err
}

// claimOn knows the kinds of other Blueprints, and those that the provider workspace has or binds.
func (d reconciler) claimOn(kind schema.GroupVersionKind, home logicalcluster.Path, others map[string]v1alpha1.BlueprintSpec) (publish.Claim, error) {
	for name, spec := range others {
		if graph.KindOf(spec) == kind {
			return publish.Claim{Group: kind.Group, Resource: graph.PluralOf(spec), From: home.Join(name).String()}, nil
		}
	}
	found, err := mapping(d.ProviderClient(), kind, "the provider workspace; bind the export that offers it there")
	if err != nil {
		return publish.Claim{}, err
	}
	return publish.Claim{Group: kind.Group, Resource: found.Resource.Resource}, nil
}

// inService returns the version in service of each Blueprint.
func (d reconciler) inService(ctx context.Context) (map[string]v1alpha1.BlueprintSpec, error) {
	var blueprints v1alpha1.BlueprintList
	var revisions v1alpha1.BlueprintRevisionList
	if err := errors.Join(d.ProviderClient().List(ctx, &blueprints), d.ProviderClient().List(ctx, &revisions)); err != nil {
		return nil, err
	}
	specs := map[string]v1alpha1.BlueprintSpec{}
	for _, r := range revisions.Items {
		var spec v1alpha1.BlueprintSpec
		if slices.ContainsFunc(blueprints.Items, func(b v1alpha1.Blueprint) bool {
			return b.Name == r.Spec.Blueprint && b.Status.Version == r.Spec.Version
		}) &&
			json.Unmarshal([]byte(r.Spec.Definition), &spec) == nil {
			specs[r.Spec.Blueprint] = spec
		}
	}
	return specs, nil
}

// cycle returns a way from the last Blueprint of a path back to its first, or nil.
func cycle(specs map[string]v1alpha1.BlueprintSpec, path []string, seen sets.Set[string]) []string {
	spec := specs[path[len(path)-1]]
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		needed := slices.ContainsFunc(spec.Requires, func(r v1alpha1.Requirement) bool { return r.Blueprint == name }) ||
			slices.ContainsFunc(spec.Resources, func(r v1alpha1.Resource) bool {
				var child metav1.TypeMeta
				return r.Target != v1alpha1.TargetBackend && json.Unmarshal(r.Template.Raw, &child) == nil && child.GroupVersionKind() == graph.KindOf(specs[name])
			})
		if !needed || seen.Has(name) {
			continue
		}
		if name == path[0] {
			return append(path, name)
		}
		if found := cycle(specs, append(slices.Clip(path), name), seen.Insert(name)); found != nil {
			return found
		}
	}
	return nil
}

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
	"github.com/bindery-kcp/bindery/providers/internal/offering"
)

// specsByName has one spec for each Blueprint.
type specsByName = map[string]v1alpha1.BlueprintSpec

func needsBackend(g *graph.Graph) bool {
	return slices.ContainsFunc(g.Resources, (*graph.Resource).InBackend)
}

// backendsFor returns the backend that a version names, and one in which its kinds can be looked up. With a placement,
// a new version names none. accepted is as for chooseBackend.
func (r reconciler) backendsFor(g *graph.Graph, accepted string) (named, example string, err error) {
	placement, err := offering.CompilePlacement(g.Spec.Placement, "schema", nil)
	if err != nil {
		return "", "", err
	}
	if placement == nil || !needsBackend(g) {
		named, err = chooseBackend(r.manager.Backends(), g, accepted)
		return named, named, err
	}
	example, err = placement.ExampleBackend(r.manager.ReachableBackends)
	return accepted, example, err
}

// chooseBackend returns the backend that a version runs in, or "" if none of its resources needs one.
// accepted is the backend in the version's revision, if it has one. It takes precedence over spec.backend.
func chooseBackend(available []string, g *graph.Graph, accepted string) (string, error) {
	if !needsBackend(g) {
		return "", nil
	}

	return offering.ChooseBackend(available, cmp.Or(accepted, g.Spec.Backend))
}

// resolve checks that the kinds and Blueprints that a version refers to exist, and returns the permission claims
// that its export needs. workspace is the path of the provider workspace.
func (r reconciler) resolve(
	ctx context.Context, workspace logicalcluster.Path, g *graph.Graph, backend string,
) ([]publish.Claim, error) {
	specs, err := specsInService(ctx, r.manager.ProviderClient())
	if err != nil {
		return nil, err
	}
	specs[g.Name] = g.Spec
	if cycle := findCycle(specs, []string{g.Name}, sets.New[string]()); cycle != nil {
		return nil, offering.Unavailable(fmt.Errorf(
			"spec: it depends on itself, through its requires or its children: %s", strings.Join(cycle, " needs ")))
	}

	errs := checkOtherBlueprints(g, specs)
	claims := []publish.Claim{{Resource: "events", Verbs: []string{"create", "patch"}}}
	for _, resource := range g.AllResources() {
		var found servedKind
		var err error
		switch {
		case !resource.InBackend():
			found, err = r.kindInWorkspaces(resource.Kind, workspace, specs)
			if resource.IsExternal() {
				found.claim.Verbs = []string{"get", "list", "watch"}
			}
			claims = append(claims, found.claim)
		case backend != "":
			found, err = lookUpKind(r.manager.BackendClient(backend), resource.Kind, "the backend "+backend)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", resource.KindField(), err))
		} else if err := g.CheckScope(resource, found.scope); err != nil {
			errs = append(errs, err)
		}
	}
	if len(errs) > 0 {
		return nil, offering.Unavailable(errors.Join(errs...))
	}
	return offering.UniqueClaims(claims), nil
}

// checkOtherBlueprints checks that no other Blueprint offers g's kind, and that those which g requires are in service.
func checkOtherBlueprints(g *graph.Graph, specs specsByName) []error {
	var errs []error
	for name, spec := range specs {
		if name != g.Name && graph.KindOf(spec).GroupKind() == g.Kind.GroupKind() {
			errs = append(errs, fmt.Errorf("spec.api.kind: the Blueprint %s offers it already", name))
		}
	}
	for i, required := range g.Requires {
		if _, ok := specs[required.Blueprint]; !ok {
			errs = append(errs, fmt.Errorf("spec.requires[%d].blueprint: no Blueprint %q is in service", i, required.Blueprint))
		}
	}
	return errs
}

// A servedKind is what a server says of a kind.
type servedKind struct {
	// claim asks for all verbs on the kind.
	claim publish.Claim
	scope v1alpha1.Scope
}

// lookUpKind finds a kind by discovery. where names the server in errors.
func lookUpKind(c client.Client, kind schema.GroupVersionKind, where string) (servedKind, error) {
	mapping, err := offering.LookUpKind(c, kind, where)
	if err != nil {
		return servedKind{}, err
	}
	found := servedKind{claim: publish.Claim{Group: kind.Group, Resource: mapping.Resource.Resource}, scope: v1alpha1.ScopeNamespaced}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		found.scope = v1alpha1.ScopeCluster
	}
	return found, nil
}

// kindInWorkspaces finds a kind for tenants' workspaces. It must be another Blueprint's, or be served in the
// provider workspace.
func (r reconciler) kindInWorkspaces(kind schema.GroupVersionKind, workspace logicalcluster.Path, specs specsByName) (servedKind, error) {
	for name, spec := range specs {
		// A Blueprint goes on serving its earlier API versions.
		if graph.KindOf(spec).GroupKind() == kind.GroupKind() {
			claim := publish.Claim{Group: kind.Group, Resource: graph.PluralOf(spec), From: workspace.Join(name).String()}
			return servedKind{claim: claim, scope: spec.API.Scope}, nil
		}
	}
	return lookUpKind(r.manager.ProviderClient(), kind, "the provider workspace; bind the export that offers it there")
}

// specsInService returns, for each Blueprint, the spec of the version that its status names.
func specsInService(ctx context.Context, reader client.Reader) (specsByName, error) {
	blueprints, revisions, err := listBlueprints(ctx, reader)
	if err != nil {
		return nil, err
	}
	versions := map[string]string{}
	for _, b := range blueprints {
		versions[b.Name] = b.Status.Version
	}

	specs := specsByName{}
	for _, revision := range revisions {
		version, exists := versions[revision.Spec.Blueprint]
		if !exists || version != revision.Spec.Version {
			continue
		}
		var spec v1alpha1.BlueprintSpec
		if err := json.Unmarshal([]byte(revision.Spec.Definition), &spec); err != nil {
			continue // The loader reports a revision that cannot be decoded.
		}
		specs[revision.Spec.Blueprint] = spec
	}
	return specs, nil
}

// listBlueprints lists all Blueprints and all revisions.
func listBlueprints(
	ctx context.Context, reader client.Reader, options ...client.ListOption,
) ([]v1alpha1.Blueprint, []v1alpha1.BlueprintRevision, error) {
	var blueprints v1alpha1.BlueprintList
	var revisions v1alpha1.BlueprintRevisionList
	blueprintsErr := reader.List(ctx, &blueprints, options...)
	revisionsErr := reader.List(ctx, &revisions, options...)
	return blueprints.Items, revisions.Items, errors.Join(blueprintsErr, revisionsErr)
}

// findCycle extends a path of dependent Blueprints until it leads back to its start. It returns nil if none does.
func findCycle(specs specsByName, path []string, visited sets.Set[string]) []string {
	current := specs[path[len(path)-1]]
	for _, name := range slices.Sorted(maps.Keys(specs)) {
		if visited.Has(name) || !dependsOn(current, name, graph.KindOf(specs[name])) {
			continue
		}
		longer := append(slices.Clip(path), name)
		if name == path[0] {
			return longer
		}

		visited.Insert(name)
		if cycle := findCycle(specs, longer, visited); cycle != nil {
			return cycle
		}
	}
	return nil
}

// dependsOn reports whether a spec requires the named Blueprint, or has a child of that Blueprint's kind
// in the tenant's workspace.
func dependsOn(spec v1alpha1.BlueprintSpec, name string, kind schema.GroupVersionKind) bool {
	for _, required := range spec.Requires {
		if required.Blueprint == name {
			return true
		}
	}
	for _, resource := range spec.Resources {
		if resource.Target == v1alpha1.TargetBackend {
			continue
		}
		var child metav1.TypeMeta
		err := json.Unmarshal(resource.Template.Raw, &child)
		if err == nil && child.GroupVersionKind().GroupKind() == kind.GroupKind() {
			return true
		}
	}
	return false
}

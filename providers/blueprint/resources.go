package blueprint

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
)

// resourcesOf returns the resources of an instance's version, with the health that its status gives them.
func resourcesOf(ctx context.Context, reader client.Reader, export string, obj *unstructured.Unstructured) ([]provider.Part, error) {
	installed, _, _ := unstructured.NestedString(obj.Object, "status", "installedVersion")
	g, err := graphOf(ctx, reader, export, installed)
	if g == nil {
		return nil, err
	}
	states, _, _ := unstructured.NestedStringMap(obj.Object, "status", "lifecycle", "resources")
	health, _, _ := unstructured.NestedString(obj.Object, "status", "health")
	// An instance that could not be rendered has no states.
	otherwise := v1alpha1.HealthUnknown
	if len(states) > 0 || health == string(v1alpha1.HealthHealthy) {
		otherwise = v1alpha1.HealthHealthy
	}

	var resources []provider.Part
	for _, r := range g.Resources {
		description := r.Kind.Kind
		if r.InBackend() {
			description += " in the backend"
		}
		resources = append(resources, provider.Part{
			ID:          r.ID,
			Description: description,
			Health:      healthCell(cmp.Or(states[r.ID], string(otherwise))),
			DependsOn:   g.DependenciesOf(r),
		})
	}
	return resources, nil
}

// graphOf returns a version of a Blueprint, or the one in service if there is no such. It returns nil for another export.
func graphOf(ctx context.Context, reader client.Reader, name, version string) (*graph.Graph, error) {
	var revisions v1alpha1.BlueprintRevisionList
	if err := reader.List(ctx, &revisions, client.MatchingLabels{v1alpha1.BlueprintLabel: name}); len(revisions.Items) == 0 {
		if meta.IsNoMatchError(err) {
			return nil, nil
		}
		return nil, err
	}
	b, err := getBlueprint(ctx, reader, name)
	if err != nil {
		return nil, err
	}
	for _, wanted := range []string{version, b.Status.Version} {
		index := slices.IndexFunc(revisions.Items, func(r v1alpha1.BlueprintRevision) bool { return r.Spec.Version == wanted })
		if index >= 0 {
			return graph.CompileRevision(revisions.Items[index].Spec)
		}
	}
	return nil, nil
}

func healthCell(health string) provider.Cell {
	cell := provider.Cell{Text: health}
	switch v1alpha1.Health(health) {
	case v1alpha1.HealthHealthy:
		cell.State = provider.StateGood
	case v1alpha1.HealthDegraded:
		cell.State = provider.StateBad
	case v1alpha1.HealthProgressing, "Waiting":
		cell.State = provider.StateBusy
	}
	return cell
}

package catalog

import (
	"context"
	"errors"
	"fmt"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/instance"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
)

// syncRetired runs a controller for each export that a deleted Blueprint has left behind, until that export is
// deleted or the Blueprint is created again. blueprints has a key for each Blueprint that exists.
func (l *loader) syncRetired(ctx context.Context, blueprints map[string]*graph.Graph) error {
	var exports apisv1alpha1.APIExportList
	if err := l.manager.ProviderClient().List(ctx, &exports, client.HasLabels{v1alpha1.BlueprintLabel}); err != nil {
		return err
	}
	leftBehind := map[string]*apisv1alpha1.APIExport{}
	for _, export := range exports.Items {
		_, hasBlueprint := blueprints[export.Name]
		if !hasBlueprint && export.Labels[v1alpha1.BlueprintLabel] == export.Name {
			leftBehind[export.Name] = &export
		}
	}

	var errs []error
	for name, registration := range l.retired {
		if leftBehind[name] == nil {
			errs = append(errs, registration.Stop(ctx), l.manager.Withdraw(name))
			delete(l.retired, name)
		}
	}
	for name, export := range leftBehind {
		if l.retired[name] != nil {
			continue
		}
		if err := l.retire(ctx, export); err != nil {
			errs = append(errs, fmt.Errorf("the export %s of a deleted Blueprint: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

func (l *loader) retire(ctx context.Context, export *apisv1alpha1.APIExport) error {
	schemas, err := offering.SchemasOf(ctx, l.manager.ProviderReader(), export)
	// A Blueprint's export has one kind. If it has others too, some other program has taken it over.
	if err != nil || len(schemas) != 1 {
		return err
	}
	spec := schemas[0].Spec
	kind := schema.GroupVersionKind{Group: spec.Group, Version: spec.Versions[0].Name, Kind: spec.Names.Kind}
	registration, err := instance.Retire(l.manager, export.Name, kind)
	if err != nil {
		return err
	}
	l.retired[export.Name] = registration
	return nil
}

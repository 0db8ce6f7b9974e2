package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/api/sync/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/providers/sync/internal/copier"
	"github.com/bindery-kcp/bindery/runtime"
)

var heldGauge = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "bindery_sync_schemas_held",
	Help: "SyncedResources whose new schema has breaking changes, and waits to be accepted.",
}, nil)

// A loader runs one controller for each kind in the exports of SyncedResources.
type loader struct {
	manager *runtime.Manager
	// running has the controllers by their names.
	running map[string]*running
	// schemas caches the APIResourceSchemas in use, which cannot be changed.
	schemas map[string]*apisv1alpha1.APIResourceSchema
}

// A service is what one controller is made from.
type service struct {
	export    string
	published *apisv1alpha1.APIResourceSchema
	// served is nil for a kind that no SyncedResource has in service.
	served *v1alpha1.Served
}

type running struct {
	service
	registration *runtime.Registration
}

// load starts, restarts and stops controllers. One that fails does not affect the others.
func (l *loader) load(ctx context.Context) error {
	wanted, findErr := l.findServices(ctx)
	errs := []error{findErr}
	exportsBefore := l.runningExports()
	for name, current := range l.running {
		next, isWanted := wanted[name]
		isUnchanged := isWanted && equality.Semantic.DeepEqual(current.served, next.served)
		mayBeWanted := !isWanted && findErr != nil
		if !isUnchanged && !mayBeWanted {
			errs = append(errs, current.registration.Stop(ctx))
			delete(l.running, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if l.running[name] != nil {
			continue
		}
		if err := l.start(name, wanted[name]); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
	}
	for export := range exportsBefore.Difference(l.runningExports()) {
		errs = append(errs, l.manager.Withdraw(export))
	}
	return errors.Join(errs...)
}

func (l *loader) runningExports() sets.Set[string] {
	exports := sets.New[string]()
	for _, current := range l.running {
		exports.Insert(current.export)
	}
	return exports
}

func (l *loader) start(name string, s service) (err error) {
	started := &running{service: s}
	if s.served != nil {
		started.registration, err = copier.Register(l.manager, s.served, s.published)
	} else {
		started.registration, err = copier.Retire(l.manager, s.export, s.published)
	}
	if err == nil {
		l.running[name] = started
	}
	return err
}

// findServices returns the services by the names of their controllers. With an error, some may be missing.
func (l *loader) findServices(ctx context.Context) (map[string]service, error) {
	var resources v1alpha1.SyncedResourceList
	var exports apisv1alpha1.APIExportList
	cached := l.manager.ProviderClient()
	err := errors.Join(cached.List(ctx, &resources), cached.List(ctx, &exports, client.MatchingLabels{v1alpha1.ExportLabel: "true"}))
	if err != nil {
		return nil, err
	}

	services := map[string]service{}
	known := l.schemas
	l.schemas = map[string]*apisv1alpha1.APIResourceSchema{}
	add := func(export, schemaName string, served *v1alpha1.Served) error {
		published, err := l.schema(ctx, schemaName, known)
		if err != nil {
			return fmt.Errorf("the schema %s of the export %s: %w", schemaName, export, err)
		}
		if name := copier.ControllerName(export, published); services[name].served == nil {
			services[name] = service{export: export, published: published, served: served}
		}
		return nil
	}

	var errs []error
	held := 0
	// unsettled are the exports with a SyncedResource that is not served yet. Their kinds must not be retired.
	unsettled := sets.New[string]()
	placeWholeExports(resources.Items)
	for _, resource := range resources.Items {
		if resource.Status.Held != nil {
			held++
		}
		served := resource.Status.Served
		if served == nil {
			unsettled.Insert(resource.Spec.Export)
		} else if err := add(served.Spec.Export, served.Schema, served); err != nil {
			unsettled.Insert(served.Spec.Export)
			errs = append(errs, err)
		}
	}
	heldGauge.WithLabelValues().Set(float64(held))

	for _, export := range exports.Items {
		for _, schemaName := range export.Spec.LatestResourceSchemas {
			if !unsettled.Has(export.Name) && wasPublishedHere(&export, schemaName) {
				errs = append(errs, add(export.Name, schemaName, nil))
			}
		}
	}
	return services, errors.Join(errs...)
}

// placeWholeExports gives a placement to each SyncedResource whose export has one for another kind. It selects the
// SyncedResource's own backend, and keeps the kinds that a tenant has in one namespace together.
func placeWholeExports(resources []v1alpha1.SyncedResource) {
	placed := sets.New[string]()
	for _, resource := range resources {
		if served := resource.Status.Served; served != nil && served.Spec.Placement != nil {
			placed.Insert(served.Spec.Export)
		}
	}
	for _, resource := range resources {
		if served := resource.Status.Served; served != nil && served.Spec.Placement == nil && placed.Has(served.Spec.Export) {
			served.Spec.Placement = offering.PlacementIn(served.Spec.Backend)
		}
	}
}

// schema reads an APIResourceSchema, unless this load has it already or it is known from the last.
func (l *loader) schema(
	ctx context.Context, name string, known map[string]*apisv1alpha1.APIResourceSchema,
) (*apisv1alpha1.APIResourceSchema, error) {
	published := cmp.Or(l.schemas[name], known[name])
	if published == nil {
		published = &apisv1alpha1.APIResourceSchema{}
		if err := l.manager.ProviderReader().Get(ctx, client.ObjectKey{Name: name}, published); err != nil {
			return nil, err
		}
	}
	l.schemas[name] = published
	return published, nil
}

// Package instance reconciles the instances of one Blueprint, in all tenants.
//
// Package catalog creates a Service for each Blueprint and gives it the compiled versions. The Service registers
// a controller with the runtime. For each instance, that controller chooses a version, renders it with package graph,
// applies the children, and reports their health. It also implements spec.lifecycle: pause, stop and restart.
package instance

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/bindery-kcp/bindery/providers/blueprint/internal/rollout"
	"github.com/bindery-kcp/bindery/providers/internal/external"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/providers/internal/untyped"
	"github.com/bindery-kcp/bindery/runtime"
)

type request = runtime.Request[*unstructured.Unstructured]

// A Service runs the controller for the instances of one Blueprint.
type Service struct {
	manager *runtime.Manager
	catalog atomic.Pointer[Catalog]
	// changed has a value if an instance has been reconciled since the last receive.
	changed chan struct{}
	readers external.Readers
	// statusKinds has, for a statusKind, whether it has the status subresource.
	statusKinds *cache.Expiring
	// registration is the running controller, or nil.
	registration *runtime.Registration
}

// New returns a Service. Its controller starts with the first call of Update.
func New(m *runtime.Manager) *Service {
	return &Service{manager: m, changed: make(chan struct{}, 1), statusKinds: cache.NewExpiring()}
}

// Catalog returns the current catalog, or nil before the first call of Update.
func (s *Service) Catalog() *Catalog {
	return s.catalog.Load()
}

// Update switches to a new catalog. It restarts the controller only if that has to watch something else.
// Update and Stop must not be called concurrently.
func (s *Service) Update(ctx context.Context, next *Catalog) error {
	previous := s.catalog.Load()
	if s.registration != nil && sameWatches(previous, next, s.manager.Namespace()) {
		s.catalog.Store(next)
		sameVersions := previous.Latest == next.Latest && maps.Equal(previous.ByVersion, next.ByVersion)
		if !sameVersions || !slices.Equal(previous.MissingBackends, next.MissingBackends) {
			s.registration.Enqueue(runtime.Target{})
		}
		return nil
	}

	err := s.Stop(ctx)
	s.catalog.Store(next)
	if err != nil {
		return err
	}
	s.registration, err = runtime.Register(s.manager, s.controller(next))
	return err
}

// Stop stops the controller, if one is running.
func (s *Service) Stop(ctx context.Context) error {
	registration := s.registration
	if registration == nil {
		return nil
	}
	s.registration = nil
	return registration.Stop(ctx)
}

// Changed returns a channel that has a value whenever an instance may have changed. It is for one receiver.
func (s *Service) Changed() <-chan struct{} { return s.changed }

func (s *Service) noteChange() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// sameWatches reports whether the controllers for two catalogs would watch the same objects, with the same settings.
func sameWatches(a, b *Catalog, defaultNamespace string) bool {
	return a.Latest.Kind == b.Latest.Kind &&
		a.Placement.Equal(b.Placement) &&
		reflect.DeepEqual(a.Limits, b.Limits) &&
		a.firstRolloutID() == b.firstRolloutID() &&
		reflect.DeepEqual(a.ChildKinds, b.ChildKinds) &&
		reflect.DeepEqual(a.ExternalKinds, b.ExternalKinds) &&
		a.mayLeaveNamespace() == b.mayLeaveNamespace() &&
		maps.Equal(a.RequiredKinds, b.RequiredKinds) &&
		configKeys(a, defaultNamespace).Equal(configKeys(b, defaultNamespace))
}

// configKeys returns the keys of the ConfigMaps of all versions.
func configKeys(c *Catalog, defaultNamespace string) sets.Set[client.ObjectKey] {
	keys := sets.New[client.ObjectKey]()
	for _, g := range c.ByVersion {
		if g.Spec.Config != nil {
			keys.Insert(rollout.Store{Namespace: defaultNamespace}.ConfigKey(g.Spec.Config))
		}
	}
	return keys
}

// controllerName is stored in finalizers and in annotations on children, so it must never change.
func controllerName(blueprint string) string { return "blueprint." + blueprint }

// controller describes the controller for a catalog.
func (s *Service) controller(c *Catalog) runtime.Controller[*unstructured.Unstructured] {
	controller := runtime.Controller[*unstructured.Unstructured]{
		Name:               controllerName(c.Latest.Name),
		Export:             c.Latest.Name,
		Kind:               c.Latest.Kind,
		ChildLabel:         instanceLabel,
		AnyNamespace:       c.mayLeaveNamespace(),
		Prune:              len(c.ChildKinds) > 0,
		OwnsIn:             map[string][]client.Object{},
		InstancesPerTenant: c.InstancesPerTenant,
		Reconcile:          s.reconcile,
		Finalize:           s.finalize,
	}
	if len(c.ExternalKinds) > 0 {
		controller.Deleted = s.readers.Forget
	}

	for backend, kinds := range c.ChildKinds {
		var objects []client.Object
		for _, kind := range kinds {
			objects = append(objects, untyped.NewObject(kind))
		}
		if backend == noBackend {
			controller.Owns = objects
		} else {
			controller.OwnsIn[backend] = objects
		}
	}
	for backend, kinds := range c.ExternalKinds {
		for _, kind := range kinds {
			controller.Watches = append(controller.Watches, s.readers.Watch(backend, kind))
		}
	}

	if _, usesBackend := c.ChildKinds[runtime.AnyBackend]; usesBackend {
		controller.Placement = c.Placement.Select
		offering.KeepCleaningUp(s.manager, controller.OwnsIn, c.FormerBackends...)
	}

	if c.Rollout != nil {
		controller.Watches = append(controller.Watches, watchRecords(rollout.Store{Blueprint: c.Latest.Name, Namespace: s.manager.Namespace()}))
	}
	if keys := configKeys(c, s.manager.Namespace()); keys.Len() > 0 {
		controller.Watches = append(controller.Watches, watchConfigMaps(keys))
	}
	for export, kind := range c.RequiredKinds {
		watch := runtime.Watch{Object: untyped.NewObject(kind), Export: export, Map: instancesInSameNamespace}
		controller.Watches = append(controller.Watches, watch)
	}
	return controller
}

// watchConfigMaps enqueues every instance when one of the given ConfigMaps in the provider workspace changes.
func watchConfigMaps(keys sets.Set[client.ObjectKey]) runtime.Watch {
	isConfig := predicate.NewPredicateFuncs(func(obj client.Object) bool {
		return keys.Has(client.ObjectKeyFromObject(obj))
	})
	return runtime.Watch{
		Object:            &corev1.ConfigMap{},
		ProviderWorkspace: true,
		Predicates:        []predicate.Predicate{isConfig},
	}
}

// instancesInSameNamespace maps an instance of a required Blueprint to the instances that may be waiting for it.
func instancesInSameNamespace(_ context.Context, req runtime.Request[client.Object]) ([]runtime.Target, error) {
	return []runtime.Target{{Namespace: req.Object.GetNamespace()}}, nil
}

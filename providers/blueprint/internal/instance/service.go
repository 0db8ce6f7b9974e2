// Package instance reconciles the instances of one Blueprint.
package instance

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/runtime"
)

type request = runtime.Request[*unstructured.Unstructured]

// A Catalog is the versions of a Blueprint. It is never changed.
type Catalog struct {
	Latest    *graph.Graph
	ByVersion map[string]*graph.Graph
	// Required has the kind of each required Blueprint that is in service.
	Required map[string]schema.GroupVersionKind
	// Offered has the kinds of all Blueprints.
	Offered sets.Set[schema.GroupKind]
	// Backends has the backend of each version that needs one.
	Backends map[string]string
	// Kinds has, for the tenant's workspace as "" and for each backend, the kinds that some version has children of.
	Kinds map[string][]schema.GroupVersionKind
}

// A Service is one Blueprint at work.
type Service struct {
	manager    *runtime.Manager
	catalog    atomic.Pointer[Catalog]
	enqueueAll chan runtime.Target
	// registration runs a controller for the catalog's kinds.
	registration *runtime.Registration
}

// New returns a Service that does nothing until Use.
func New(m *runtime.Manager) *Service {
	return &Service{manager: m, enqueueAll: make(chan runtime.Target, 1)}
}

// Catalog returns what is in use, or nil.
func (s *Service) Catalog() *Catalog { return s.catalog.Load() }

// Use moves every instance to a catalog. It and Stop must not run at once.
func (s *Service) Use(ctx context.Context, next *Catalog) error {
	if last := s.catalog.Load(); s.registration != nil && last.Latest.Kind == next.Latest.Kind && reflect.DeepEqual(last.Kinds, next.Kinds) &&
		maps.Equal(last.Required, next.Required) && s.configs(last).Equal(s.configs(next)) {
		if s.catalog.Store(next); last.Latest != next.Latest || !maps.Equal(last.ByVersion, next.ByVersion) {
			select {
			case s.enqueueAll <- runtime.Target{}:
			default:
			}
		}
		return nil
	}
	err := s.Stop(ctx)
	if s.catalog.Store(next); err == nil {
		s.registration, err = runtime.Register(s.manager, s.controller(next))
	}
	return err
}

// Stop ends the controller.
func (s *Service) Stop(ctx context.Context) error {
	registration := s.registration
	if s.registration = nil; registration == nil {
		return nil
	}
	return registration.Stop(ctx)
}

func configKey(m *runtime.Manager, g *graph.Graph) client.ObjectKey {
	return client.ObjectKey{Namespace: cmp.Or(g.Spec.Config.Namespace, m.Namespace()), Name: g.Spec.Config.Name}
}

func (s *Service) configs(c *Catalog) sets.Set[client.ObjectKey] {
	keys := sets.New[client.ObjectKey]()
	for _, g := range c.ByVersion {
		if g.Spec.Config != nil {
			keys.Insert(configKey(s.manager, g))
		}
	}
	return keys
}

func blank(kind schema.GroupVersionKind) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(kind)
	return obj
}

func (s *Service) controller(c *Catalog) runtime.Controller[*unstructured.Unstructured] {
	name := c.Latest.Name
	// The name is in stored finalizers and in the records on children, so it must never change.
	controller := runtime.Controller[*unstructured.Unstructured]{
		Name: "blueprint." + name, Export: name, Kind: c.Latest.Kind, Prune: len(c.Kinds) > 0, OwnsIn: map[string][]client.Object{},
		Watches: []runtime.Watch{{Channel: s.enqueueAll}}, Reconcile: s.reconcile, Finalize: s.finalize,
	}
	for backend, kinds := range c.Kinds {
		for _, kind := range kinds {
			if backend == "" {
				controller.Owns = append(controller.Owns, blank(kind))
			} else {
				controller.OwnsIn[backend] = append(controller.OwnsIn[backend], blank(kind))
			}
		}
	}
	if keys := s.configs(c); keys.Len() > 0 {
		controller.Watches = append(controller.Watches, runtime.Watch{Object: &corev1.ConfigMap{}, ProviderWorkspace: true, Predicates: []predicate.Predicate{
			predicate.NewPredicateFuncs(func(obj client.Object) bool { return keys.Has(client.ObjectKeyFromObject(obj)) }),
		}})
	}
	for export, kind := range c.Required {
		controller.Watches = append(controller.Watches, runtime.Watch{Object: blank(kind), Export: export,
			Map: func(_ context.Context, req runtime.Request[client.Object]) ([]runtime.Target, error) {
				return []runtime.Target{{Namespace: req.Object.GetNamespace()}}, nil
			}})
	}
	return controller
}

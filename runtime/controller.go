package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/finalizer"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/controller"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
)

// A Controller reconciles one kind in every tenant of an export. T is a pointer
// to a type in the scheme, or *unstructured.Unstructured.
type Controller[T client.Object] struct {
	// Name labels logs and metrics, and is unique within a manager. Required.
	Name string
	// Export is the APIExport whose tenants are served. Naming an export serves it.
	Export string
	// ProviderWorkspace, in place of Export, reconciles the objects of the provider workspace itself.
	ProviderWorkspace bool
	// Kind is required for an unstructured T.
	Kind schema.GroupVersionKind
	// Owns has an empty object of each kind of child. A change to a child wakes
	// the object that its controller reference names.
	Owns []client.Object
	// OwnsIn is Owns for each of Config.Backends that has children. They are
	// removed when their owner is finalized, so this sets the finalizer too.
	OwnsIn map[string][]client.Object
	// Prune deletes the children of those kinds that this controller has applied
	// before, after each reconcile that did not apply them and returned no error.
	Prune bool
	// Watches are further reasons to reconcile.
	Watches []Watch
	// Predicates must all pass for a change of an object to wake it, unless it is
	// being deleted. A resync is a generic event, and a takeover or a Target without a Name a create event.
	// They must not block or read.
	Predicates []predicate.Predicate
	// Workspaces takes the place of Config.Workspaces for this controller.
	Workspaces func(path string) bool

	// Reconcile is called for each object that exists and is not being deleted. Required.
	Reconcile func(context.Context, Request[T]) (reconcile.Result, error)
	// Finalize, if set, is called for an object that is being deleted, until it
	// returns no error and no requeue. The object is kept until then.
	Finalize func(context.Context, Request[T]) (reconcile.Result, error)
	// Finalizer is put on each object before its first reconcile, if Finalize is
	// set. Default: "<Export>.finalizers.bindery.dev/<Name>", and in the provider workspace "finalizers.bindery.dev/<Name>".
	Finalizer string
	// Deleted, if set, is called with the last state of an object that is gone, until it
	// returns nil. It misses what is deleted while no replica runs; Finalize does not.
	Deleted func(context.Context, Request[T]) error
	// SkipReady leaves the Ready condition and observedGeneration alone. Of
	// several controllers of one kind, all but one must set it.
	SkipReady bool

	// Workers is the number of reconciles that may run at once. Default: Config.Workers, or 8.
	Workers int
	// WorkersPerTenant is the most that one tenant may hold. Default: three quarters of Workers.
	WorkersPerTenant int
	// Timeout ends the context of a reconcile. Default: Config.Timeout, or 2 minutes.
	Timeout time.Duration
	// ResyncPeriod is how often every object is reconciled without a change. Default: 10 hours.
	ResyncPeriod time.Duration
}

// Register adds a controller to a manager, before or after its start. It meets
// the tenants that are there already too.
func Register[T client.Object](m *Manager, c Controller[T]) (*Registration, error) {
	if m == nil {
		return nil, errors.New("runtime.Register needs a manager; make one with NewManager")
	}
	spec, err := c.spec(m)
	if err != nil {
		return nil, fmt.Errorf("controller %q: %w", c.Name, err)
	}
	registration, err := m.register(spec)
	if err != nil {
		return nil, fmt.Errorf("controller %q: %w", c.Name, err)
	}
	return registration, nil
}

func (c Controller[T]) validate() error {
	switch {
	case c.Name == "":
		return errors.New("it needs a Name")
	case c.ProviderWorkspace && (c.Export != "" || c.Workspaces != nil || len(c.OwnsIn) > 0):
		return errors.New("a controller of the ProviderWorkspace has no Export, Workspaces or OwnsIn")
	case c.Export == "" && !c.ProviderWorkspace:
		return errors.New("it needs the name of an Export")
	case c.Prune && len(c.Owns)+len(c.OwnsIn) == 0:
		return errors.New("it cannot Prune without the kinds of its children; list them in Owns or OwnsIn")
	case c.Reconcile == nil:
		return errors.New("it needs a Reconcile function")
	case c.Workers < 0 || c.WorkersPerTenant < 0 || c.Timeout < 0 || c.ResyncPeriod < 0:
		return errors.New("its Workers, WorkersPerTenant, Timeout and ResyncPeriod cannot be negative; leave them 0 for the defaults")
	case c.Finalizer != "" && len(validation.IsQualifiedName(c.Finalizer)) > 0:
		return fmt.Errorf("%q cannot name a finalizer; use the form example.com/name", c.Finalizer)
	case c.ProviderWorkspace:
		return nil
	}
	return checkExport(c.Export)
}

func (c Controller[T]) spec(m *Manager) (controller.Spec, error) {
	if err := c.validate(); err != nil {
		return controller.Spec{}, err
	}
	m.setup.RLock()
	defer m.setup.RUnlock()
	blank, kind, err := kindOf[T](m, c.Kind)
	if err != nil {
		return controller.Spec{}, err
	}
	spec := controller.Spec{
		Name: c.Name, Table: &m.tenants, Export: c.Export, Kind: kind, Status: status.AccessorFor(blank, kind.GroupVersionKind),
		Predicates: c.Predicates, Prune: c.Prune, Installation: m.config.Installation,
		Filter: c.Workspaces, Finalizer: cmp.Or(c.Finalizer, finalizer.Default(c.Export, c.Name)),
		Workers: cmp.Or(c.Workers, m.config.Workers), WorkersPerTenant: cmp.Or(c.WorkersPerTenant, m.config.WorkersPerTenant),
		Timeout: cmp.Or(c.Timeout, m.config.Timeout), ResyncPeriod: cmp.Or(c.ResyncPeriod, 10*time.Hour),
	}
	spec.ManageReady = !c.SkipReady && spec.Status.MayHaveConditions()
	spec.Reconcile, spec.Finalize = adapt(m, c.Name, c.Reconcile), adapt(m, c.Name, c.Finalize)
	if c.Deleted != nil {
		spec.Deleted = adapt(m, c.Name, func(ctx context.Context, req Request[T]) (reconcile.Result, error) {
			return reconcile.Result{}, c.Deleted(ctx, req)
		})
	}
	if c.ProviderWorkspace {
		spec.Table, spec.WorkersPerTenant = &m.home, spec.Workers
	} else if spec.Filter == nil {
		spec.Filter = m.config.Workspaces
	}
	if spec.Owns, err = kindsOf(m, c.Owns); err != nil {
		return spec, fmt.Errorf("in Owns: %w", err)
	}
	for _, w := range c.Watches {
		watch, err := w.spec(m, c.Name, c.Export)
		if err != nil {
			return spec, fmt.Errorf("in Watches: %w", err)
		}
		spec.Watches = append(spec.Watches, watch)
	}
	if spec.Backends, err = m.useBackends(c.OwnsIn); err != nil {
		return spec, fmt.Errorf("in OwnsIn: %w", err)
	}
	return spec, nil
}

func kindsOf(m *Manager, objects []client.Object) (kinds []cache.Kind, _ error) {
	for _, obj := range objects {
		if obj == nil {
			return nil, errors.New("one of the objects is nil")
		}
		kind, err := cache.KindOf(obj, m.scheme)
		if err != nil {
			return nil, err
		}
		kinds = append(kinds, kind)
	}
	return kinds, nil
}

func kindOf[T client.Object](m *Manager, given schema.GroupVersionKind) (client.Object, cache.Kind, error) {
	pointer := reflect.TypeFor[T]()
	if pointer.Kind() != reflect.Pointer {
		return nil, cache.Kind{}, fmt.Errorf("%s is not a pointer to a struct; use the Go type of the kind, or *unstructured.Unstructured", pointer)
	}
	blank, _ := reflect.TypeAssert[T](reflect.New(pointer.Elem()))
	blank.GetObjectKind().SetGroupVersionKind(given)
	kind, err := cache.KindOf(blank, m.scheme)
	switch {
	case cache.FormOf(blank) != cache.Typed && (given.Kind == "" || given.Version == ""):
		err = fmt.Errorf("%s does not say what it holds; set Kind, with its version", pointer)
	case err == nil && !given.Empty() && given != kind.GroupVersionKind:
		err = fmt.Errorf("%s is not of the kind %s; leave Kind out", pointer, given)
	}
	return blank, kind, err
}

func adapt[T client.Object](m *Manager, name string, f func(context.Context, Request[T]) (reconcile.Result, error)) controller.Func {
	if f == nil {
		return nil
	}
	return func(ctx context.Context, call controller.Call) (reconcile.Result, error) {
		return f(ctx, requestFor[T](m, name, call))
	}
}

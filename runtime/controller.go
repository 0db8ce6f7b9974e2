package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/finalizer"
	"github.com/bindery-kcp/bindery/runtime/internal/backends"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/controller"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// A Controller describes how to reconcile one kind in every tenant of an export. Pass it to Register.
// T is a pointer to a type in the scheme, or *unstructured.Unstructured.
type Controller[T client.Object] struct {
	// Name appears in logs and metrics, and must be unique within a manager. Required.
	Name string
	// Export is the name of the APIExport whose tenants are reconciled. Register starts serving it.
	Export string
	// ProviderWorkspace reconciles the objects in the provider workspace itself. Set either this or Export.
	ProviderWorkspace bool
	// Kind is required if T is unstructured.
	Kind schema.GroupVersionKind
	// Owns lists the kinds of children in the tenant's workspace, as empty objects. When a child changes, the
	// object in its controller reference is reconciled.
	Owns []client.Object
	// ChildLabel, if set, is a label key such as "example.com/child". For the kinds in Owns, only objects with that label
	// are then watched and cached, so a tenant's other objects cost nothing. Apply adds the label to a child that lacks
	// it. The reconciler's Client still finds the other objects, by asking the server.
	ChildLabel string
	// OwnsIn lists the kinds of children in backends, by the backend's name in Config.Backends. The controller
	// then adds its finalizer to each object, and deletes these children when it finalizes the object.
	OwnsIn map[string][]client.Object
	// Placement, if set, has the runtime choose a backend for each object, among those whose labels match the returned
	// selector. List the kinds of the children under AnyBackend in OwnsIn, and apply them in Request.PlacedIn. All objects
	// of one export in one namespace of a tenant get the same backend, and keep it for as long as they have children there.
	Placement func(context.Context, Request[T]) (labels.Selector, error)
	// AnyNamespace lets a child name another namespace than its owner's, and lets it be cluster-scoped. In a backend,
	// such a child goes into that tenant's counterpart of the namespace, or gets a suffix to its name that no other
	// tenant's child has. The controller then adds its finalizer to each object, and deletes these children itself.
	AnyNamespace bool
	// ChildCRDs define the custom kinds among the children. Apply then merges their lists by x-kubernetes-list-type,
	// and so keeps the items that others have added.
	ChildCRDs []*apiextensionsv1.CustomResourceDefinition
	// Prune deletes a child that this controller applied earlier, once a reconcile succeeds without applying
	// it. It covers the kinds in Owns and OwnsIn.
	Prune bool
	// Watches are further sources of events that cause reconciles.
	Watches []Watch
	// Predicates filter the events of the controller's own kind. All must pass, except that an object which
	// is being deleted is always reconciled. They must not block or read from a client.
	//
	// A periodic resync reaches them as a generic event. After a failover, and for a Target without a Name,
	// each object reaches them as a create event.
	Predicates []predicate.Predicate
	// Workspaces, if set, replaces Config.Workspaces and Config.ClusterOverrides for this controller.
	Workspaces func(path string) bool
	// InstancesPerTenant, if set, returns how many objects a tenant may have, or a negative number for any. Further objects
	// get the reason QuotaExceeded, and are reconciled when there is room, oldest first. An object keeps its place if the
	// limit is lowered. The function must always return the same for one tenant, whose path has been checked.
	InstancesPerTenant func(Tenant) int

	// Reconcile is called for each object that exists and is not being deleted. Set either this or NewReconciler.
	Reconcile func(context.Context, Request[T]) (reconcile.Result, error)
	// NewReconciler runs an ordinary controller-runtime reconciler in every tenant. It is called once for each tenant, before
	// that tenant's first reconcile. The cluster has the tenant's clients and recorders, under the same methods as a
	// controller-runtime manager.
	//
	// Such a reconciler is also called for objects that are being deleted or are gone, and keeps its own status and finalizers.
	// The runtime writes nothing, so the fields about finalizers, conditions, limits and Apply cannot be set.
	NewReconciler func(Tenant, cluster.Cluster) reconcile.Reconciler
	// Finalize, if set, is called for an object that is being deleted. The finalizer is removed once it
	// returns no error and no requeue.
	Finalize func(context.Context, Request[T]) (reconcile.Result, error)
	// Finalizer is added to each object before its first reconcile, if Finalize, OwnsIn or AnyNamespace is set.
	// Default: "<Export>.finalizers.bindery.dev/<Name>", or "finalizers.bindery.dev/<Name>" for the provider workspace.
	Finalizer string
	// Deleted, if set, is called with the last state of an object that is gone, and is retried until it returns
	// nil. After a failover it can be called again for the same object. It is not called for an object that was
	// deleted while no replica was running, or that a restore of kcp has lost. Nor is it called if the watch has missed
	// the deletion of an object that was past Config.TenantCacheLimit. If that matters, use Finalize.
	Deleted func(context.Context, Request[T]) error
	// SkipReady keeps the runtime from setting the Ready condition and observedGeneration. If several
	// controllers reconcile the same kind, all but one must set it.
	SkipReady bool
	// ConditionType, if set, is the condition that the runtime sets in place of Ready. It then leaves Stalled and
	// observedGeneration alone. Use it if those come from somewhere else, such as an operator in a backend.
	ConditionType string

	// Workers is the number of reconciles that can run at once. Default: Config.Workers, or 8.
	Workers int
	// WorkersPerTenant is the most workers that one tenant can use at once.
	// Default: Config.WorkersPerTenant, or three quarters of Workers.
	WorkersPerTenant int
	// Timeout is the deadline of each reconcile's context. Default: Config.Timeout, or 2 minutes.
	Timeout time.Duration
	// ResyncPeriod is how often every object is reconciled even if nothing has changed. Default: 10 hours.
	ResyncPeriod time.Duration
	// Backoff is the delay before the first retry of a failing object. It doubles with each further failure, up to MaxBackoff.
	// Defaults: 5 ms, and 5 minutes or Backoff if that is longer.
	Backoff, MaxBackoff time.Duration
}

const defaultResyncPeriod = 10 * time.Hour

// Register adds a controller to a manager, before or after Start. The controller reconciles the tenants that
// exist already as well as those that bind later.
func Register[T client.Object](m *Manager, c Controller[T]) (*Registration, error) {
	if m == nil {
		return nil, errors.New("runtime.Register needs a manager; make one with NewManager")
	}
	spec, err := c.toSpec(m)
	if err != nil {
		return nil, fmt.Errorf("controller %q: %w", c.Name, err)
	}
	registration, err := m.register(spec, slices.Sorted(maps.Keys(c.OwnsIn)))
	if err != nil {
		return nil, fmt.Errorf("controller %q: %w", c.Name, err)
	}
	return registration, nil
}

func (c Controller[T]) validate() error {
	hasTenantFields := c.Export != "" || c.Workspaces != nil || len(c.OwnsIn) > 0 || c.InstancesPerTenant != nil
	hasChildren := len(c.Owns) > 0 || len(c.OwnsIn) > 0
	hasNegativeLimit := c.Workers < 0 || c.WorkersPerTenant < 0 || c.Timeout < 0 || c.ResyncPeriod < 0 || c.Backoff < 0 || c.MaxBackoff < 0
	switch {
	case c.Name == "":
		return errors.New("it needs a Name")
	case c.ProviderWorkspace && hasTenantFields:
		return errors.New("a controller of the ProviderWorkspace has no Export, Workspaces, OwnsIn or InstancesPerTenant")
	case c.Export == "" && !c.ProviderWorkspace:
		return errors.New("it needs the name of an Export")
	case c.Prune && !hasChildren:
		return errors.New("it cannot Prune without the kinds of its children; list them in Owns or OwnsIn")
	case c.Reconcile == nil && c.NewReconciler == nil:
		return errors.New("it needs a Reconcile function, or NewReconciler")
	case c.NewReconciler != nil && c.conflictingField() != "":
		return fmt.Errorf("with NewReconciler, the reconciler does all the writing; leave %s out", c.conflictingField())
	case c.MaxBackoff > 0 && c.Backoff > c.MaxBackoff:
		return errors.New("its Backoff is above its MaxBackoff")
	case hasNegativeLimit:
		return errors.New("its Workers, WorkersPerTenant, Timeout, ResyncPeriod and backoff cannot be negative; leave them 0 for the defaults")
	case c.Finalizer != "" && len(validation.IsQualifiedName(c.Finalizer)) > 0:
		return fmt.Errorf("%q cannot name a finalizer; use the form example.com/name", c.Finalizer)
	case c.ChildLabel != "" && len(validation.IsQualifiedName(c.ChildLabel)) > 0:
		return fmt.Errorf("its ChildLabel %q is not a label key; use the form example.com/name, without a value", c.ChildLabel)
	case c.ProviderWorkspace:
		return nil
	default:
		return validateExportName(c.Export)
	}
}

// toSpec validates the controller, fills in its defaults, and erases its Go type.
func (c Controller[T]) toSpec(m *Manager) (controller.Spec, error) {
	if err := c.validate(); err != nil {
		return controller.Spec{}, err
	}
	m.schemeMu.RLock()
	defer m.schemeMu.RUnlock()
	empty, kind, err := kindOf[T](m.scheme, c.Kind)
	if err != nil {
		return controller.Spec{}, err
	}
	accessor := status.AccessorFor(empty, kind.GroupVersionKind)

	spec := controller.Spec{
		Name:             c.Name,
		Table:            &m.tenants,
		Export:           c.Export,
		Filter:           tenant.Filter{Paths: c.Workspaces},
		Kind:             kind,
		Predicates:       c.Predicates,
		ChildLabel:       c.ChildLabel,
		AnyNamespace:     c.AnyNamespace,
		Status:           accessor,
		ManageReady:      !c.SkipReady && c.NewReconciler == nil && accessor.CanManageReady(),
		ConditionType:    c.ConditionType,
		Prune:            c.Prune,
		Finalizer:        cmp.Or(c.Finalizer, finalizer.Default(c.Export, c.Name)),
		Installation:     m.config.Installation,
		Retention:        children.Retention(m.config.OrphanRetention),
		Hold:             m.holds.of(c.Export),
		Limit:            c.limit(m),
		Enqueuer:         &controller.Enqueuer{},
		Workers:          cmp.Or(c.Workers, m.config.Workers),
		WorkersPerTenant: cmp.Or(c.WorkersPerTenant, m.config.WorkersPerTenant),
		Timeout:          cmp.Or(c.Timeout, m.config.Timeout),
		ResyncPeriod:     cmp.Or(c.ResyncPeriod, defaultResyncPeriod),
		Backoff:          c.Backoff,
		MaxBackoff:       c.MaxBackoff,
		Tracer:           m.tracer(),
		NewReconciler:    c.newReconciler(),
		Reconcile:        toFunc(m, c.Name, c.Reconcile),
		Finalize:         toFunc(m, c.Name, c.Finalize),
		Deleted:          toFunc(m, c.Name, withEmptyResult(c.Deleted)),
	}
	if c.ProviderWorkspace {
		spec.Table = &m.providerTable
		spec.WorkersPerTenant = spec.Workers // There is no other tenant to keep workers free for.
	} else if c.Workspaces == nil {
		spec.Filter = m.config.filter()
	}

	spec.ChildSchemas, err = children.SchemasOf(c.ChildCRDs)
	if err != nil {
		return controller.Spec{}, fmt.Errorf("in ChildCRDs: %w", err)
	}
	spec.Owns, err = m.kindsOf(c.Owns)
	if err != nil {
		return controller.Spec{}, fmt.Errorf("in Owns: %w", err)
	}
	for i := range spec.Owns {
		spec.Owns[i].Labels = c.ChildLabel
	}
	if err := c.addBackendsTo(&spec, m); err != nil {
		return controller.Spec{}, fmt.Errorf("in OwnsIn: %w", err)
	}
	for _, w := range c.Watches {
		if w.referrerType != nil && w.referrerType != reflect.TypeFor[T]() {
			return controller.Spec{}, fmt.Errorf("in Watches: the function for WatchReferences must take a %s", reflect.TypeFor[T]())
		}
		watch, err := w.toSpec(m, c.Name, c.Export)
		if err != nil {
			return controller.Spec{}, fmt.Errorf("in Watches: %w", err)
		}
		if w.Backend == AnyBackend && spec.Placement != nil {
			watch.Table = spec.Placement.Table
		}
		spec.Watches = append(spec.Watches, watch)
	}
	return spec, nil
}

// addBackendsTo converts OwnsIn and Placement.
func (c Controller[T]) addBackendsTo(spec *controller.Spec, m *Manager) error {
	named, err := m.backendsFor(c.OwnsIn)
	if err != nil {
		return err
	}
	kinds, err := m.kindsOf(c.OwnsIn[AnyBackend])
	if err != nil {
		return err
	}
	if c.Placement == nil {
		if len(kinds) > 0 {
			return errors.New("kinds under AnyBackend need a Placement")
		}
		spec.Backends = named
		return nil
	}

	_, hasAnyBackend := c.OwnsIn[AnyBackend]
	if !hasAnyBackend || slices.ContainsFunc(named, func(b children.Backend) bool { return len(b.Kinds) > 0 }) {
		return errors.New("with a Placement, list all kinds under AnyBackend")
	}
	spec.Placement = &controller.Placement{
		Placer: m.placer,
		Kinds:  kinds,
		Table:  backends.NewTable(),
		Select: func(ctx context.Context, call controller.Call) (labels.Selector, error) {
			selector, err := c.Placement(ctx, newReconcileRequest[T](m, c.Name, call))
			if selector == nil {
				selector = labels.Everything()
			}
			return selector, err
		},
	}
	return nil
}

// limit converts InstancesPerTenant.
func (c Controller[T]) limit(m *Manager) *controller.Limit {
	if c.InstancesPerTenant == nil {
		return nil
	}
	limitOf := func(ctx context.Context, t *tenant.Tenant) (int, error) {
		// A tenant must not get another's limit by showing that one's path.
		if err := t.CheckPath(ctx); err != nil {
			return 0, err
		}
		return c.InstancesPerTenant(toPublicTenant(t)), nil
	}
	return &controller.Limit{Of: limitOf, Provider: m.provider, Namespace: m.config.Namespace}
}

type reconcileFunc[T client.Object] = func(context.Context, Request[T]) (reconcile.Result, error)

// toFunc erases the Go type of one of a Controller's functions. It returns nil for nil.
func toFunc[T client.Object](m *Manager, controllerName string, f reconcileFunc[T]) controller.Func {
	if f == nil {
		return nil
	}
	return func(ctx context.Context, call controller.Call) (reconcile.Result, error) {
		return f(ctx, newReconcileRequest[T](m, controllerName, call))
	}
}

// withEmptyResult gives a Deleted function the signature of the others. It returns nil for nil.
func withEmptyResult[T client.Object](f func(context.Context, Request[T]) error) reconcileFunc[T] {
	if f == nil {
		return nil
	}
	return func(ctx context.Context, req Request[T]) (reconcile.Result, error) {
		return reconcile.Result{}, f(ctx, req)
	}
}

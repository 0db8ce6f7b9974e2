package runtime

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/controller"
	"github.com/bindery-kcp/bindery/runtime/internal/informer"
	"github.com/bindery-kcp/bindery/runtime/internal/scoped"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// A Controller reconciles one kind in every tenant of an export. T is a pointer
// to a type in the scheme, or *unstructured.Unstructured.
type Controller[T client.Object] struct {
	// Name labels logs and metrics, and is unique within a manager. Required.
	Name string
	// Export is the APIExport whose tenants are served. Required. Naming an export serves it.
	Export string
	// Kind is required for an unstructured T.
	Kind schema.GroupVersionKind
	// Owns has an empty object of each kind of child. A change to a child wakes
	// the object that its controller reference names.
	Owns []client.Object
	// Workspaces takes the place of Config.Workspaces for this controller.
	Workspaces func(path string) bool

	// Reconcile is called for each object that exists and is not being deleted. Required.
	Reconcile func(context.Context, Request[T]) (reconcile.Result, error)
	// Finalize, if set, is called for an object that is being deleted, until it
	// returns no error and no requeue. The object is kept until then.
	Finalize func(context.Context, Request[T]) (reconcile.Result, error)
	// Finalizer is put on each object before its first reconcile, if Finalize is
	// set. Default: "<Export>.finalizers.bindery.dev/<Name>".
	Finalizer string
	// SkipReady leaves the Ready condition and observedGeneration alone. Of
	// several controllers of one kind, all but one must set it.
	SkipReady bool

	// Workers is the number of reconciles that may run at once. Default: 8.
	Workers int
	// WorkersPerTenant is the most that one tenant may hold. Default: three quarters of Workers.
	WorkersPerTenant int
	// Timeout ends the context of a reconcile. Default: 2 minutes.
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
	case c.Export == "":
		return errors.New("it needs the name of an Export")
	case c.Reconcile == nil:
		return errors.New("it needs a Reconcile function")
	case c.Workers < 0 || c.WorkersPerTenant < 0 || c.Timeout < 0 || c.ResyncPeriod < 0:
		return errors.New("its Workers, WorkersPerTenant, Timeout and ResyncPeriod cannot be negative; leave them 0 for the defaults")
	case c.Finalizer != "" && len(validation.IsQualifiedName(c.Finalizer)) > 0:
		return fmt.Errorf("%q cannot name a finalizer; use the form example.com/name", c.Finalizer)
	}
	return checkExport(c.Export)
}

func (c Controller[T]) spec(m *Manager) (controller.Spec, error) {
	if err := c.validate(); err != nil {
		return controller.Spec{}, err
	}
	m.setup.RLock()
	defer m.setup.RUnlock()
	blank, kind, err := c.kind(m)
	if err != nil {
		return controller.Spec{}, err
	}
	spec := controller.Spec{
		Name: c.Name, Export: c.Export, Kind: kind, Shape: status.ShapeOf(blank, kind.GroupVersionKind),
		Filter: c.Workspaces, Finalizer: cmp.Or(c.Finalizer, defaultFinalizer(c.Export, c.Name)),
		Workers: cmp.Or(c.Workers, 8), WorkersPerTenant: c.WorkersPerTenant,
		Timeout: cmp.Or(c.Timeout, 2*time.Minute), ResyncPeriod: cmp.Or(c.ResyncPeriod, 10*time.Hour),
		Reconcile: adapt(c.Reconcile), Finalize: adapt(c.Finalize),
	}
	spec.KeepReady = !c.SkipReady && spec.Shape.MayHaveConditions()
	if spec.Filter == nil {
		spec.Filter = m.config.Workspaces
	}
	for _, child := range c.Owns {
		kind, err := informer.KindOf(child, m.scheme)
		if err != nil {
			return spec, fmt.Errorf("in Owns: %w", err)
		}
		spec.Owns = append(spec.Owns, kind)
	}
	return spec, nil
}

func (c Controller[T]) kind(m *Manager) (client.Object, informer.Kind, error) {
	pointer := reflect.TypeFor[T]()
	if pointer.Kind() != reflect.Pointer {
		return nil, informer.Kind{}, fmt.Errorf("%s is not a pointer to a struct; use the Go type of the kind, or *unstructured.Unstructured", pointer)
	}
	blank, _ := reflect.TypeAssert[T](reflect.New(pointer.Elem()))
	blank.GetObjectKind().SetGroupVersionKind(c.Kind)
	kind, err := informer.KindOf(blank, m.scheme)
	switch {
	case informer.FormOf(blank) != informer.Typed && (c.Kind.Kind == "" || c.Kind.Version == ""):
		err = fmt.Errorf("%s does not say what to reconcile; set Kind, with its version", pointer)
	case err == nil && !c.Kind.Empty() && c.Kind != kind.GroupVersionKind:
		err = fmt.Errorf("%s is not of the kind %s; leave Kind out", pointer, c.Kind)
	}
	return blank, kind, err
}

func adapt[T client.Object](f func(context.Context, Request[T]) (reconcile.Result, error)) controller.Func {
	if f == nil {
		return nil
	}
	return func(ctx context.Context, t *tenant.Tenant, obj client.Object) (reconcile.Result, error) {
		typed, _ := obj.(T)
		return f(ctx, Request[T]{Object: typed, Tenant: publicTenant(t), Client: scoped.Client(t), APIReader: scoped.APIReader(t)})
	}
}

// defaultFinalizer is stored on tenants' objects, so its results must never change.
func defaultFinalizer(export, name string) string {
	const domain = "finalizers.bindery.dev"
	if readable := export + "." + domain + "/" + name; len(validation.IsQualifiedName(readable)) == 0 {
		return readable
	}
	digest := sha256.Sum256([]byte(export + "/" + name))
	return fmt.Sprintf("%s/%x", domain, digest[:16])
}

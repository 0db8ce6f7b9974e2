package controller

import (
	"context"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"go.opentelemetry.io/otel/trace"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/backends"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// A Spec is a runtime.Controller with its defaults filled in and its Go type erased.
type Spec struct {
	Name string
	// Table holds the tenants of Export. For a controller of the provider workspace, Export is empty and
	// Table holds only that workspace.
	Table  *tenant.Table
	Export string
	Filter tenant.Filter

	Kind       cache.Kind
	Predicates []predicate.Predicate
	Owns       []cache.Kind
	// ChildLabel, if set, is the Labels of each kind in Owns.
	ChildLabel string
	// AnyNamespace allows children outside their owner's namespace, and cluster-scoped ones.
	AnyNamespace bool
	Backends     []children.Backend
	Watches      []Watch
	// Placement and Limit may be nil. With a Placement, there are no Backends.
	Placement *Placement
	Limit     *Limit

	Status status.Accessor
	// ManageReady makes the runtime maintain the Ready condition and observedGeneration.
	ManageReady bool
	// ConditionType is the Type of the status.ReadyUpdater.
	ConditionType string
	// ChildSchemas is that of the children.ApplySet.
	ChildSchemas managedfields.TypeConverter
	Prune        bool
	Finalizer    string
	// Installation keeps this installation's children apart from others' in a backend. It may be empty.
	Installation string
	// Retention is how long the children in backends are held after their owner has vanished.
	Retention children.Retention
	// Hold, if set, keeps reconciles from starting while it is held.
	Hold *async.Hold
	// Enqueuer, if set, is connected to the controller while that runs.
	Enqueuer *Enqueuer

	Workers          int
	WorkersPerTenant int
	Timeout          time.Duration
	ResyncPeriod     time.Duration

	// Backoff and MaxBackoff may be 0, for the defaults.
	Backoff    time.Duration
	MaxBackoff time.Duration
	// Tracer is nil unless reconciles are traced.
	Tracer trace.Tracer

	// NewReconciler, if set, takes the place of the three functions below.
	NewReconciler func(*tenant.Tenant) reconcile.Reconciler
	// Finalize and Deleted may be nil.
	Reconcile Func
	Finalize  Func
	Deleted   Func
}

// UsesFinalizer reports whether the controller puts its finalizer on objects.
func (s Spec) UsesFinalizer() bool { return s.Finalize != nil || s.usesBackends() || s.AnyNamespace }

func (s Spec) usesBackends() bool { return len(s.Backends) > 0 || s.Placement != nil }

// A Placement says how a backend is chosen for each object.
type Placement struct {
	Placer *backends.Placer
	// Kinds are those of the children in that backend.
	Kinds  []cache.Kind
	Select func(context.Context, Call) (labels.Selector, error)
	// Table gets each backend in use as a tenant, for the controller's watches.
	Table *tenant.Table
}

// A Limit says how many objects of each tenant are reconciled.
type Limit struct {
	// Of returns a negative number for a tenant without a limit.
	Of func(context.Context, *tenant.Tenant) (int, error)
	// Provider is the provider workspace, which holds the records in Namespace.
	Provider  *tenant.Tenant
	Namespace string
}

// A Func is one of the user's functions for an object.
type Func func(context.Context, Call) (reconcile.Result, error)

// A Call is the argument of a Func. Package runtime turns it into a Request.
type Call struct {
	Tenant *tenant.Tenant
	// Object is a copy, which the Func may modify.
	Object   client.Object
	ApplySet *children.ApplySet
	Owns     []cache.Kind
	// Owner identifies Object in the Backends. It is set only if there are any.
	Owner    children.Owner
	Backends []children.Backend
	// PlacedIn is the backend that the Placement has chosen.
	PlacedIn string
	// CheckOwner returns an error if Object has been deleted since it was cached.
	CheckOwner func(context.Context) error
}

// A Watch is a source of events other than the controller's own objects and their children.
type Watch struct {
	// A watch of objects in kcp has Table, Export, Kind and Predicates.
	Table      *tenant.Table
	Export     string
	Kind       cache.Kind
	Predicates []predicate.Predicate
	// A watch of something outside kcp has Run instead, which calls changed for each change until ctx ends.
	Run func(ctx context.Context, changed func(Target))
	// Map may be nil.
	Map MapFunc
	// References, if set, takes the place of Map. It returns the names that one of the controller's objects refers to.
	References client.IndexerFunc
}

// A MapFunc returns the objects to reconcile for a change. The tenant and object are nil for a change outside kcp.
type MapFunc func(context.Context, *tenant.Tenant, client.Object) ([]Target, error)

// A Target selects some of the controller's objects. An empty field matches everything.
type Target struct {
	Cluster   logicalcluster.Name
	Namespace string
	Name      string
}

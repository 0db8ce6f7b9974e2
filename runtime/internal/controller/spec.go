package controller

import (
	"context"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/children"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// Spec is a controller with its defaults filled in.
type Spec struct {
	Name string
	// Table has the tenants of Export, or else the provider workspace alone.
	Table       *tenant.Table
	Export      string
	Kind        cache.Kind
	Predicates  []predicate.Predicate
	Owns        []cache.Kind
	Backends    []children.Backend
	Watches     []Watch
	Status      status.Accessor
	ManageReady bool
	Prune       bool
	Finalizer   string
	Filter      func(path string) bool
	// Installation may be empty.
	Installation string

	Workers, WorkersPerTenant int
	Timeout, ResyncPeriod     time.Duration

	Reconcile, Finalize, Deleted Func
}

// Finalizes reports whether objects get the finalizer.
func (s Spec) UsesFinalizer() bool { return s.Finalize != nil || len(s.Backends) > 0 }

// Func is a reconciler, a finalizer or a callback for a deleted object.
type Func func(context.Context, Call) (reconcile.Result, error)

// A Call is what a Func gets.
type Call struct {
	Tenant   *tenant.Tenant
	Object   client.Object
	ApplySet *children.ApplySet
	// Owner is the object as its backends know it.
	Owner    children.Owner
	Backends []children.Backend
}

// A Watch is a source of changes other than the controller's objects and their children.
type Watch struct {
	// Either Table, Export and Kind are set, or Run.
	Table      *tenant.Table
	Export     string
	Kind       cache.Kind
	Predicates []predicate.Predicate
	// Run calls changed for each change outside kcp, until its context ends.
	Run func(ctx context.Context, changed func(Target))
	// Map may be nil. Its tenant and object are nil for a change outside kcp.
	Map func(context.Context, *tenant.Tenant, client.Object) ([]Target, error)
}

// A Target is some of the controller's objects. What is empty matches all.
type Target struct {
	Cluster         logicalcluster.Name
	Namespace, Name string
}

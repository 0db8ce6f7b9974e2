// Package tenant keeps the table of the workspaces that bind each export.
package tenant

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
)

const separator = "#"

// A Sighting is a tenant as one endpoint shows it.
type Observation struct {
	Endpoint *endpoint.Endpoint
	Cluster  logicalcluster.Name
	// Path is the cluster's name if PathKnown is false.
	Path      logicalcluster.Path
	PathKnown bool
	// Initial marks a tenant that was there when the endpoint was first listed.
	Initial bool
}

// A Tenant is one engagement of a workspace. If its path or endpoint changes,
// it is released and another takes its place.
type Tenant struct {
	Observation
	// Name is "<export>#<cluster>".
	Name multicluster.ClusterName
	// Gate says whether this replica works on the tenant. It is nil in a Standalone.
	Fence *election.Fence
	// NamespacedOnly makes its clients refuse cluster-scoped kinds.
	NamespacedOnly bool

	terms   atomic.Pointer[Grants]
	ctx     context.Context
	release context.CancelFunc
}

// Standalone presents an endpoint with a single cluster as a tenant that is in no table and behind no gate.
func Standalone(e *endpoint.Endpoint) *Tenant {
	t := &Tenant{Observation: Observation{Endpoint: e, Cluster: e.SingleCluster, Path: e.SingleCluster.Path(), PathKnown: true}, ctx: e.Context()}
	t.terms.Store(&Grants{})
	return t
}

// NameOf returns the name of a tenant among multicluster-runtime's clusters.
func NameOf(export string, cluster logicalcluster.Name) multicluster.ClusterName {
	return multicluster.ClusterName(export + separator + cluster.String())
}

// SplitName undoes NameOf.
func SplitName(name multicluster.ClusterName) (export string, cluster logicalcluster.Name) {
	export, rest, _ := strings.Cut(name.String(), separator)
	return export, logicalcluster.Name(rest)
}

// Export returns the name of the export that the tenant binds.
func (t *Tenant) Export() string { return t.Endpoint.Export }

// Terms returns what the tenant grants now.
func (t *Tenant) Grants() Grants { return *t.terms.Load() }

// Context ends when the tenant is released.
func (t *Tenant) Context() context.Context { return t.ctx }

// Err is nil until the tenant is released.
func (t *Tenant) Err() error {
	if t.ctx.Err() == nil {
		return nil
	}
	return fmt.Errorf("workspace %s is no longer served for export %q: %w", t.Path, t.Export(), multicluster.ErrClusterNotFound)
}

// Elsewhere is the error for a write to a tenant whose gate is not held.
func (t *Tenant) NotLeaderError() error {
	return fmt.Errorf("this replica does not hold the Lease for workspace %s: %w", t.Path, multicluster.ErrClusterNotFound)
}

// Passes reports whether a filter admits the tenant. Any filter holds back a
// tenant whose path is unknown, since it might be one that the filter is there to keep out.
func (t *Tenant) MatchesFilter(filter func(path string) bool) bool {
	return filter == nil || t.PathKnown && filter(t.Path.String())
}

// Log returns log with the tenant named on every line.
func (t *Tenant) Logger(log logr.Logger) logr.Logger {
	return log.WithValues("export", t.Export(), "workspace", t.Path.String(), "cluster", t.Cluster.String())
}

// LogRequest returns log with all that a line about a reconcile carries. t is nil if it was released.
func RequestLogger(log logr.Logger, t *Tenant, r mcreconcile.Request) logr.Logger {
	export, cluster := SplitName(r.ClusterName)
	path := cluster.Path()
	if t != nil {
		path = t.Path
	}
	return log.WithValues("export", export, "workspace", path.String(), "cluster", cluster.String(), "namespace", r.Namespace, "name", r.Name)
}

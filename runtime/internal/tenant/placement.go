package tenant

import (
	"github.com/kcp-dev/logicalcluster/v3"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
)

// This file decides under which path a workspace is served. A path is tenant input until kcp has confirmed it:
//
//   - A workspace keeps the first path that it showed, unless a later one is confirmed.
//   - A workspace gets a path that another one has only if it is confirmed. If both show it at the start, the one that
//     bound first gets it.
//   - A workspace whose path is refuted is served under its cluster ID, like one whose path is unknown.

// A PathPolicy says how far paths are checked before their tenants are served. With the zero value, a path is checked
// only on request, or if two workspaces show it.
type PathPolicy struct {
	// CheckFirst makes each tenant wait for the check of its path.
	CheckFirst bool
	// RequireConfirmed also holds back the tenants whose paths are not confirmed.
	RequireConfirmed bool
	// Exempt is true of the clusters that are served whatever their paths.
	Exempt map[logicalcluster.Name]bool
}

func (e *entry) setPath(path logicalcluster.Path, cluster logicalcluster.Name) {
	e.path = path
	e.trust = kcpapi.CheckPathSyntax(path, cluster)
}

// showsOtherPath reports whether the workspace's bindings no longer carry the path that it showed first.
func (e *entry) showsOtherPath() bool {
	shown := e.annotatedPath()
	return shown != "" && shown != e.path.String()
}

// place sets the state of a bound workspace, and updates the Table to match. The caller holds the lock.
func (w *BindingWatcher) place(cluster logicalcluster.Name, e *entry) {
	mustBeConfirmed := w.Paths.RequireConfirmed && !w.Paths.Exempt[cluster]
	if mustBeConfirmed && e.trust != kcpapi.PathConfirmed {
		w.holdBack(e)
		return
	}

	awaitsCheck := w.Paths.CheckFirst && e.trust == kcpapi.PathUnchecked
	pathIsUsable := !e.path.Empty() && e.trust != kcpapi.PathRefuted && !awaitsCheck
	if pathIsUsable && w.Table.Put(w.observe(cluster, e)) {
		w.setState(e, stateEngaged)
		return
	}
	if !e.resolverIsDone && !e.isInTable() {
		w.setState(e, stateResolving)
		return
	}
	w.Table.Put(w.observe(cluster, e).withoutPath())
	w.setState(e, statePathUnknown)
}

// holdBack keeps a workspace out of the Table. It counts as unconfirmed once the pathResolver has tried its path.
func (w *BindingWatcher) holdBack(e *entry) {
	if e.resolverIsDone {
		w.setState(e, statePathUnconfirmed)
	} else {
		w.setState(e, stateResolving)
	}
}

// observe describes a workspace for the Table.
func (w *BindingWatcher) observe(cluster logicalcluster.Name, e *entry) Observation {
	grants := e.bindings[0].grants
	for _, other := range e.bindings[1:] {
		grants = w.share(grants.union(*other.grants))
	}
	return Observation{
		Endpoint:      w.Endpoint,
		Cluster:       cluster,
		Path:          e.path,
		PathKnown:     true,
		Trust:         e.trust,
		resolver:      w.paths,
		boundAt:       e.bindings[0].created,
		pathIsInitial: e.pathIsInitial,
		Grants:        grants,
		Initial:       e.initial,
	}
}

package tenant

import (
	"slices"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
)

var tenantsGauge = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "bindery_tenants",
	Help: "Workspaces that bind an export, by state: binding, resolving, path_unconfirmed, path_unknown or engaged.",
}, []string{"export", "state"})

// entryState says how far a workspace is on its way into the Table. The values are labels of tenantsGauge.
type entryState string

const (
	stateNone            entryState = ""                 // before the entry is created, and after it is removed
	stateBinding         entryState = "binding"          // kcp has not completed any of its bindings
	stateResolving       entryState = "resolving"        // its path is being looked up or checked
	statePathUnconfirmed entryState = "path_unconfirmed" // it is held back, because its path must be confirmed and is not
	statePathUnknown     entryState = "path_unknown"     // it is in the Table, with its cluster ID as its path
	stateEngaged         entryState = "engaged"          // it is in the Table
)

// An entry is what a BindingWatcher knows about a workspace that has at least one binding.
// The watcher's lock guards it, and the methods in this file expect that lock to be held.
type entry struct {
	bindings []bindingInfo
	state    entryState
	// path is the first one that the workspace has shown. Only a confirmed path replaces it.
	path  logicalcluster.Path
	trust kcpapi.PathTrust
	// pathIsInitial is true if the workspace showed its path in the first list already.
	pathIsInitial bool
	// resolverIsDone is set once the pathResolver has done what it can, so that the workspace waits no longer.
	resolverIsDone bool
	// initial is true if the workspace was in the first list.
	initial bool
	// delaysStart is true while a workspace of the first list waits for the check of its path.
	delaysStart bool
}

// bindingInfo is what is kept of one APIBinding.
type bindingInfo struct {
	name            string
	created         unixTime
	path            string
	grants          *Grants
	servesResources bool
	// acceptsLogicalCluster is true if the claim on LogicalClusters is accepted. It may not be in force yet.
	acceptsLogicalCluster bool
}

func (e *entry) bindingsExcept(name string) []bindingInfo {
	return slices.DeleteFunc(slices.Clone(e.bindings), func(b bindingInfo) bool { return b.name == name })
}

func (e *entry) isInTable() bool { return e.state == stateEngaged || e.state == statePathUnknown }

func (e *entry) servesResources() bool {
	return slices.ContainsFunc(e.bindings, func(b bindingInfo) bool { return b.servesResources })
}

// annotatedPath returns the path in the first binding that carries one, or "".
func (e *entry) annotatedPath() string {
	for _, binding := range e.bindings {
		if binding.path != "" {
			return binding.path
		}
	}
	return ""
}

// setBindings stores the current bindings of a workspace, and updates the Table to match.
func (w *BindingWatcher) setBindings(cluster logicalcluster.Name, bindings []bindingInfo) {
	if idlenessMayChange := w.isIdle() || len(bindings) == 0; idlenessMayChange {
		defer w.Changed.Notify()
	}
	if len(bindings) == 0 {
		w.removeEntry(cluster)
		return
	}

	e := w.ensureEntry(cluster)
	// The order must not depend on which binding was edited last.
	slices.SortFunc(bindings, func(a, b bindingInfo) int { return strings.Compare(a.name, b.name) })
	if slices.Equal(e.bindings, bindings) {
		return
	}
	w.followSchemas(cluster, e.bindings, bindings)
	e.bindings = bindings

	// Only a new workspace waits here. Once it is past this point, it stays until its last binding is gone.
	if e.state == stateBinding && !e.servesResources() {
		return
	}
	// The shard has a tenant, so kinds that answered 404 are worth another try.
	w.Endpoint.Informers.Retry(cache.ErrIdleShard)

	if shown := e.annotatedPath(); shown != "" && e.path.Empty() {
		e.setPath(logicalcluster.NewPath(shown), cluster)
		e.pathIsInitial = !w.hasListed
	}
	w.place(cluster, e)
	if e.state != stateEngaged || e.showsOtherPath() {
		w.paths.enqueue(cluster)
	}
}

func (w *BindingWatcher) ensureEntry(cluster logicalcluster.Name) *entry {
	e := w.entries[cluster]
	if e == nil {
		e = &entry{initial: !w.hasListed}
		w.entries[cluster] = e
		w.setState(e, stateBinding)
	}
	return e
}

func (w *BindingWatcher) removeEntry(cluster logicalcluster.Name) {
	e := w.entries[cluster]
	if e == nil {
		return
	}
	w.setState(e, stateNone)
	w.followSchemas(cluster, e.bindings, nil)
	delete(w.entries, cluster)
	w.Table.Remove(w.Endpoint, cluster)
}

func (w *BindingWatcher) setState(e *entry, state entryState) {
	if e.state == state {
		return
	}
	w.count(e.state, -1)
	w.count(state, 1)
	e.state = state
	w.updateStartDelay(e)
}

func (w *BindingWatcher) updateStartDelay(e *entry) {
	if e.delaysStart {
		w.startDelays--
	}
	wasLast := e.delaysStart && w.startDelays == 0
	e.delaysStart = e.initial && e.state == stateResolving && !e.path.Empty()
	if e.delaysStart {
		w.startDelays++
	}
	if wasLast {
		w.Changed.Notify()
	}
}

func (w *BindingWatcher) count(state entryState, delta int) {
	if state == stateNone {
		return
	}
	w.countByState[state] += delta
	tenantsGauge.WithLabelValues(w.Endpoint.Export, string(state)).Add(float64(delta))
}

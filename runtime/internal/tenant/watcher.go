package tenant

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// BindingWatcherOptions say where a BindingWatcher reads and writes.
type BindingWatcherOptions struct {
	Endpoint *endpoint.Endpoint
	Table    *Table
	// Server reaches kcp itself, not a virtual workspace. It is used to look up and check workspace paths.
	Server *transport.Pool
	Paths  PathPolicy
	// Changed is notified when Err or IsIdle may have changed.
	Changed async.Signal
}

// A BindingWatcher watches the APIBindings of one export on one endpoint, and keeps the Table in step.
type BindingWatcher struct {
	BindingWatcherOptions
	paths *pathResolver

	mu           sync.Mutex
	entries      map[logicalcluster.Name]*entry
	countByState map[entryState]int
	// sharedGrants holds one copy of each different Grants value.
	sharedGrants map[Grants]*Grants
	// bindingsBySchemas counts the bindings that have each value of Grants.Schemas.
	bindingsBySchemas map[string]int
	// causedRelist holds the workspaces that have caused new lists since the export got schemasOfRelists.
	causedRelist     sets.Set[logicalcluster.Name]
	schemasOfRelists []string
	// startDelays counts the entries with delaysStart.
	startDelays int
	hasListed   bool
	health      error
}

// NewBindingWatcher returns a BindingWatcher that does nothing until Run.
func NewBindingWatcher(opts BindingWatcherOptions) *BindingWatcher {
	w := &BindingWatcher{
		BindingWatcherOptions: opts,
		entries:               map[logicalcluster.Name]*entry{},
		countByState:          map[entryState]int{},
		sharedGrants:          map[Grants]*Grants{},
		bindingsBySchemas:     map[string]int{},
		health:                listwatch.ErrPending,
	}
	w.paths = &pathResolver{watcher: w}
	return w
}

// Run watches the bindings until ctx ends, and then removes the endpoint's tenants from the Table.
func (w *BindingWatcher) Run(ctx context.Context) {
	reflector := newBindingReflector(w.Endpoint.Pool.REST, logicalcluster.Wildcard)
	reflector.Sink = w
	reflector.Run(ctx)
	w.BeginList().Complete()
	w.paths.stop()
}

// Err returns nil if the watch is open and the paths in its first list are checked, as far as they must be.
func (w *BindingWatcher) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.health == nil && w.startDelays > 0 {
		return fmt.Errorf("checking the paths of %d tenants: %w", w.startDelays, listwatch.ErrPending)
	}
	return w.health
}

// SyncErr returns nil if the watch is open and every workspace of its first list has been placed. A workspace that
// binds later does not count, or any tenant could make lists fail for all others.
func (w *BindingWatcher) SyncErr() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.health != nil || w.countByState[stateResolving] == 0 {
		return w.health
	}
	for _, e := range w.entries {
		if e.initial && e.state == stateResolving {
			return fmt.Errorf("looking up the paths of tenants: %w", listwatch.ErrPending)
		}
	}
	return nil
}

// IsIdle reports whether no workspace on the endpoint's shard has finished binding.
func (w *BindingWatcher) IsIdle() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.isIdle()
}

func (w *BindingWatcher) isIdle() bool { return w.countByState[stateBinding] == len(w.entries) }

// ReportHealth implements listwatch.Sink.
func (w *BindingWatcher) ReportHealth(err error) {
	if err != nil {
		w.Endpoint.Retries.Inc()
	}
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("the credentials may not list and watch apiexports/content; grant that in the provider workspace (%w)", err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.health = apierror.Explain(err)
	w.Changed.Notify()
}

// Update implements listwatch.Sink.
func (w *BindingWatcher) Update(item listwatch.Item[*kcpapi.Binding], deleted bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if item.Undecodable != nil && !deleted {
		w.logUndecodable(item.Undecodable)
		return
	}

	cluster, name := locationOf(item)
	var bindings []bindingInfo
	if e := w.entries[cluster]; e != nil {
		bindings = e.bindingsExcept(name)
	}
	if !deleted && item.Object.Binds(w.Endpoint.ExportID()) {
		bindings = append(bindings, w.infoOf(item.Object))
	}
	if deleted && len(bindings) == 0 {
		w.Table.NoteUnbinding(w.Endpoint, cluster)
	}
	w.setBindings(cluster, bindings)
}

func locationOf(item listwatch.Item[*kcpapi.Binding]) (cluster logicalcluster.Name, name string) {
	if item.Undecodable != nil {
		return logicalcluster.From(item.Undecodable), item.Undecodable.Name
	}
	return item.Object.Cluster(), item.Object.Name()
}

func (w *BindingWatcher) logUndecodable(binding *listwatch.Undecodable) {
	telemetry.Warn(w.Endpoint.Log, "Cannot decode an APIBinding",
		"cluster", logicalcluster.From(binding).String(), "name", binding.Name, "err", binding.Err.Error())
}

func (w *BindingWatcher) infoOf(binding *kcpapi.Binding) bindingInfo {
	created, _ := time.Parse(time.RFC3339, binding.Metadata.CreationTimestamp) // Only the server sets it.
	return bindingInfo{
		name:                  binding.Name(),
		created:               unixTime(created.Unix()),
		path:                  binding.Path(),
		grants:                w.share(grantsOf(binding)),
		servesResources:       binding.ServesResources(),
		acceptsLogicalCluster: binding.Accepts(logicalClusters),
	}
}

// share returns the one copy of grants that all tenants of the endpoint use.
func (w *BindingWatcher) share(grants Grants) *Grants {
	shared := w.sharedGrants[grants]
	if shared == nil {
		shared = new(grants)
		w.sharedGrants[grants] = shared
	}
	return shared
}

// Package tenant turns the APIBindings that one endpoint shows into rows of the tenant table.
package tenant

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

var tenantsGauge = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "bindery_tenants",
	Help: "Workspaces that bind an export, by state: binding, resolving, path_unknown or engaged.",
}, []string{"export", "state"})

type state string

const (
	binding     state = "binding"      // no binding is usable yet
	resolving   state = "resolving"    // the path is being looked up
	pathUnknown state = "path_unknown" // engaged under its cluster's name
	engaged     state = "engaged"
)

// Options say where a Roster reads and writes.
type BindingWatcherOptions struct {
	Endpoint *endpoint.Endpoint
	Table    *Table
	// Server is the kcp of the provider's credentials, for reading LogicalClusters directly.
	Server *transport.Pool
	// Changed is raised when Err or Idle may have changed.
	Changed async.Signal
}

// A Roster follows the bindings of one export on one endpoint.
type BindingWatcher struct {
	BindingWatcherOptions
	paths *pathResolver

	mu       sync.Mutex
	clusters map[logicalcluster.Name]*entry
	counts   map[state]int
	terms    map[Grants]*Grants
	listed   bool
	err      error
}

// A row is a cluster with at least one binding.
type entry struct {
	bindings []bindingInfo
	state    state
	path     logicalcluster.Path
	initial  bool
}

type bindingInfo struct {
	name   string
	path   string
	terms  *Grants
	usable bool
	// showsCluster is set if the claim on LogicalClusters is accepted, though maybe not yet in force.
	showsCluster bool
}

// New returns a Roster that does nothing until Run.
func NewBindingWatcher(opts BindingWatcherOptions) *BindingWatcher {
	r := &BindingWatcher{
		BindingWatcherOptions: opts, err: listwatch.ErrPending,
		clusters: map[logicalcluster.Name]*entry{}, counts: map[state]int{}, terms: map[Grants]*Grants{},
	}
	r.paths = &pathResolver{roster: r}
	return r
}

// Run follows the bindings until ctx ends, and then releases the endpoint's tenants.
func (r *BindingWatcher) Run(ctx context.Context) {
	loop := bindingsAt(r.Endpoint.Pool.REST, endpoint.Wildcard)
	loop.Sink = r
	loop.Run(ctx)
	r.Replace(nil)
	r.paths.stop()
}

// Err returns why the bindings are not being followed.
func (r *BindingWatcher) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// Complete is Err, and also fails while a bound tenant is not in the table yet.
func (r *BindingWatcher) SyncErr() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil && r.counts[resolving] > 0 {
		return fmt.Errorf("looking up the paths of %d tenants: %w", r.counts[resolving], listwatch.ErrPending)
	}
	return r.err
}

// Idle reports whether no binding on the endpoint is usable.
func (r *BindingWatcher) IsIdle() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.idle()
}

func (r *BindingWatcher) idle() bool { return r.counts[binding] == len(r.clusters) }

// Report implements listwatch.Sink.
func (r *BindingWatcher) ReportHealth(err error) {
	if err != nil {
		r.Endpoint.Retries.Inc()
	}
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("the credentials may not list and watch apiexports/content; grant that in the provider workspace (%w)", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = apierror.Explain(err)
	r.Changed.Notify()
}

// Replace implements listwatch.Sink.
func (r *BindingWatcher) Replace(items []listwatch.Item[*apiBinding]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	// Terms that no tenant has any more are forgotten here.
	clear(r.terms)
	found := make(map[logicalcluster.Name][]bindingInfo, len(items))
	for _, item := range items {
		if item.Undecodable != nil {
			r.misfit(item.Undecodable)
			if cluster := logicalcluster.From(item.Undecodable); r.clusters[cluster] != nil {
				found[cluster] = r.clusters[cluster].bindings
			}
		} else if b := item.Object; b.binds(r.Endpoint.Address) {
			found[b.Metadata.Annotations.Cluster] = append(found[b.Metadata.Annotations.Cluster], r.summarize(b))
		}
	}
	for cluster := range r.clusters {
		if found[cluster] == nil {
			r.update(cluster, nil)
		}
	}
	for cluster, bindings := range found {
		r.update(cluster, bindings)
	}
	r.listed = true
}

// Change implements listwatch.Sink.
func (r *BindingWatcher) Update(item listwatch.Item[*apiBinding], deleted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var cluster logicalcluster.Name
	var name string
	switch {
	case item.Undecodable == nil:
		cluster, name = item.Object.Metadata.Annotations.Cluster, item.Object.Metadata.Name
	case deleted:
		cluster, name = logicalcluster.From(item.Undecodable), item.Undecodable.Name
	default:
		r.misfit(item.Undecodable)
		return
	}
	var bindings []bindingInfo
	if row := r.clusters[cluster]; row != nil {
		bindings = slices.DeleteFunc(slices.Clone(row.bindings), func(b bindingInfo) bool { return b.name == name })
	}
	if !deleted && item.Object.binds(r.Endpoint.Address) {
		bindings = append(bindings, r.summarize(item.Object))
	}
	r.update(cluster, bindings)
}

func (r *BindingWatcher) misfit(m *listwatch.Undecodable) {
	telemetry.Warn(r.Endpoint.Log, "Cannot decode an APIBinding", "cluster", logicalcluster.From(m).String(), "name", m.Name, "err", m.Err.Error())
}

func (r *BindingWatcher) summarize(b *apiBinding) bindingInfo {
	return bindingInfo{
		name: b.Metadata.Name, path: b.Metadata.Annotations.Path, terms: r.intern(b.asked(), b.claims(), b.schemas()),
		usable: b.usable(), showsCluster: b.accepts(logicalClusters),
	}
}

func (r *BindingWatcher) intern(asked, claims, schemas []string) *Grants {
	join := func(items []string) string {
		slices.Sort(items)
		return strings.Join(slices.Compact(slices.DeleteFunc(items, func(s string) bool { return s == "" })), ",")
	}
	terms := Grants{RequestedClaims: join(asked), Claims: join(claims), Schemas: join(schemas)}
	if r.terms[terms] == nil {
		r.terms[terms] = &terms
	}
	return r.terms[terms]
}

// update gives a cluster its new set of bindings, and tells the table what follows from it.
func (r *BindingWatcher) update(cluster logicalcluster.Name, bindings []bindingInfo) {
	if wasIdle := r.idle(); wasIdle || len(bindings) == 0 {
		defer r.Changed.Notify()
	}
	current := r.clusters[cluster]
	if len(bindings) == 0 {
		if current != nil {
			r.enter(current, "")
			delete(r.clusters, cluster)
			r.Table.Remove(r.Endpoint, cluster)
		}
		return
	}
	if current == nil {
		current = &entry{initial: !r.listed}
		r.clusters[cluster] = current
		r.enter(current, binding)
	}
	changed := !slices.Equal(current.bindings, bindings)
	if len(current.bindings) > 0 && !slices.Contains([]string{"", bindings[0].terms.Schemas}, current.bindings[0].terms.Schemas) {
		r.Endpoint.Informers.NoteSchemaChange()
	}
	current.bindings = bindings
	// Once engaged, a tenant stays until its last binding is gone.
	if current.state == binding && !slices.ContainsFunc(bindings, func(b bindingInfo) bool { return b.usable }) {
		return
	}
	r.Endpoint.Informers.Retry(cache.ErrIdleShard)
	if i := slices.IndexFunc(bindings, func(b bindingInfo) bool { return b.path != "" }); i >= 0 {
		current.path = logicalcluster.NewPath(bindings[i].path)
		r.enter(current, engaged)
	} else if current.state == binding {
		r.enter(current, resolving)
		r.paths.add(cluster)
	} else if current.state == pathUnknown && changed {
		r.paths.add(cluster)
	}
	r.publish(cluster, current)
}

func (r *BindingWatcher) publish(cluster logicalcluster.Name, row *entry) {
	if row.state != engaged && row.state != pathUnknown {
		return
	}
	terms := row.bindings[0].terms
	for _, b := range row.bindings[1:] {
		both := func(a, b string) []string { return strings.Split(a+","+b, ",") }
		terms = r.intern(both(terms.RequestedClaims, b.terms.RequestedClaims), both(terms.Claims, b.terms.Claims), both(terms.Schemas, b.terms.Schemas))
	}
	r.Table.Put(Observation{
		Endpoint: r.Endpoint, Cluster: cluster, Path: row.path, PathKnown: row.state == engaged, Initial: row.initial,
	}, terms)
}

func (r *BindingWatcher) enter(row *entry, next state) {
	if row.state == next {
		return
	}
	for s, delta := range map[state]int{row.state: -1, next: 1} {
		if s != "" {
			r.counts[s] += delta
			tenantsGauge.WithLabelValues(r.Endpoint.Export, string(s)).Add(float64(delta))
		}
	}
	row.state = next
}

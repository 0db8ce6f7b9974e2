// Package fleet keeps a summary of all tenants and their objects in memory, for the console. A [Watcher] fills an [Index]
// from watches. No query of the Index takes longer for more tenants, apart from the depth of its trees.
package fleet

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/survey"
)

// A Source is one watch: that of a resource at an endpoint of an export.
type Source struct {
	Export   string
	URL      string
	Resource schema.GroupResource
}

// A Key identifies an object, or a binding, among those of a Source.
type Key struct {
	Cluster   logicalcluster.Name
	Namespace string
	Name      string
}

// An Item is what is kept of an object or a binding. Its text is safe to print.
type Item struct {
	Source
	Key
	// Binding is nil for an object.
	Binding *Binding

	Kind      string
	Version   string
	CreatedAt time.Time
	survey.Readiness
}

// A Binding is what is kept of an APIBinding.
type Binding struct {
	// Path may be empty.
	Path              string
	State             survey.State
	Message           string
	ClaimsNotAccepted []string
}

func (b *Binding) hasProblem() bool { return b.State == survey.Stuck || len(b.ClaimsNotAccepted) > 0 }

// Counts are those of a tenant, an export or everything.
type Counts struct {
	Bindings int
	// BindingProblems counts the bindings that are stuck, or have not accepted a claim.
	BindingProblems int
	Objects         int
	NotReady        int
}

// HasProblem reports whether something needs a look.
func (c Counts) HasProblem() bool { return c.NotReady > 0 || c.BindingProblems > 0 }

// add counts an item once more if sign is 1, and once less if it is -1.
func (c *Counts) add(item *Item, sign int) {
	if item.Binding != nil {
		c.Bindings += sign
		if item.Binding.hasProblem() {
			c.BindingProblems += sign
		}
		return
	}
	c.Objects += sign
	if !item.IsReady {
		c.NotReady += sign
	}
}

// AllExports stands for every export where the name of one is expected.
const AllExports = ""

type tenant struct {
	cluster logicalcluster.Name
	// path is empty until it is known.
	path  string
	items map[*Item]struct{}
	// counts and rows have an entry for each of its exports, and one for AllExports.
	counts map[string]Counts
	rows   map[string]*Row
}

// An Index holds the tenants. The zero value is not usable.
type Index struct {
	mu       sync.RWMutex
	bySource map[Source]map[Key]*Item
	tenants  map[logicalcluster.Name]*tenant
	counts   map[string]Counts
	reasons  reasons
	lists    lists
	// pathless are the tenants whose paths nobody has looked up yet.
	pathless map[logicalcluster.Name]struct{}
}

// NewIndex returns an empty Index.
func NewIndex() *Index {
	return &Index{
		bySource: map[Source]map[Key]*Item{},
		tenants:  map[logicalcluster.Name]*tenant{},
		counts:   map[string]Counts{},
		reasons:  newReasons(),
		lists:    newLists(),
		pathless: map[logicalcluster.Name]struct{}{},
	}
}

// Put adds or replaces an item, which must not be modified afterwards.
func (x *Index) Put(item *Item) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.bySource[item.Source] == nil {
		x.bySource[item.Source] = map[Key]*Item{}
	}
	t := x.tenants[item.Cluster]
	if t == nil {
		t = &tenant{cluster: item.Cluster, items: map[*Item]struct{}{}, counts: map[string]Counts{}, rows: map[string]*Row{}}
		x.tenants[item.Cluster] = t
		x.pathless[item.Cluster] = struct{}{}
	}

	if previous := x.bySource[item.Source][item.Key]; previous != nil {
		delete(t.items, previous)
		x.count(t, previous, -1)
	}
	x.bySource[item.Source][item.Key] = item
	t.items[item] = struct{}{}
	x.count(t, item, 1)
	if item.Binding != nil && item.Binding.Path != "" {
		t.path = item.Binding.Path
		delete(x.pathless, t.cluster)
	}
	x.lists.update(t)
}

// Remove removes an item, if it is there.
func (x *Index) Remove(source Source, key Key) {
	x.mu.Lock()
	defer x.mu.Unlock()
	item := x.bySource[source][key]
	if item == nil {
		return
	}
	t := x.tenants[key.Cluster]
	delete(x.bySource[source], key)
	delete(t.items, item)
	x.count(t, item, -1)
	x.lists.update(t)
	if len(t.items) == 0 {
		delete(x.tenants, t.cluster)
		delete(x.pathless, t.cluster)
	}
}

// KeepOnly removes the items of a source that are not among the keys.
func (x *Index) KeepOnly(source Source, keys sets.Set[Key]) {
	x.mu.RLock()
	known := sets.KeySet(x.bySource[source])
	x.mu.RUnlock()
	for key := range known.Difference(keys) {
		x.Remove(source, key)
	}
}

func (x *Index) count(t *tenant, item *Item, sign int) {
	for _, export := range []string{AllExports, item.Export} {
		for _, byExport := range []map[string]Counts{x.counts, t.counts} {
			counts := byExport[export]
			counts.add(item, sign)
			byExport[export] = counts
		}
	}
	if item.Binding == nil && !item.IsReady {
		x.reasons.add(item.Reason, sign)
	}
}

// takePathless returns up to limit tenants without a path, each only once.
func (x *Index) takePathless(limit int) []logicalcluster.Name {
	x.mu.Lock()
	defer x.mu.Unlock()
	var clusters []logicalcluster.Name
	for cluster := range x.pathless {
		if len(clusters) == limit {
			break
		}
		clusters = append(clusters, cluster)
		delete(x.pathless, cluster)
	}
	return clusters
}

func (x *Index) setPath(cluster logicalcluster.Name, path string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if t := x.tenants[cluster]; t != nil && t.path == "" {
		t.path = path
		x.lists.update(t)
	}
}

// Size returns the number of a source's items.
func (x *Index) Size(source Source) int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return len(x.bySource[source])
}

// A Summary has the numbers of one export, or of all.
type Summary struct {
	Counts
	Tenants             int
	TenantsWithProblems int
}

// Summary returns the numbers of an export, or of AllExports.
func (x *Index) Summary(export string) Summary {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return Summary{Counts: x.counts[export], Tenants: x.lists.size(export, false), TenantsWithProblems: x.lists.size(export, true)}
}

// Tenant returns a tenant's row and its items, in no order. The row is nil if the workspace binds no export.
func (x *Index) Tenant(cluster logicalcluster.Name) (*Row, []*Item) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	t := x.tenants[cluster]
	if t == nil {
		return nil, nil
	}
	return t.rows[AllExports], slices.Collect(maps.Keys(t.items))
}

// Binds reports whether a workspace binds an export.
func (x *Index) Binds(cluster logicalcluster.Name, export string) bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	t := x.tenants[cluster]
	return t != nil && t.rows[export] != nil
}

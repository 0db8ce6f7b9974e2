package tenant

import (
	"cmp"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
)

// A bindingList collects one list of an endpoint's APIBindings. The Table changes only once the list is complete.
type bindingList struct {
	watcher   *BindingWatcher
	byCluster map[logicalcluster.Name][]bindingInfo
	// boundAt has an entry for each binding that could be decoded.
	boundAt []clusterAndTime
}

type clusterAndTime struct {
	cluster logicalcluster.Name
	created unixTime
}

// BeginList implements listwatch.Sink.
func (w *BindingWatcher) BeginList() listwatch.List[*kcpapi.Binding] {
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.sharedGrants) // This drops the values that no tenant has any more.
	return &bindingList{watcher: w, byCluster: map[logicalcluster.Name][]bindingInfo{}}
}

func (l *bindingList) Add(item listwatch.Item[*kcpapi.Binding]) {
	w := l.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	cluster, name := locationOf(item)
	if item.Undecodable != nil {
		w.logUndecodable(item.Undecodable)
		l.keepAsItWas(cluster, name)
		return
	}
	if item.Object.Binds(w.Endpoint.ExportID()) {
		info := w.infoOf(item.Object)
		l.byCluster[cluster] = append(l.byCluster[cluster], info)
		l.boundAt = append(l.boundAt, clusterAndTime{cluster: cluster, created: info.created})
	}
}

// keepAsItWas lists what is known of a binding that cannot be decoded. It still exists, so its tenant stays.
func (l *bindingList) keepAsItWas(cluster logicalcluster.Name, name string) {
	e := l.watcher.entries[cluster]
	if e == nil {
		return
	}
	for _, known := range e.bindings {
		if known.name == name {
			l.byCluster[cluster] = append(l.byCluster[cluster], known)
		}
	}
}

func (l *bindingList) Complete() {
	// If two workspaces show the same path, the one that bound first must be the first to get it.
	slices.SortStableFunc(l.boundAt, func(a, b clusterAndTime) int { return cmp.Compare(a.created, b.created) })

	w := l.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	for cluster := range w.entries {
		if l.byCluster[cluster] == nil {
			w.setBindings(cluster, nil)
		}
	}
	for _, bound := range l.boundAt {
		w.setBindings(bound.cluster, l.byCluster[bound.cluster])
	}
	w.hasListed = true
}

package cache

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
)

// BeginList implements listwatch.Sink.
func (s informerSink) BeginList() listwatch.List[client.Object] {
	// Only a virtual workspace has lists so long that its first tenants should not wait for its last.
	if s.SingleCluster == "" && !s.hasReceived {
		return firstList{sink: s, origin: s.listOrigin()}
	}
	return &laterList{sink: s, snapshot: s.newSnapshot()}
}

// listOrigin returns the Origin of a list that does not follow a restore.
func (s informerSink) listOrigin() Origin {
	if s.isSynced() {
		return FromRelist
	}
	return FromFirstList
}

// A firstList puts each object into an empty Store as it arrives, so that reconciles begin during the list.
// Reads still wait until the list is complete.
type firstList struct {
	sink   informerSink
	origin Origin
}

func (l firstList) Add(item listwatch.Item[client.Object]) {
	if !l.sink.hasReceived {
		l.sink.beginStoring()
	}
	l.sink.store(item, l.origin)
}

func (l firstList) Complete() { l.sink.finishList() }

// A laterList replaces the content of a Store once it is complete.
type laterList struct {
	sink     informerSink
	snapshot snapshot
	// cachedVersion and olderVersion are those of an object whose resource version has gone backwards, if any.
	cachedVersion string
	olderVersion  string
}

func (l *laterList) Add(item listwatch.Item[client.Object]) {
	s := l.sink
	if item.Undecodable != nil {
		s.reportUndecodable(item.Undecodable)
		l.snapshot.addUndecodable(s.KeyOf(item.Undecodable), item.Undecodable.Err)
		return
	}
	outdated := l.snapshot.add(item.Object, item.JSON)
	if !outdated.exists() {
		return
	}
	cachedVersion, listedVersion := outdated.GetResourceVersion(), item.Object.GetResourceVersion()
	if cachedVersion == listedVersion {
		s.informers.schemaChange.rememberSuperseded(s.Informer, s.KeyOf(item.Object), outdated)
	}
	if listwatch.IsOlder(listedVersion, cachedVersion) {
		l.cachedVersion = cachedVersion
		l.olderVersion = listedVersion
	}
}

func (l *laterList) Complete() {
	l.sink.beginStoring()
	l.snapshot.apply(l.origin())
	l.sink.finishList()
}

func (l *laterList) origin() Origin {
	if l.sink.restored.Swap(false) {
		return FromRestore
	}
	// A restored server may have caught up with the list's resource version, but its objects still show the restore.
	if l.olderVersion != "" {
		listwatch.LogRestore(l.sink.log, l.cachedVersion, l.olderVersion)
		return FromRestore
	}
	return l.sink.listOrigin()
}

// beginStoring is called before the objects of a list reach the Store. The handlers then start reconciles, whose
// reads must wait for the first list to finish, and must not be answered with the error of an earlier attempt.
func (s informerSink) beginStoring() {
	s.hasReceived = true
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.HasListed() {
		s.health = listwatch.ErrPending
	}
}

func (s informerSink) finishList() {
	s.hasReceived = true
	s.hasListed.Store(true)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.markSynced()
	s.finishAttempt()
}

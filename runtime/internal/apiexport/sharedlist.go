package apiexport

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
)

// Only a list of all bindings proves that a tenant has left. Any tenant can cause one by unbinding, so all hooks of
// an export share each list, and the lists take at most a tenth of the time.
const (
	// gatherDelay lets the other hooks join, which learn of a departure at the same moment.
	gatherDelay  = 200 * time.Millisecond
	pauseFactor  = 9
	maxListPause = time.Minute
)

// sharedLists holds the state of ListBound for one export.
type sharedLists struct {
	mu sync.Mutex
	// next is the list that callers can still join, or nil.
	next      *sharedList
	notBefore time.Time
}

type sharedList struct {
	formerURLs sets.Set[string]
	// done is closed once result and err are set.
	done   chan struct{}
	result BoundClusters
	err    error
}

// ListBound finds the clusters that bind an export, with live lists that begin after the call. They cover all of the
// export's current URLs, and formerURLs. The result is shared with other callers, and must not be modified.
func (s *Supervisors) ListBound(ctx context.Context, export string, formerURLs sets.Set[string]) (BoundClusters, error) {
	sup, err := s.supervisorOf(export)
	if err != nil {
		return BoundClusters{}, err
	}
	list, isNew := sup.lists.join(formerURLs)
	if isNew {
		sup.lists.run(ctx, list, func() (BoundClusters, error) { return s.listBound(ctx, export, list.formerURLs) })
	}
	select {
	case <-list.done:
		return list.result, list.err
	case <-ctx.Done():
		return BoundClusters{}, ctx.Err()
	}
}

func (l *sharedLists) join(formerURLs sets.Set[string]) (list *sharedList, isNew bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.next == nil {
		l.next = &sharedList{formerURLs: sets.New[string](), done: make(chan struct{})}
		isNew = true
	}
	l.next.formerURLs = l.next.formerURLs.Union(formerURLs)
	return l.next, isNew
}

// run waits for the list's turn, closes it to further callers, and makes it.
func (l *sharedLists) run(ctx context.Context, list *sharedList, listLive func() (BoundClusters, error)) {
	defer close(list.done)
	l.mu.Lock()
	delay := max(gatherDelay, time.Until(l.notBefore))
	l.mu.Unlock()
	async.Sleep(ctx, delay) // If ctx ends, listLive fails.

	l.mu.Lock()
	l.next = nil
	l.mu.Unlock()
	began := time.Now()
	list.result, list.err = listLive()

	// A list that has timed out says nothing about what a list costs.
	if list.err == nil && len(list.result.ListErrs) == 0 {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.notBefore = time.Now().Add(min(pauseFactor*time.Since(began), maxListPause))
	}
}

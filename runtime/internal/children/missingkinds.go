package children

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
)

// A 404 leaves a cache as it was. So if a CRD is deleted while its watch is down, the cache keeps children that are gone.
// This file finds such kinds, whose children must then be read from the backend.

// A kindWatch is the state of the watch on one kind of children.
type kindWatch struct {
	kind cache.Kind
	// err is nil while the watch is open.
	err error
	// hasCachedChildren is called only for a kind that the backend has just stopped serving.
	hasCachedChildren func() bool
}

func kindWatchesOf(informers *cache.Informers) []kindWatch {
	var watches []kindWatch
	for _, informer := range childInformers(informers) {
		watches = append(watches, kindWatch{
			kind:              informer.Kind,
			err:               informer.Err(),
			hasCachedChildren: func() bool { return len(informer.Keys(informer.SingleCluster)) > 0 },
		})
	}
	return watches
}

// unservedSince has the kinds that a backend has stopped serving while the cache had children of them, with the time
// at which that was first seen.
type unservedSince map[cache.Kind]time.Time

// next returns the state after a look at the watches. Only a watch that works again takes its kind out.
func (u unservedSince) next(watches []kindWatch, now time.Time) unservedSince {
	next := unservedSince{}
	for _, watch := range watches {
		since, wasUnserved := u[watch.kind]
		isUnserved := errors.Is(watch.err, cache.ErrNotServed) || errors.Is(watch.err, cache.ErrIdleShard)
		switch {
		case wasUnserved && watch.err != nil:
			next[watch.kind] = since
		case isUnserved && watch.hasCachedChildren():
			next[watch.kind] = now
		}
	}
	return next
}

// missingAt returns the kinds that have been unserved for longer than a restart of the API server explains.
func (u unservedSince) missingAt(now time.Time) sets.Set[cache.Kind] {
	missing := sets.New[cache.Kind]()
	for kind, since := range u {
		if now.Sub(since) >= downAfter {
			missing.Insert(kind)
		}
	}
	return missing
}

// isMissing reports whether the cached children of a kind may be gone with their CRD. It is safe to call on nil.
func (h *Health) isMissing(kind cache.Kind) bool {
	if h == nil {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.missingKinds.Has(kind)
}

func (h *Health) setMissingKinds(missing sets.Set[cache.Kind]) {
	h.mu.Lock()
	hasChanged := !missing.Equal(h.missingKinds)
	h.missingKinds = missing
	h.mu.Unlock()
	if hasChanged {
		h.notify(MissingKindsChanged)
	}
}

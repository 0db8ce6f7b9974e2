package children

import (
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
)

// A 404 leaves a cache as it was. So if a CRD is deleted while its watch is down, the cache keeps children that are gone.
// A kind is "unserved" while its watch gets a 404, and "missing" once that has lasted for downAfter with children in
// the cache. The cache is not believed about a missing kind.

// A kindWatch is the state of the watch on the children of one kind.
type kindWatch struct {
	kind cache.Kind
	// err is nil while the watch is open.
	err error
	// hasCachedChildren is a function because it copies the cache's keys. It is called only for an unserved kind.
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

// unservedSince has the unserved kinds of which the cache has children, and the time of their first 404.
type unservedSince map[cache.Kind]time.Time

// next returns the state after a look at the watches. Any other error restarts the clock of a kind that is not
// missing yet. A missing kind stays so until its watch works again.
func (u unservedSince) next(watches []kindWatch, now time.Time) unservedSince {
	missing := u.missingAt(now)
	updated := unservedSince{}
	for _, watch := range watches {
		since, wasUnserved := u[watch.kind]
		isUnserved := errors.Is(watch.err, cache.ErrNotServed) || errors.Is(watch.err, cache.ErrIdleShard)
		staysMissing := missing.Has(watch.kind) && watch.err != nil
		switch {
		case staysMissing, wasUnserved && isUnserved:
			updated[watch.kind] = since
		case isUnserved && watch.hasCachedChildren():
			updated[watch.kind] = now
		}
	}
	return updated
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

// WithoutMissingKinds returns a Backend whose cache has no children of missing kinds. It is for callers that delete
// cached children, which would fail for those. Whoever looks for an owner's backend must still count them.
func (b Backend) WithoutMissingKinds() Backend {
	b.informers = slices.DeleteFunc(slices.Clone(b.informers), func(informer *cache.Informer) bool {
		return b.Health.isMissing(informer.Kind)
	})
	return b
}

// isMissing reports whether a kind is missing. It is safe to call on nil.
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

package backends

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/bindery-kcp/bindery/runtime/internal/children"
)

const (
	// searchTimeout is how long a backend that hangs can delay a placement.
	searchTimeout = 5 * time.Second
	// failureMemory is how long a backend is left out of searches after it has failed one.
	failureMemory = 10 * time.Second
)

// A searchResult says what the backends have of one namespace of a tenant.
type searchResult struct {
	// withNamespace are those that have its counterpart, and withChildren those that have children of its objects.
	withNamespace []string
	withChildren  []string
	// errs has an entry for each backend, which is nil if that has answered.
	errs map[string]error
}

func (s searchResult) err() error { return errors.Join(slices.Collect(maps.Values(s.errs))...) }

// search asks all backends at once.
func (p *Placer) search(ctx context.Context, req Request) searchResult {
	result := searchResult{errs: map[string]error{}}
	var mu sync.Mutex
	var searches sync.WaitGroup
	for _, b := range p.Backends.All() {
		searches.Go(func() {
			hasNamespace, hasChildren, err := p.searchOne(ctx, b, req.Owner)
			mu.Lock()
			defer mu.Unlock()
			result.errs[b.Name] = err
			if hasNamespace {
				result.withNamespace = append(result.withNamespace, b.Name)
			}
			if hasChildren {
				result.withChildren = append(result.withChildren, b.Name)
			}
		})
	}
	searches.Wait()
	slices.Sort(result.withChildren)
	return result
}

func (p *Placer) searchOne(ctx context.Context, b Backend, owner children.Owner) (hasNamespace, hasChildren bool, err error) {
	if err := errors.Join(b.Health.Err(), p.failures.of(b.Name)); err != nil {
		return false, false, fmt.Errorf("backend %q: %w", b.Name, err)
	}
	searchCtx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	hasNamespace, err = b.For(nil).HasNamespaceOf(searchCtx, owner)
	if err != nil && ctx.Err() == nil {
		p.failures.note(b.Name, err)
	}
	if hasNamespace {
		hasChildren, err = p.hasChildren(ctx, b, owner)
	}
	if err != nil {
		return false, false, fmt.Errorf("backend %q: %w", b.Name, err)
	}
	return hasNamespace, hasChildren, nil
}

// hasChildren reports whether a backend has children of any object in the owner's namespace.
func (p *Placer) hasChildren(ctx context.Context, b Backend, owner children.Owner) (bool, error) {
	p.useInAllControllers(owner.Export, b.Name)
	return b.For(nil).HasChildrenOfNamespace(ctx, owner)
}

// recentFailures remembers which backends have just failed a search.
type recentFailures struct {
	mu        sync.Mutex
	byBackend map[string]failure
}

type failure struct {
	err error
	at  time.Time
}

func (f *recentFailures) note(backend string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byBackend == nil {
		f.byBackend = map[string]failure{}
	}
	f.byBackend[backend] = failure{err: err, at: time.Now()}
}

func (f *recentFailures) of(backend string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if last := f.byBackend[backend]; time.Since(last.at) < failureMemory {
		return last.err
	}
	return nil
}

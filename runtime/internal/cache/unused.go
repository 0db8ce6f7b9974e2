package cache

import (
	"context"
	"slices"
	"time"
)

// sweepPeriod is how often unused informers are stopped. One runs for one to two periods after its last use.
const sweepPeriod = 10 * time.Minute

// Pin keeps the informer running for as long as its set of Informers.
func (i *Informer) Pin() { i.isPinned.Store(true) }

// SetRequired names the kinds whose informers must keep running, even without handlers and reads.
func (s *Informers) SetRequired(kinds []Kind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.required = kinds
}

// getForUse is Get for a caller that is about to read from the informer, or to subscribe to it.
func (s *Informers) getForUse(kind Kind) *Informer {
	s.mu.RLock()
	defer s.mu.RUnlock()
	i := s.byKind[kind]
	if i != nil && !i.wasUsed.Load() {
		i.wasUsed.Store(true)
	}
	return i
}

// scheduleSweep uses a timer, so that an endpoint needs no goroutine for its sweeps.
func (s *Informers) scheduleSweep() {
	ctx, done := context.WithTimeout(s.ctx, sweepPeriod)
	context.AfterFunc(ctx, func() {
		done()
		if s.ctx.Err() == nil {
			s.stopUnused()
			s.scheduleSweep()
		}
	})
}

// stopUnused stops and forgets each informer that has had no handler and no read since the previous sweep.
func (s *Informers) stopUnused() {
	// An informer's own lock is not taken under that of the set, because handlers take them in the other order.
	for _, i := range s.All() {
		if i.HasHandlers() || i.isPinned.Load() {
			i.wasUsed.Store(true)
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for kind, i := range s.byKind {
		if wasUsed := i.wasUsed.Swap(false); wasUsed || slices.Contains(s.required, kind) {
			continue
		}
		i.log.V(1).Info("Stopping an informer that nothing uses")
		i.stop()
		delete(s.byKind, kind)
	}
}

package cache

import (
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
)

// Subscribe adds a handler for one cluster. The handler first receives an initial event for each object
// that the cluster has now, and then each change.
func (s *Store) Subscribe(cluster logicalcluster.Name, h Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.ensureCluster(cluster)
	c.handlers = append(c.handlers, h)
	s.handlerCount++
	c.sendInitialEvents(h)
	for key := range c.undecodable {
		notifyUndecodable(h, key)
	}
}

// Unsubscribe removes a handler. Once it returns, the handler is not called again.
func (s *Store) Unsubscribe(cluster logicalcluster.Name, h Handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.clusters[cluster]
	if c == nil {
		return
	}
	i := slices.Index(c.handlers, h)
	if i < 0 {
		return
	}
	c.handlers = slices.Delete(c.handlers, i, i+1)
	s.handlerCount--
	s.deleteIfEmpty(cluster, c)
}

// HasHandlers reports whether any cluster has a handler.
func (s *Store) HasHandlers() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.handlerCount > 0
}

// Resync sends h an update for each object of a cluster, with the same state as Old and New.
func (s *Store) Resync(cluster logicalcluster.Name, h Handler) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	c := s.clusters[cluster]
	if c == nil {
		return
	}
	for e := range c.entries.all() {
		obj := e.object()
		h.Handle(Event{Old: obj, OldIsPartial: e.isPartial, New: obj, NewIsPartial: e.isPartial, Initial: true})
	}
}

// Replay sends the initial events of a cluster again, to those of its handlers that match.
func (s *Store) Replay(cluster logicalcluster.Name, matches func(Handler) bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	c := s.clusters[cluster]
	if c == nil {
		return
	}
	for _, h := range c.handlers {
		if matches(h) {
			c.sendInitialEvents(h)
		}
	}
}

func (c *clusterStore) sendInitialEvents(h Handler) {
	for e := range c.entries.all() {
		h.Handle(Event{New: e.object(), NewIsPartial: e.isPartial, Initial: true})
	}
}

func (c *clusterStore) dispatch(event Event) {
	for _, h := range c.handlers {
		h.Handle(event)
	}
}

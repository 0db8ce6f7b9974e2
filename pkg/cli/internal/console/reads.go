package console

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"github.com/bindery-kcp/bindery/pkg/cli/internal/fleet"
)

const (
	// firstReadWait is how long a request waits for something that has never been read. It then says that it is loading.
	firstReadWait = 2 * time.Second
	readTimeout   = 2 * time.Minute
	// idleFactor keeps a slow read from running for more than a tenth of the time.
	idleFactor = 10
	keptReads  = 1000
)

// sharedReads holds the latest result of each read, for all requests.
type sharedReads struct {
	ctx     context.Context
	mu      sync.Mutex
	entries *lru.Cache
}

func newSharedReads(ctx context.Context) *sharedReads {
	return &sharedReads{ctx: ctx, entries: lru.New(keptReads)}
}

// A result is the outcome of a read. After a failure, it still has the last value that was read.
type result[T any] struct {
	value T
	// at is when value was read, or zero.
	at  time.Time
	err error
}

type readEntry[T any] struct {
	result[T]
	// next is when to read again.
	next time.Time
	// running is closed when the read under way ends. It is nil if there is none.
	running chan struct{}
}

// read returns the latest result for a key. If that is older than maxAge, it calls load, unless another request has.
func read[T any](s *sharedReads, key string, maxAge time.Duration, load func(context.Context) (T, error)) result[T] {
	s.mu.Lock()
	cached, _ := s.entries.Get(key)
	entry, exists := cached.(*readEntry[T])
	if !exists {
		entry = &readEntry[T]{result: result[T]{err: fleet.ErrLoading}}
		s.entries.Add(key, entry)
	}
	isOutdated := time.Since(entry.next) > firstReadWait+maxAge
	if entry.running == nil && time.Now().After(entry.next) {
		entry.running = make(chan struct{})
		go refresh(s, entry, maxAge, load)
	}
	running := entry.running
	s.mu.Unlock()

	// A page that is open keeps its results fresh. One that is opened after a long time should not show the old ones.
	if running != nil && isOutdated {
		select {
		case <-running:
		case <-time.After(firstReadWait):
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	current := entry.result
	if isOutdated && entry.running != nil && current.err == nil {
		current.err = fleet.ErrLoading
	}
	return current
}

func refresh[T any](s *sharedReads, entry *readEntry[T], maxAge time.Duration, load func(context.Context) (T, error)) {
	ctx, cancel := context.WithTimeout(s.ctx, readTimeout)
	defer cancel()
	began := time.Now()
	var value T
	err := errors.New("the code that reads it has panicked")
	defer func() {
		_ = recover() // Its value could hold anything, so the page does not show it.
		s.mu.Lock()
		defer s.mu.Unlock()
		entry.err = err
		if err == nil {
			entry.value = value
			entry.at = began
		}
		entry.next = time.Now().Add(max(maxAge, min(idleFactor*time.Since(began), readTimeout)))
		close(entry.running)
		entry.running = nil
	}()
	value, err = load(ctx)
}

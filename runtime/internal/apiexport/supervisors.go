// Package apiexport supervises the APIExports that a manager serves, each on its own.
package apiexport

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

// Options say where the exports are.
type Options struct {
	Shared endpoint.Shared
	// Server reaches the kcp, and Workspace is the provider's workspace on it.
	Server    *transport.Pool
	Workspace logicalcluster.Path
	Scope     Scope
	Table     *tenant.Table
	Log       logr.Logger
}

// A Set runs a supervisor for each export that is named or matches a selector.
type Supervisors struct {
	Options
	running async.Group

	mu sync.Mutex
	// ctx is nil before Start.
	ctx context.Context
	// named is true for an export that was asked for, and false for one that was withdrawn.
	named       map[string]bool
	selections  map[string]*selection
	supervisors map[string]*supervisor
	// stopping has the supervisors that are on their way out.
	stopping map[string]*supervisor
	kinds    map[string][]cache.Kind
}

type selection struct {
	cancel  context.CancelFunc
	matches sets.Set[string]
	err     error
}

// NewSet returns a Set that serves nothing until Start.
func NewSupervisors(opts Options) *Supervisors {
	return &Supervisors{
		Options: opts, named: map[string]bool{}, selections: map[string]*selection{},
		supervisors: map[string]*supervisor{}, stopping: map[string]*supervisor{}, kinds: map[string][]cache.Kind{},
	}
}

// Start serves the exports until ctx ends.
func (s *Supervisors) Start(ctx context.Context) {
	s.change(func() { s.ctx = ctx })
}

// Wait returns when all that Start set going has ended.
func (s *Supervisors) Wait() { s.running.Close() }

// Serve adds an export by name.
func (s *Supervisors) Serve(name string) {
	s.change(func() { s.named[name] = true })
}

// Withdraw stops an export, also one that a selector matches, and returns once its tenants are released.
func (s *Supervisors) Withdraw(name string) {
	s.change(func() { s.named[name] = false })
	s.mu.Lock()
	last := s.stopping[name]
	s.mu.Unlock()
	if last != nil {
		<-last.done
	}
}

// ServeMatching adds the exports that a label selector matches, now and later.
func (s *Supervisors) ServeMatching(selector string) {
	s.change(func() {
		if s.selections[selector] == nil {
			s.selections[selector] = &selection{err: listwatch.ErrPending}
		}
	})
}

// WithdrawMatching undoes ServeMatching.
func (s *Supervisors) WithdrawMatching(selector string) {
	s.change(func() {
		if sel := s.selections[selector]; sel != nil && sel.cancel != nil {
			sel.cancel()
		}
		delete(s.selections, selector)
	})
}

// Require has a kind listed on each endpoint of an export, and makes the export
// unhealthy while it cannot be.
func (s *Supervisors) Require(name string, kind cache.Kind) (release func()) {
	edit := func(change func([]cache.Kind) []cache.Kind) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.kinds[name] = change(slices.Clone(s.kinds[name]))
		if sup := s.supervisors[name]; sup != nil {
			sup.changed.Notify()
		}
	}
	edit(func(kinds []cache.Kind) []cache.Kind { return append(kinds, kind) })
	return sync.OnceFunc(func() {
		edit(func(kinds []cache.Kind) []cache.Kind {
			i := slices.Index(kinds, kind)
			return slices.Delete(kinds, i, i+1)
		})
	})
}

func (s *Supervisors) wanted(name string) []cache.Kind {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kinds[name]
}

// Health has one line for each export or selector that fails.
func (s *Supervisors) Health() error {
	s.mu.Lock()
	var errs []error
	for _, selector := range slices.Sorted(maps.Keys(s.selections)) {
		if err := s.selections[selector].err; err != nil {
			errs = append(errs, fmt.Errorf("exports matching %q in %s: %w", selector, s.Workspace, err))
		}
	}
	supervisors := maps.Clone(s.supervisors)
	s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(supervisors)) {
		if err := supervisors[name].health(); err != nil {
			errs = append(errs, fmt.Errorf("export %q in %s: %w", name, s.Workspace, err))
		}
	}
	return errors.Join(errs...)
}

// change applies an edit, and then starts and stops what follows from it.
func (s *Supervisors) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
	if s.ctx == nil {
		return
	}
	want := sets.New[string]()
	for selector, sel := range s.selections {
		if sel.cancel == nil {
			s.startSelection(selector, sel)
		}
		maps.Copy(want, sel.matches)
	}
	for name, served := range s.named {
		if want.Insert(name); !served {
			want.Delete(name)
		}
	}
	for name, sup := range s.supervisors {
		if !want.Has(name) {
			sup.cancel()
			s.stopping[name] = sup
			delete(s.supervisors, name)
		}
	}
	for name := range want {
		if s.supervisors[name] == nil {
			s.startSupervisor(name)
		}
	}
}

func (s *Supervisors) startSupervisor(name string) {
	ctx, cancel := context.WithCancel(s.ctx)
	sup := &supervisor{
		set: s, name: name, cancel: cancel, changed: async.NewSignal(), done: make(chan struct{}),
		stage: listwatch.ErrPending, shards: map[string]*shard{},
	}
	previous := s.stopping[name]
	started := s.running.Go(func() {
		if previous != nil {
			<-previous.done
		}
		sup.run(ctx)
		close(sup.done)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.stopping[name] == sup {
			delete(s.stopping, name)
		}
	})
	if started {
		s.supervisors[name] = sup
	}
}

func (s *Supervisors) startSelection(selector string, sel *selection) {
	ctx, cancel := context.WithCancel(s.ctx)
	sel.cancel = cancel
	mirror := &listwatch.SnapshotSink[*metav1.PartialObjectMetadata]{Changed: async.NewSignal()}
	s.running.Go(func() { s.watchMatching(ctx, selector, mirror) })
	s.running.Go(func() {
		var trouble telemetry.FailureLog
		for {
			select {
			case <-ctx.Done():
				return
			case <-mirror.Changed:
			}
			exports, err := mirror.Snapshot()
			if err = explain("apiexports", err); !errors.Is(err, listwatch.ErrPending) {
				trouble.Record(s.Log.WithValues("selector", selector), "Looking for exports", err)
			}
			s.change(func() {
				sel.err, sel.matches = err, sets.New[string]()
				for _, export := range exports {
					sel.matches.Insert(export.Name)
				}
			})
		}
	})
}

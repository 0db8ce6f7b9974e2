package apiexport

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
)

// A selection is the watch for the exports that match one label selector. The lock of Supervisors guards it.
type selection struct {
	// cancel is nil until the watch has been started.
	cancel  context.CancelFunc
	matches sets.Set[string]
	health  error
}

// ServeMatching serves each export for as long as it matches a label selector.
func (s *Supervisors) ServeMatching(selector string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.selections[selector] == nil {
		s.selections[selector] = &selection{health: listwatch.ErrPending}
	}
	s.sync()
}

// WithdrawMatching undoes ServeMatching.
func (s *Supervisors) WithdrawMatching(selector string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sel := s.selections[selector]; sel != nil && sel.cancel != nil {
		sel.cancel()
	}
	delete(s.selections, selector)
	s.sync()
}

func (s *Supervisors) startSelection(selector string, sel *selection) {
	ctx, cancel := context.WithCancel(s.ctx)
	sel.cancel = cancel
	exports := &listwatch.SnapshotSink[*metav1.PartialObjectMetadata]{Changed: async.NewSignal()}
	s.goroutines.Go(func() { s.watchMatchingExports(ctx, selector, exports) })
	s.goroutines.Go(func() { s.followSelection(ctx, selector, sel, exports) })
}

// followSelection updates the supervisors each time that the matching exports change.
func (s *Supervisors) followSelection(
	ctx context.Context, selector string, sel *selection, exports *listwatch.SnapshotSink[*metav1.PartialObjectMetadata],
) {
	log := s.Log.WithValues("selector", selector)
	var failures telemetry.FailureLog
	for {
		select {
		case <-ctx.Done():
			return
		case <-exports.Changed:
		}
		matching, err := exports.Snapshot()
		err = explainWatchError("apiexports", err)
		if !errors.Is(err, listwatch.ErrPending) {
			failures.Record(log, "Looking for exports", err)
		}
		names := sets.New[string]()
		for _, export := range matching {
			names.Insert(export.Name)
		}

		s.mu.Lock()
		sel.matches = names
		sel.health = err
		s.sync()
		s.mu.Unlock()
	}
}

package apiexport

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
)

// Health returns nil if all exports are being served. Otherwise it returns one line for each selector and
// each export that fails.
func (s *Supervisors) Health() error {
	var errs []error
	s.mu.Lock()
	for _, selector := range slices.Sorted(maps.Keys(s.selections)) {
		if err := s.selections[selector].health; err != nil {
			errs = append(errs, fmt.Errorf("exports matching %q in %s: %w", selector, s.Workspace, err))
		}
	}
	running := maps.Clone(s.running)
	s.mu.Unlock()

	for _, export := range slices.Sorted(maps.Keys(running)) {
		if err := running[export].health(); err != nil {
			errs = append(errs, fmt.Errorf("export %q in %s: %w", export, s.Workspace, err))
		}
	}
	return errors.Join(errs...)
}

func (s *supervisor) health() error {
	s.mu.Lock()
	errs := []error{s.urlsErr, s.probeErr}
	shards := s.shards
	s.mu.Unlock()

	required := s.parent.kindsRequiredOf(s.export)
	for _, url := range slices.Sorted(maps.Keys(shards)) {
		if err := shards[url].health(required); err != nil {
			errs = append(errs, fmt.Errorf("endpoint %s: %w", url, err))
		}
	}
	return joinOnOneLine(errs)
}

func (s *shard) health(required []cache.Kind) error {
	if err := s.bindings.Err(); err != nil {
		return err
	}
	var errs []error
	for _, kind := range required {
		if s.Informers.Get(kind) == nil {
			errs = append(errs, fmt.Errorf("kind %s: %w", kind, listwatch.ErrPending))
		}
	}
	for _, informer := range s.Informers.All() {
		if err := s.informerHealth(informer, slices.Contains(required, informer.Kind)); err != nil {
			errs = append(errs, fmt.Errorf("kind %s: %w", informer.Kind, err))
		}
	}
	return joinOnOneLine(errs)
}

// informerHealth returns an informer's error, unless that does not keep any tenant from being served.
func (s *shard) informerHealth(informer *cache.Informer, isRequired bool) error {
	err := informer.Err()
	if err == nil {
		return nil
	}
	// kcp answers 404 for a kind that no workspace on the shard binds.
	if errors.Is(err, cache.ErrIdleShard) && (s.bindings.IsIdle() || informer.IsUnboundForeignKind()) {
		return nil
	}
	if isRequired {
		return err
	}
	// A multicluster-runtime controller watches its kinds in all exports, including those that lack them.
	if errors.Is(err, cache.ErrNotServed) {
		return nil
	}
	// An informer without handlers only answers reads, and each read returns the error to its caller.
	if !informer.HasHandlers() {
		return nil
	}
	return err
}

// joinOnOneLine is like errors.Join, but separates the errors with semicolons.
func joinOnOneLine(errs []error) error {
	var joined error
	for _, err := range errs {
		if joined == nil {
			joined = err
		} else if err != nil {
			joined = fmt.Errorf("%w; %w", joined, err)
		}
	}
	return joined
}

// publishGrace is how long after the start a missing export or slice is not logged.
const publishGrace = 30 * time.Second

// A healthLog logs the changes of one export's health.
type healthLog struct {
	log            logr.Logger
	startedAt      time.Time
	hasBeenHealthy bool
	failures       telemetry.FailureLog
}

// record logs the export's health if that is news. The states that every start passes through are logged
// only if pastGrace is true.
func (l *healthLog) record(health error, pastGrace bool) {
	isStarting := errors.Is(health, listwatch.ErrPending) || errors.Is(health, cache.ErrIdleShard)
	// "serve" publishes while the manager starts, so at first the export and its slice may be missing.
	mayBePublishing := !l.hasBeenHealthy && (errors.Is(health, errNoExport) || errors.Is(health, kcpapi.ErrNoSlice))
	if (isStarting && !pastGrace) || (mayBePublishing && time.Since(l.startedAt) < publishGrace) {
		return
	}
	if health == nil && !l.hasBeenHealthy {
		l.hasBeenHealthy = true
		l.failures = telemetry.FailureLog{}
		l.log.Info("Serving the export")
		return
	}
	l.failures.Record(l.log, "Serving the export", health)
}

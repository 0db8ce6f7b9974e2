package apiexport

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
)

// startupGrace is how long an export may be in one of the states that every start passes through before
// that is logged.
const startupGrace = 8 * time.Second

var errNoExport = errors.New("the APIExport does not exist; publish it, or check its name")

// A supervisor serves one export. It watches the APIExport and its endpoint slices, and runs one shard for
// each URL in them.
type supervisor struct {
	parent *Supervisors
	export string
	// changed is notified when the export, its slices or the health of a shard may have changed.
	changed async.Signal
	// probesChanged is notified when the export, its URLs or its shards have changed.
	probesChanged async.Signal
	cancel        context.CancelFunc
	done          chan struct{}
	lists         sharedLists

	mu sync.Mutex
	// urlsErr says why the URLs are unknown or may be out of date.
	urlsErr error
	// probeErr is a mistake that runProbes has found.
	probeErr error
	// shards is keyed by URL. The map is replaced, never modified.
	shards map[string]*shard
	// allURLs includes the URLs that are outside this replica's scope.
	allURLs []string
	claims  []apisv1alpha1.PermissionClaim
	// synced is the export that the shards were last brought in line with, or nil.
	synced *apisv1alpha1.APIExport

	// lastExport and steeredBy are used only by run.
	lastExport *apisv1alpha1.APIExport
	steeredBy  *apisv1alpha1.APIExport
}

func newSupervisor(parent *Supervisors, export string, cancel context.CancelFunc) *supervisor {
	return &supervisor{
		parent:        parent,
		export:        export,
		changed:       async.NewSignal(),
		probesChanged: async.NewSignal(),
		cancel:        cancel,
		done:          make(chan struct{}),
		urlsErr:       listwatch.ErrPending,
		shards:        map[string]*shard{},
	}
}

// run serves the export until ctx ends, and then closes its shards.
func (s *supervisor) run(ctx context.Context) {
	log := s.parent.Log.WithValues("export", s.export)
	ctx = logr.NewContext(ctx, log)
	removeGauges := s.addGauges()
	defer removeGauges()

	var watches async.Group
	defer watches.Close()
	exports := &listwatch.SnapshotSink[*apisv1alpha1.APIExport]{Changed: s.changed}
	endpointSlices := s.parent.newSliceWatch(s.export, s.changed)
	watches.Go(func() { s.parent.watchExport(ctx, s.export, exports) })
	watches.Go(func() { endpointSlices.reflector.Run(ctx) })
	watches.Go(func() { s.runProbes(ctx) })

	report := healthLog{log: log, startedAt: time.Now()}
	// graceOver fires once the export has been unhealthy for startupGrace. It is nil while it is healthy.
	graceOver := time.After(startupGrace)
	for {
		pastGrace := false
		select {
		case <-ctx.Done():
			_ = s.syncShards(ctx, nil, nil, nil) // Closing shards cannot fail.
			return
		case <-s.changed:
		case <-graceOver:
			graceOver = nil
			pastGrace = true
		}

		urlsErr := s.sync(ctx, exports, endpointSlices)
		s.mu.Lock()
		s.urlsErr = urlsErr
		s.mu.Unlock()
		if pastGrace && errors.Is(urlsErr, kcpapi.ErrNoSlice) {
			endpointSlices.retryWatchingAll()
		}

		health := s.health()
		if health == nil {
			graceOver = nil
		} else if graceOver == nil {
			graceOver = time.After(startupGrace)
		}
		report.record(health, pastGrace)
	}
}

// sync opens and closes shards to match the export and slices that were last seen. It returns an error if
// the URLs are unknown or may be out of date. A failing watch closes nothing: its last state is kept.
func (s *supervisor) sync(ctx context.Context, exports *listwatch.SnapshotSink[*apisv1alpha1.APIExport], endpointSlices *sliceWatch) error {
	found, exportWatchErr := exports.Snapshot()
	allSlices, sliceWatchErr := endpointSlices.Snapshot()

	var export *apisv1alpha1.APIExport
	var claims []apisv1alpha1.PermissionClaim
	var inScope, all kcpapi.Endpoints
	if len(found) > 0 {
		export = found[0]
		s.steer(ctx, export) // This comes before the shards are opened, so that no paused tenant is ever reconciled.
		claims = export.Spec.PermissionClaims
		inScope = kcpapi.EndpointsOf(export, allSlices, s.parent.Scope)
		all = kcpapi.EndpointsOf(export, allSlices, kcpapi.Scope{})
	}
	s.mu.Lock()
	hasChanged := export != s.synced || !slices.Equal(all.URLs, s.allURLs)
	s.allURLs = all.URLs
	s.claims = claims
	s.mu.Unlock()

	shardsBefore := s.currentShards()
	ofOtherPartitions := s.urlsOfOtherPartitions(export, allSlices, all.Partitions)
	openErr := s.syncShards(ctx, export, inScope.URLs, ofOtherPartitions)
	s.mu.Lock()
	s.synced = export
	s.mu.Unlock()
	if hasChanged || !maps.Equal(shardsBefore, s.currentShards()) {
		s.probesChanged.Notify()
	}

	switch {
	case exportWatchErr != nil:
		return explainWatchError("apiexports", exportWatchErr)
	case export == nil:
		return errNoExport
	case sliceWatchErr != nil:
		return explainWatchError("apiexportendpointslices", sliceWatchErr)
	case errors.Is(inScope.Err, kcpapi.ErrSliceNotFilled):
		return errors.Join(pendingError{inScope.Err}, openErr)
	default:
		return errors.Join(inScope.Err, openErr)
	}
}

// urlsOfOtherPartitions returns the URLs in the slices that name a partition other than this replica's.
func (s *supervisor) urlsOfOtherPartitions(
	export *apisv1alpha1.APIExport,
	allSlices []*apisv1alpha1.APIExportEndpointSlice,
	partitions sets.Set[string],
) sets.Set[string] {
	urls := sets.New[string]()
	for partition := range partitions {
		namesAnother := partition != "" && partition != s.parent.Scope.Partition
		if !namesAnother {
			continue
		}
		endpoints := kcpapi.EndpointsOf(export, allSlices, kcpapi.Scope{Partition: partition})
		urls.Insert(endpoints.URLs...)
	}
	return urls
}

// A pendingError is a state that every start passes through. It matches listwatch.ErrPending.
type pendingError struct{ error }

func (pendingError) Is(target error) bool { return target == listwatch.ErrPending }

package apiexport

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// grace is how long the states that every start passes through stay out of the log.
const grace = 8 * time.Second

// A supervisor serves one export: it follows the APIExport and its slices, and
// runs one endpoint for each URL in them.
type supervisor struct {
	set     *Supervisors
	name    string
	changed async.Signal
	cancel  context.CancelFunc
	done    chan struct{}

	mu     sync.Mutex
	stage  error // why the URLs are unknown or may be out of date
	shards map[string]*shard
	// everywhere has the URLs of all shards, in or out of scope.
	everywhere []string
	claims     []apisv1alpha1.PermissionClaim

	// last is the export as run saw it last, and aside notes a scope that matches no URL.
	last  *apisv1alpha1.APIExport
	aside telemetry.FailureLog
}

// A shard is an endpoint at work.
type shard struct {
	*endpoint.Endpoint
	roster *tenant.BindingWatcher
}

func (s *supervisor) run(ctx context.Context) {
	log := s.set.Log.WithValues("export", s.name)
	ctx = logr.NewContext(ctx, log)
	defer s.measure()()
	var watches async.Group
	defer watches.Close()
	exports := &listwatch.SnapshotSink[*apisv1alpha1.APIExport]{Changed: s.changed}
	endpointSlices := s.set.newSliceWatch(s.name, s.changed)
	watches.Go(func() { s.set.watchExport(ctx, s.name, exports) })
	watches.Go(func() { endpointSlices.loop.Run(ctx) })

	var trouble telemetry.FailureLog
	recheck := time.After(grace) // nil while all is well
	announced := false
	for {
		lasting := false
		select {
		case <-ctx.Done():
			_ = s.setShards(ctx, nil, nil) // Only opening one can fail.
			return
		case <-s.changed:
		case <-recheck:
			recheck, lasting = nil, true
		}
		stage := s.follow(ctx, exports, endpointSlices)
		s.mu.Lock()
		s.stage = stage
		s.mu.Unlock()
		if lasting && errors.Is(stage, errNoSlice) {
			endpointSlices.widen()
		}
		err := s.health()
		if err == nil {
			recheck = nil
		} else if recheck == nil {
			recheck = time.After(grace)
		}
		switch {
		case !lasting && (errors.Is(err, listwatch.ErrPending) || errors.Is(err, cache.ErrIdleShard)):
		case err == nil && !announced:
			announced, trouble = true, telemetry.FailureLog{}
			log.Info("Serving the export")
		default:
			trouble.Record(log, "Serving the export", err)
		}
	}
}

// follow brings the endpoints in line with what was last seen. A failing watch
// changes nothing: its mirror keeps the last state.
func (s *supervisor) follow(ctx context.Context, exports *listwatch.SnapshotSink[*apisv1alpha1.APIExport], endpointSlices *sliceWatch) error {
	found, exportErr := exports.Snapshot()
	all, sliceErr := endpointSlices.Snapshot()
	var export *apisv1alpha1.APIExport
	var urls, everywhere []string
	stage := errors.New("the APIExport does not exist; publish it, or check its name")
	if len(found) > 0 {
		export = found[0]
		urls, stage = s.set.Scope.urlsOf(export, all)
		everywhere, _ = Scope{}.urlsOf(export, all)
	}
	s.mu.Lock()
	if s.everywhere, s.claims = everywhere, nil; export != nil {
		s.claims = export.Spec.PermissionClaims
	}
	s.mu.Unlock()
	// That is what a shard without bindings looks like, but also what a mistyped one does.
	var unmatched error
	if s.set.Scope.Host != "" && len(urls) == 0 && len(everywhere) > 0 {
		unmatched = fmt.Errorf("none of %v is on %s; it has no tenant yet, or its address is wrong", everywhere, s.set.Scope.Host)
	}
	s.aside.Record(logr.FromContextOrDiscard(ctx), "Finding the shard's endpoint", unmatched)
	openErr := s.setShards(ctx, export, urls)
	switch {
	case exportErr != nil:
		return explain("apiexports", exportErr)
	case sliceErr != nil && export != nil:
		return explain("apiexportendpointslices", sliceErr)
	}
	return errors.Join(stage, openErr)
}

func (s *supervisor) setShards(ctx context.Context, export *apisv1alpha1.APIExport, urls []string) error {
	s.mu.Lock()
	shards := maps.Clone(s.shards)
	s.mu.Unlock()
	for url, running := range shards {
		// An export that was made anew may have another identity, and with it other objects.
		if !slices.Contains(urls, url) || export.UID != s.last.UID {
			running.Close()
			delete(shards, url)
			continue
		}
		if export.ResourceVersion != s.last.ResourceVersion {
			running.Informers.Retry(cache.ErrNotServed)
		}
		if !slices.Equal(export.Spec.LatestResourceSchemas, s.last.Spec.LatestResourceSchemas) {
			running.Informers.NoteSchemaChange()
		}
	}
	s.last = export
	var errs []error
	for _, url := range urls {
		if shards[url] == nil {
			e, err := endpoint.Open(ctx, s.set.Shared, endpoint.Address{URL: url, Export: s.name, ExportCluster: logicalcluster.From(export)}, s.changed)
			if err != nil {
				errs = append(errs, fmt.Errorf("endpoint %s: %w", url, err))
				continue
			}
			r := tenant.NewBindingWatcher(tenant.BindingWatcherOptions{Endpoint: e, Table: s.set.Table, Server: s.set.Server, Changed: s.changed})
			e.Go(r.Run)
			if justChanged(export) {
				e.Informers.NoteSchemaChange()
			}
			shards[url] = &shard{e, r}
		}
		shards[url].Informers.SetForeignResources(borrowedBy(export))
		// Kinds are listed beside the bindings, not after them.
		for _, kind := range s.set.wanted(s.name) {
			_, err := shards[url].Informers.GetOrStart(kind)
			errs = append(errs, err)
		}
	}
	s.mu.Lock()
	s.shards = shards
	s.mu.Unlock()
	return errors.Join(errs...)
}

// justChanged is true of an export that may still be moving to a schema that it got before this process looked.
func justChanged(export *apisv1alpha1.APIExport) bool {
	// Generation 2 is kcp filling in the identity.
	return export.Generation > 2 && slices.ContainsFunc(export.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "" && entry.Time != nil && time.Since(entry.Time.Time) < 30*time.Second
	})
}

func (s *supervisor) health() error {
	s.mu.Lock()
	errs, shards := []error{s.stage}, s.shards
	s.mu.Unlock()
	wanted := s.set.wanted(s.name)
	for _, url := range slices.Sorted(maps.Keys(shards)) {
		if err := shards[url].health(wanted); err != nil {
			errs = append(errs, fmt.Errorf("endpoint %s: %w", url, err))
		}
	}
	return joinLine(errs)
}

func (s *shard) health(wanted []cache.Kind) error {
	if err := s.roster.Err(); err != nil {
		return err
	}
	var errs []error
	for _, kind := range wanted {
		if s.Informers.Get(kind) == nil {
			errs = append(errs, fmt.Errorf("kind %s: %w", kind, listwatch.ErrPending))
		}
	}
	for _, i := range s.Informers.All() {
		err, required := i.Err(), slices.Contains(wanted, i.Kind)
		switch {
		case err == nil:
		case errors.Is(err, cache.ErrIdleShard) && (s.roster.IsIdle() || i.IsUnboundForeignKind()):
		// Plain controllers watch their kinds on every export, and a failing read tells its caller.
		case !required && (errors.Is(err, cache.ErrNotServed) || !i.HasHandlers()):
		default:
			errs = append(errs, fmt.Errorf("kind %s: %w", i.Kind, err))
		}
	}
	return joinLine(errs)
}

// borrowedBy returns the claimed resources that other exports offer.
func borrowedBy(export *apisv1alpha1.APIExport) (resources []schema.GroupResource) {
	for _, claim := range export.Spec.PermissionClaims {
		if claim.IdentityHash != "" {
			resources = append(resources, schema.GroupResource{Group: claim.Group, Resource: claim.Resource})
		}
	}
	return resources
}

// joinLine is errors.Join for a message that has to stay on one line.
func joinLine(errs []error) (joined error) {
	for _, err := range errs {
		if joined == nil {
			joined = err
		} else if err != nil {
			joined = fmt.Errorf("%w; %w", joined, err)
		}
	}
	return joined
}

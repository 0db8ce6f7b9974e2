package export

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
	conditionsv1alpha1 "github.com/kcp-dev/sdk/apis/third_party/conditions/apis/conditions/v1alpha1"
	"github.com/kcp-dev/sdk/apis/third_party/conditions/util/conditions"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bindery-kcp/bindery/internal/workspace"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/informer"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/logs"
	"github.com/bindery-kcp/bindery/runtime/internal/roster"
	"github.com/bindery-kcp/bindery/runtime/internal/task"
)

// grace is how long the states that every start passes through stay out of the log.
const grace = 8 * time.Second

var errNoSlice = errors.New("no APIExportEndpointSlice in the workspace refers to it; create one, as \"bindery publish\" does")

// A supervisor serves one export: it follows the APIExport and its slices, and
// runs one endpoint for each URL in them.
type supervisor struct {
	set     *Set
	name    string
	changed task.Signal
	cancel  context.CancelFunc
	done    chan struct{}

	mu      sync.Mutex
	stage   error // why the URLs are unknown or may be out of date
	shards  map[string]*shard
	uid     types.UID
	version string
}

// A shard is an endpoint at work.
type shard struct {
	*endpoint.Endpoint
	roster *roster.Roster
}

func (s *supervisor) run(ctx context.Context) {
	log := s.set.Log.WithValues("export", s.name)
	ctx = logr.NewContext(ctx, log)
	var watches task.Group
	defer watches.Close()
	exports := &listwatch.Mirror[*apisv1alpha1.APIExport]{Changed: s.changed}
	endpointSlices := s.set.newSliceWatch(s.name, s.changed)
	watches.Go(func() { s.set.watchExport(ctx, s.name, exports) })
	watches.Go(func() { endpointSlices.loop.Run(ctx) })

	var trouble logs.Trouble
	var recheck <-chan time.Time // set while something is wrong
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
		case !lasting && (errors.Is(err, listwatch.ErrPending) || errors.Is(err, informer.ErrIdle)):
		case err == nil && !announced:
			announced, trouble = true, logs.Trouble{}
			log.Info("Serving the export")
		default:
			trouble.Note(log, "Serving the export", err)
		}
	}
}

// follow brings the endpoints in line with what was last seen. A failing watch
// changes nothing: its mirror keeps the last state.
func (s *supervisor) follow(ctx context.Context, exports *listwatch.Mirror[*apisv1alpha1.APIExport], endpointSlices *sliceWatch) error {
	found, exportErr := exports.Snapshot()
	all, sliceErr := endpointSlices.Snapshot()
	var export *apisv1alpha1.APIExport
	var urls []string
	stage := errors.New("the APIExport does not exist; publish it, or check its name")
	if len(found) > 0 {
		export = found[0]
		urls, stage = urlsOf(export, all)
	}
	openErr := s.setShards(ctx, export, urls)
	switch {
	case exportErr != nil:
		return explain("apiexports", exportErr)
	case sliceErr != nil && export != nil:
		return explain("apiexportendpointslices", sliceErr)
	}
	return errors.Join(stage, openErr)
}

// urlsOf takes a slice without URLs for healthy: newer servers list a shard only while it has a binding.
func urlsOf(export *apisv1alpha1.APIExport, all []*apisv1alpha1.APIExportEndpointSlice) (urls []string, err error) {
	err = errNoSlice
	healthy := false
	for _, slice := range all {
		if !workspace.RefersTo(slice.Spec.APIExport, export) {
			continue
		}
		for _, e := range slice.Status.APIExportEndpoints {
			urls = append(urls, e.URL)
		}
		broken := slices.IndexFunc(slice.Status.Conditions, func(c conditionsv1alpha1.Condition) bool {
			return (c.Type == apisv1alpha1.APIExportValid || c.Type == apisv1alpha1.PartitionValid) && conditions.IsFalse(slice, c.Type)
		})
		if broken >= 0 {
			err = fmt.Errorf("its endpoint slice %q is not valid: %s", slice.Name, slice.Status.Conditions[broken].Message)
		} else if len(slice.Status.Conditions) == 0 && len(urls) == 0 {
			err = fmt.Errorf("its endpoint slice %q has no URL: %w", slice.Name, listwatch.ErrPending)
		} else {
			healthy = true
		}
	}
	if healthy {
		err = nil
	}
	return urls, err
}

func (s *supervisor) setShards(ctx context.Context, export *apisv1alpha1.APIExport, urls []string) error {
	s.mu.Lock()
	shards := maps.Clone(s.shards)
	s.mu.Unlock()
	for url, running := range shards {
		// An export that was made anew may have another identity, and with it other objects.
		if !slices.Contains(urls, url) || export.UID != s.uid {
			running.Close()
			delete(shards, url)
		} else if export.ResourceVersion != s.version {
			running.Informers.Retry(informer.ErrNotServed)
		}
	}
	var errs []error
	for _, url := range urls {
		s.uid, s.version = export.UID, export.ResourceVersion
		if shards[url] == nil {
			e, err := endpoint.Open(ctx, s.set.Shared, s.name, url, s.changed)
			if err != nil {
				errs = append(errs, fmt.Errorf("endpoint %s: %w", url, err))
				continue
			}
			r := roster.New(roster.Options{Endpoint: e, ExportCluster: logicalcluster.From(export), Table: s.set.Table, Server: s.set.Server, Changed: s.changed})
			e.Go(r.Run)
			shards[url] = &shard{e, r}
		}
		// Kinds are listed beside the bindings, not after them.
		for _, kind := range s.set.wanted(s.name) {
			_, err := shards[url].Informers.For(kind)
			errs = append(errs, err)
		}
	}
	s.mu.Lock()
	s.shards = shards
	s.mu.Unlock()
	return errors.Join(errs...)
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

func (s *shard) health(wanted []informer.Kind) error {
	if err := s.roster.Err(); err != nil {
		return err
	}
	var errs []error
	for _, kind := range wanted {
		if s.Informers.Running(kind) == nil {
			errs = append(errs, fmt.Errorf("kind %s: %w", kind, listwatch.ErrPending))
		}
	}
	for _, i := range s.Informers.All() {
		err, required := i.Err(), slices.Contains(wanted, i.Kind)
		switch {
		case err == nil:
		case errors.Is(err, informer.ErrIdle) && s.roster.Idle():
		// Plain controllers watch their kinds on every export, and a failing read tells its caller.
		case !required && (errors.Is(err, informer.ErrNotServed) || !i.Watched()):
		default:
			errs = append(errs, fmt.Errorf("kind %s: %w", i.Kind, err))
		}
	}
	return joinLine(errs)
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

package apiexport

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

// recentlyChanged is how long after a change of an export's spec its schemas may still be changing.
const recentlyChanged = 30 * time.Second

// unbindingGrace is how long a shard that has lost its URL stays open, at most. kcp v0.32 removes the URL with the
// shard's last binding, and the slice's update can arrive before the binding's deletion. If the shard were closed
// at once, the tenant would not be seen unbinding, and what it leaves would be held as orphans.
const unbindingGrace = 5 * time.Second

// A shard is an export's endpoint on one kcp shard, with the watcher of its bindings.
type shard struct {
	*endpoint.Endpoint
	bindings *tenant.BindingWatcher
	// lostURLAt is when the shard's URL went from the slices, or zero while it is there. Only syncShards uses it.
	lostURLAt time.Time
}

func (s *supervisor) currentShards() map[string]*shard {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shards
}

// syncShards opens a shard for each URL, and closes the others within unbindingGrace. A shard in ofOtherPartitions
// gets no grace, since other replicas serve it now. export may be nil if there are no URLs.
func (s *supervisor) syncShards(ctx context.Context, export *apisv1alpha1.APIExport, urls []string, ofOtherPartitions sets.Set[string]) error {
	shards := maps.Clone(s.currentShards())
	for url, open := range shards {
		// A recreated export may have another identity, and with it other objects, so its caches start empty.
		isSameExport := export != nil && export.UID == s.lastExport.UID
		switch {
		case isSameExport && slices.Contains(urls, url):
			open.lostURLAt = time.Time{}
			open.exportUpdated(s.lastExport, export)
		case isSameExport && !ofOtherPartitions.Has(url) && open.maySeeUnbinding():
			open.startGrace(s.changed)
			open.exportUpdated(s.lastExport, export)
		default:
			open.Close()
			delete(shards, url)
		}
	}
	s.lastExport = export

	var errs []error
	for _, url := range urls {
		if shards[url] == nil {
			opened, err := s.openShard(ctx, export, url)
			if err != nil {
				errs = append(errs, fmt.Errorf("endpoint %s: %w", url, err))
				continue
			}
			shards[url] = opened
		}
		informers := shards[url].Informers
		informers.SetForeignResources(kcpapi.ForeignResources(export))
		// The informers start without waiting for the first tenant, so that they list in parallel with the bindings.
		required := s.parent.kindsRequiredOf(s.export)
		informers.SetRequired(required)
		for _, kind := range required {
			_, err := informers.GetOrStart(kind)
			errs = append(errs, err)
		}
	}

	s.mu.Lock()
	s.shards = shards
	s.mu.Unlock()
	return errors.Join(errs...)
}

// startGrace begins the grace of a shard that has lost its URL, unless that has begun. At its end, changed is notified.
func (s *shard) startGrace(changed async.Signal) {
	if s.lostURLAt.IsZero() {
		s.lostURLAt = time.Now()
		time.AfterFunc(unbindingGrace, changed.Notify)
	}
}

// maySeeUnbinding reports whether a shard that has lost its URL can still see a binding being deleted.
func (s *shard) maySeeUnbinding() bool {
	isGraceOver := !s.lostURLAt.IsZero() && time.Since(s.lostURLAt) >= unbindingGrace
	return !isGraceOver && !s.bindings.IsIdle() && s.bindings.Err() == nil
}

func (s *supervisor) openShard(ctx context.Context, export *apisv1alpha1.APIExport, url string) (*shard, error) {
	shared := s.parent.Shared
	shared.Credentials = s.parent.credentialsFor(url)
	address := endpoint.Address{URL: url, DialURL: shared.Config.Host, Export: s.export, ExportCluster: logicalcluster.From(export)}
	e, err := endpoint.Open(ctx, shared, address, s.changed)
	if err != nil {
		return nil, err
	}
	bindings := tenant.NewBindingWatcher(tenant.BindingWatcherOptions{
		Endpoint: e,
		Table:    s.parent.Table,
		Server:   s.parent.Server,
		Paths:    s.parent.Paths,
		Changed:  s.changed,
	})
	e.Informers.SetExportSchemas(export.Spec.LatestResourceSchemas)
	e.Go(bindings.Run)
	if specChangedRecently(export) {
		e.Informers.NoteSchemaChange()
	}
	return &shard{Endpoint: e, bindings: bindings}, nil
}

func (s *shard) exportUpdated(before, after *apisv1alpha1.APIExport) {
	if after.ResourceVersion != before.ResourceVersion {
		// The update may have added a schema or a claim for a kind that was not served.
		s.Informers.Retry(cache.ErrNotServed)
	}
	if !slices.Equal(after.Spec.LatestResourceSchemas, before.Spec.LatestResourceSchemas) {
		s.Informers.NoteSchemaChange()
		s.Informers.SetExportSchemas(after.Spec.LatestResourceSchemas)
	}
}

// specChangedRecently reports whether a schema change may have begun just before this process first saw the export.
func specChangedRecently(export *apisv1alpha1.APIExport) bool {
	// Generation 1 is the export's creation, and generation 2 is kcp filling in its identity.
	if export.Generation <= 2 {
		return false
	}
	return slices.ContainsFunc(export.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		isStatusWrite := entry.Subresource != ""
		return !isStatusWrite && entry.Time != nil && time.Since(entry.Time.Time) < recentlyChanged
	})
}

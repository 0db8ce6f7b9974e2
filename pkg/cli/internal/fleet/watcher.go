package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/internal/terminal"
)

const (
	// exportsPeriod is how often the exports and their endpoints are read again.
	exportsPeriod = 2 * time.Second
	// pathLookups is how many paths are looked up in each of those periods.
	pathLookups = 20
)

// ErrLoading means that something has not been listed yet.
var ErrLoading = errors.New("it is being loaded")

// A Watcher follows the exports of a provider workspace, and keeps one watch for each of their resources on each shard.
type Watcher struct {
	Index *Index

	workspace *survey.Workspace
	// knownExports are tried if the credentials may not list exports.
	knownExports []string

	mu      sync.Mutex
	exports []*survey.Export
	// exportsErr says why exports may be out of date.
	exportsErr error
	watches    map[Source]*watch
}

// NewWatcher returns a Watcher, which does nothing until Run.
func NewWatcher(workspace *survey.Workspace, knownExports []string) *Watcher {
	return &Watcher{Index: NewIndex(), workspace: workspace, knownExports: knownExports, exportsErr: ErrLoading, watches: map[Source]*watch{}}
}

// Run watches until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	defer w.syncWatches(ctx, nil)
	for {
		exports, err := w.readExports(ctx)
		if err == nil {
			w.syncWatches(ctx, exports)
		}
		w.mu.Lock()
		w.exportsErr = err
		w.mu.Unlock()

		for _, cluster := range w.Index.takePathless(pathLookups) {
			// Without access to the workspace, it is shown by its cluster ID.
			if path, err := w.workspace.PathOf(ctx, cluster); err == nil {
				w.Index.setPath(cluster, safePath(path))
			}
		}
		if kcpclient.Sleep(ctx, exportsPeriod) != nil {
			return
		}
	}
}

func safePath(path logicalcluster.Path) string { return terminal.Line(fmt.Sprintf("%.253s", path)) }

func (w *Watcher) readExports(ctx context.Context) ([]*survey.Export, error) {
	names, err := w.workspace.ExportNames(ctx, w.knownExports)
	if err != nil {
		return nil, err
	}
	var exports []*survey.Export
	for _, name := range names {
		export, err := w.workspace.Locate(ctx, name)
		if apierrors.IsNotFound(err) {
			continue // It has just been deleted.
		}
		if err != nil {
			return nil, err
		}
		exports = append(exports, export)
	}
	return exports, nil
}

// syncWatches starts and stops watches. Only Run calls it, so it needs the lock only to write.
func (w *Watcher) syncWatches(ctx context.Context, exports []*survey.Export) {
	wanted := map[Source]*watch{}
	unlocated := sets.New[string]()
	for _, export := range exports {
		if export.SliceErr != nil {
			unlocated.Insert(export.Name)
		}
		for _, endpoint := range export.Endpoints {
			for _, schemaName := range append([]string{bindingsSchema}, export.Spec.LatestResourceSchemas...) {
				next := newWatch(w, export, endpoint, schemaName)
				wanted[next.source] = next
			}
		}
	}

	for source, running := range w.watches {
		next := wanted[source]
		// What is out of sight for a moment stays as it was last seen.
		isUnchanged := next != nil && next.export.UID == running.export.UID && next.export.Generation == running.export.Generation
		if isUnchanged || (next == nil && unlocated.Has(source.Export)) {
			wanted[source] = running
			continue
		}
		running.stop()
		if next == nil {
			w.Index.KeepOnly(source, nil)
		}
	}
	for source, next := range wanted {
		if w.watches[source] != next {
			next.start(ctx)
		}
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.watches = wanted
	w.exports = exports
}

// Exports returns the exports with their endpoints, as they were last read. They must not be modified.
func (w *Watcher) Exports() []*survey.Export {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.exports
}

// A Gap is a part of the Index that may be missing or out of date.
type Gap struct {
	// Source has only the fields that are known.
	Source
	Err error
}

// Gaps returns what keeps the Index from being whole and current.
func (w *Watcher) Gaps() []Gap {
	w.mu.Lock()
	defer w.mu.Unlock()
	var gaps []Gap
	if w.exportsErr != nil {
		gaps = append(gaps, Gap{Err: w.exportsErr})
	}
	for _, export := range w.exports {
		if export.SliceErr != nil && !errors.Is(export.SliceErr, kcpapi.ErrSliceNotFilled) {
			gaps = append(gaps, Gap{Source: Source{Export: export.Name}, Err: export.SliceErr})
		}
	}
	for source, running := range w.watches {
		if err := running.err(); err != nil {
			gaps = append(gaps, Gap{Source: source, Err: err})
		}
	}
	slices.SortFunc(gaps, func(a, b Gap) int { return cmp.Compare(fmt.Sprint(a.Source), fmt.Sprint(b.Source)) })
	return gaps
}

package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/instance"
	"github.com/bindery-kcp/bindery/runtime"
)

// A loader runs one instance.Service for each Blueprint that has a version in service.
type loader struct {
	manager  *runtime.Manager
	services map[string]*instance.Service
	// published is a copy of services, for other goroutines.
	published atomic.Pointer[map[string]*instance.Service]
	// retired has the controller for each export whose Blueprint has been deleted.
	retired map[string]*runtime.Registration
	// compiled caches the result for each revision, so that it is compiled only once.
	compiled map[types.UID]compileResult
	// shutdownTasks has the name of each Blueprint whose shutdown task has been added.
	shutdownTasks sets.Set[string]
}

type compileResult struct {
	graph *graph.Graph
	err   error
}

// graphsByVersion has the compiled revisions of one Blueprint.
type graphsByVersion = map[string]*graph.Graph

func newLoader(m *runtime.Manager) *loader {
	return &loader{
		manager:       m,
		services:      map[string]*instance.Service{},
		retired:       map[string]*runtime.Registration{},
		shutdownTasks: sets.New[string](),
	}
}

// load starts, updates and stops Services to match the Blueprints. A Blueprint that fails to load keeps the
// Service that it had, and does not affect the others.
func (l *loader) load(ctx context.Context) error {
	blueprints, revisions, err := listBlueprints(ctx, l.manager.ProviderClient(), client.UnsafeDisableDeepCopy)
	if err != nil {
		return err
	}
	versions, errs := l.compile(revisions)

	// latest has an entry for every Blueprint. The entry is nil if no version is in service.
	latest := map[string]*graph.Graph{}
	blueprintKinds := sets.New[schema.GroupKind]()
	byName := map[string]*v1alpha1.Blueprint{}
	untried := sets.New[string]()
	for _, b := range blueprints {
		byName[b.Name] = &b
		if hasUntriedVersion(&b) {
			untried.Insert(b.Name)
		}
		g := versions[b.Name][b.Status.Version]
		latest[b.Name] = g
		if g != nil {
			blueprintKinds.Insert(g.Kind.GroupKind())
		}
	}

	for name, service := range l.services {
		if _, exists := latest[name]; exists {
			continue
		}
		errs = append(errs, service.Stop(ctx))
		errs = append(errs, l.manager.RemoveTask(ctx, shutdownTaskName(name)))
		errs = append(errs, l.manager.Withdraw(name))
		l.shutdownTasks.Delete(name)
		delete(l.services, name)
	}
	errs = append(errs, l.syncRetired(ctx, latest))

	for _, name := range slices.Sorted(maps.Keys(latest)) {
		// After a restore, the instances' children may have the version that has been applied again. Starting with
		// the restored one would downgrade and prune them.
		mayBeRestored := l.services[name] == nil && untried.Has(name)
		if latest[name] == nil || mayBeRestored {
			continue
		}
		catalog, err := l.catalogOf(byName[name], latest, versions[name])
		if catalog != nil {
			catalog.BlueprintKinds = blueprintKinds
			err = errors.Join(err, l.serve(ctx, name, catalog))
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
	}
	l.published.Store(new(maps.Clone(l.services)))
	return errors.Join(errs...)
}

// serviceOf returns a Blueprint's Service, or nil. It may be called from any goroutine.
func (l *loader) serviceOf(name string) *instance.Service {
	if services := l.published.Load(); services != nil {
		return (*services)[name]
	}
	return nil
}

// hasUntriedVersion reports whether a Blueprint has a new version that the leader has yet to publish or refuse.
func hasUntriedVersion(b *v1alpha1.Blueprint) bool {
	isReconciled := b.Status.ObservedGeneration >= b.Generation
	return b.Spec.Version != b.Status.Version && !isReconciled && b.DeletionTimestamp == nil
}

// compile returns the graphs of the revisions by the name of their Blueprint, and an error for each that is invalid.
func (l *loader) compile(revisions []v1alpha1.BlueprintRevision) (map[string]graphsByVersion, []error) {
	// Rebuilding the cache drops the revisions that have been deleted.
	cached := l.compiled
	l.compiled = map[types.UID]compileResult{}

	slices.SortFunc(revisions, func(a, b v1alpha1.BlueprintRevision) int { return cmp.Compare(a.Name, b.Name) })
	versions := map[string]graphsByVersion{}
	var errs []error
	for _, revision := range revisions {
		result, ok := cached[revision.UID]
		if !ok {
			result.graph, result.err = graph.CompileRevision(revision.Spec)
		}
		l.compiled[revision.UID] = result
		if result.err != nil {
			errs = append(errs, fmt.Errorf("the revision %s: %w", revision.Name, result.err))
			continue
		}

		g := result.graph
		if versions[g.Name] == nil {
			versions[g.Name] = graphsByVersion{}
		}
		versions[g.Name][g.Spec.Version] = g
	}
	return versions, errs
}

// serve starts the Blueprint's Service, or gives the running one a new catalog.
func (l *loader) serve(ctx context.Context, name string, catalog *instance.Catalog) error {
	if l.services[name] == nil {
		l.services[name] = instance.New(l.manager)
	}
	updateErr := l.services[name].Update(ctx, catalog)
	return errors.Join(updateErr, l.ensureShutdownTask(name))
}

// ensureShutdownTask adds the task that implements spec.unknownOnShutdown, once a version in service asks for it.
func (l *loader) ensureShutdownTask(name string) error {
	service := l.services[name]
	if l.shutdownTasks.Has(name) || !service.Catalog().Latest.Spec.UnknownOnShutdown {
		return nil
	}
	err := l.manager.AddTask(runtime.Task{
		Name:   shutdownTaskName(name),
		When:   runtime.AtLastShutdown,
		Export: name,
		RunTenant: func(ctx context.Context, req runtime.TenantRequest) error {
			return service.MarkUnknown(ctx, req.Client)
		},
	})
	if err == nil {
		l.shutdownTasks.Insert(name)
	}
	return err
}

func shutdownTaskName(blueprint string) string { return "blueprint." + blueprint }

package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/instance"
	"github.com/bindery-kcp/bindery/runtime"
)

// A loader keeps one Service for each Blueprint that has a version in service.
type loader struct {
	*runtime.Manager
	changed  chan struct{}
	services map[string]*instance.Service
	// compiled has each revision's graph, so that it is compiled once.
	compiled map[types.UID]compiled
	// farewells has the Services for which there is a task at shutdown. Tasks cannot be removed.
	shutdownTasks map[string]*atomic.Pointer[instance.Service]
	problems      atomic.Pointer[error]
}

type compiled struct {
	*graph.Graph
	err error
}

func newLoader(m *runtime.Manager) *loader {
	return &loader{Manager: m, changed: make(chan struct{}, 1), services: map[string]*instance.Service{}, shutdownTasks: map[string]*atomic.Pointer[instance.Service]{}}
}

func (l *loader) notify(_, _ client.Object) {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// run follows the kinds itself. A controller would not do: it runs on the leader alone.
func (l *loader) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, kind := range []client.Object{&v1alpha1.Blueprint{}, &v1alpha1.BlueprintRevision{}} {
		if err := l.FollowProvider(ctx, kind, l.notify); err != nil {
			return err
		}
	}
	cache := l.ProviderClient()
	for {
		var blueprints v1alpha1.BlueprintList
		var revisions v1alpha1.BlueprintRevisionList
		if err := errors.Join(cache.List(ctx, &blueprints, client.UnsafeDisableDeepCopy), cache.List(ctx, &revisions, client.UnsafeDisableDeepCopy)); err != nil {
			return err
		}
		err := l.load(ctx, blueprints.Items, revisions.Items)
		if last := l.problems.Swap(&err); err != nil && (last == nil || fmt.Sprint(*last) != err.Error()) {
			logr.FromContextOrDiscard(ctx).Error(err, "A Blueprint is not served")
		}
		select {
		case <-ctx.Done():
			return nil
		case <-l.changed:
		}
	}
}

func (l *loader) ready(context.Context) error {
	return *cmp.Or(l.problems.Load(), new(errors.New("they are not loaded yet")))
}

// load goes on after a Blueprint that fails, which keeps what it had.
func (l *loader) load(ctx context.Context, blueprints []v1alpha1.Blueprint, revisions []v1alpha1.BlueprintRevision) error {
	versions, errs := l.compile(revisions)
	latest, offered := map[string]*graph.Graph{}, sets.New[schema.GroupKind]()
	for _, b := range blueprints {
		if latest[b.Name] = versions[b.Name][b.Status.Version]; latest[b.Name] != nil {
			offered.Insert(latest[b.Name].Kind.GroupKind())
		}
	}
	for name, service := range l.services {
		if _, exists := latest[name]; !exists {
			errs = append(errs, service.Stop(ctx), l.Withdraw(name))
			delete(l.services, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		if latest[name] == nil {
			continue
		}
		if err := l.serve(ctx, name, latest, versions[name], offered); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

// compile returns the graphs by Blueprint and version.
func (l *loader) compile(revisions []v1alpha1.BlueprintRevision) (versions map[string]map[string]*graph.Graph, errs []error) {
	before := l.compiled
	versions, l.compiled = map[string]map[string]*graph.Graph{}, map[types.UID]compiled{}
	slices.SortFunc(revisions, func(a, b v1alpha1.BlueprintRevision) int { return cmp.Compare(a.Name, b.Name) })
	for _, r := range revisions {
		c, known := before[r.UID]
		if !known {
			var spec v1alpha1.BlueprintSpec
			if c.err = json.Unmarshal([]byte(r.Spec.Definition), &spec); c.err == nil {
				spec.Backend = r.Spec.Backend
				c.Graph, c.err = graph.Compile(r.Spec.Blueprint, spec)
			}
		}
		if l.compiled[r.UID] = c; c.err != nil {
			errs = append(errs, fmt.Errorf("the revision %s: %w", r.Name, c.err))
			continue
		}
		if versions[c.Name] == nil {
			versions[c.Name] = map[string]*graph.Graph{}
		}
		versions[c.Name][c.Spec.Version] = c.Graph
	}
	return versions, errs
}

func (l *loader) serve(ctx context.Context, name string, latest, versions map[string]*graph.Graph, offered sets.Set[schema.GroupKind]) error {
	c := &instance.Catalog{
		Latest: latest[name], ByVersion: versions, Offered: offered,
		Required: map[string]schema.GroupVersionKind{}, Backends: map[string]string{}, Kinds: map[string][]schema.GroupVersionKind{},
	}
	var errs []error
	for _, version := range slices.Sorted(maps.Keys(versions)) {
		g := versions[version]
		backend, err := backendOf(l.Manager, g, "")
		if err != nil {
			// An old version whose backend is gone is left out, and the others are served.
			if errs = append(errs, fmt.Errorf("version %s: %w", version, err)); g == c.Latest {
				return errors.Join(errs...)
			}
			delete(versions, version)
			continue
		}
		c.Backends[version] = backend
		for _, r := range g.Resources {
			if place := map[bool]string{true: backend}[r.InBackend()]; !slices.Contains(c.Kinds[place], r.Kind) {
				c.Kinds[place] = append(c.Kinds[place], r.Kind)
			}
		}
		for _, r := range g.Requires {
			if other := latest[r.Blueprint]; other != nil {
				c.Required[r.Blueprint] = other.Kind
			}
		}
	}
	if l.services[name] == nil {
		l.services[name] = instance.New(l.Manager)
	}
	return errors.Join(append(errs, l.services[name].Use(ctx, c), l.ensureShutdownTask(name))...)
}

func (l *loader) ensureShutdownTask(name string) error {
	service := l.services[name]
	if planned := l.shutdownTasks[name]; planned != nil {
		planned.Store(service)
		return nil
	}
	if !service.Catalog().Latest.Spec.UnknownOnShutdown {
		return nil
	}
	planned := &atomic.Pointer[instance.Service]{}
	planned.Store(service)
	l.shutdownTasks[name] = planned
	return l.AddTask(runtime.Task{Name: "blueprint." + name, When: runtime.AtLastShutdown, Export: name,
		RunTenant: func(ctx context.Context, req runtime.TenantRequest) error {
			return planned.Load().MarkUnknown(ctx, req.Tenant, req.Client)
		},
	})
}

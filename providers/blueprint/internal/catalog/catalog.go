package catalog

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/instance"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/rollout"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/runtime"
)

// catalogOf returns the catalog for what a Blueprint has in service. Like newCatalog, it can return both that and an error.
func (l *loader) catalogOf(b *v1alpha1.Blueprint, latest map[string]*graph.Graph, versions graphsByVersion) (*instance.Catalog, error) {
	placement, placementErr := offering.CompilePlacement(b.Status.Placement, "schema", nil)
	instancesPerTenant, limitsErr := offering.CompileLimits(b.Status.Limits)
	if err := errors.Join(placementErr, limitsErr); err != nil {
		return nil, err
	}
	catalog, err := newCatalog(b.Name, latest, versions, func(g *graph.Graph) (string, error) {
		if placement != nil && needsBackend(g) {
			return runtime.AnyBackend, nil
		}
		return chooseBackend(l.manager.Backends(), g, "")
	})
	if catalog == nil {
		return nil, err
	}

	catalog.Placement = placement
	if placement == nil {
		addBackends(catalog, versions, b.Status.Backends, l.manager)
	} else {
		catalog.FormerBackends = b.Status.Backends
	}
	catalog.Limits = b.Status.Limits
	catalog.InstancesPerTenant = instancesPerTenant
	catalog.Rollout = b.Status.Rollout
	catalog.RolloutPolicy, _ = rollout.Compile(b.Spec.Rollout) // The Blueprint's Ready condition has the error.
	return catalog, err
}

// newCatalog collects the versions of the named Blueprint. latest has the version in service of every Blueprint.
//
// An old version whose backend is missing is left out: newCatalog then returns both a catalog and an error.
// If the backend of the version in service is missing, it returns no catalog.
func newCatalog(
	name string, latest map[string]*graph.Graph, versions graphsByVersion, backendOf func(*graph.Graph) (string, error),
) (*instance.Catalog, error) {
	catalog := &instance.Catalog{
		Latest:        latest[name],
		ByVersion:     graphsByVersion{},
		RequiredKinds: map[string]schema.GroupVersionKind{},
		Backends:      map[string]string{},
		ChildKinds:    map[string][]schema.GroupVersionKind{},
		ExternalKinds: map[string][]schema.GroupVersionKind{},
	}

	var errs []error
	for _, version := range slices.Sorted(maps.Keys(versions)) {
		g := versions[version]
		backend, err := backendOf(g)
		if err != nil {
			errs = append(errs, fmt.Errorf("version %s: %w", version, err))
			if g == catalog.Latest {
				return nil, errors.Join(errs...)
			}
			continue
		}

		catalog.AddVersion(g, backend)
		for _, required := range g.Requires {
			if other := latest[required.Blueprint]; other != nil {
				catalog.RequiredKinds[required.Blueprint] = other.Kind
			}
		}
	}
	return catalog, errors.Join(errs...)
}

// addBackends adds to a catalog every backend that may have instances: those of its versions, and those in named.
func addBackends(catalog *instance.Catalog, versions graphsByVersion, named []string, manager clients) {
	all := sets.New(named...)
	for _, g := range versions {
		if needsBackend(g) && g.Spec.Backend != "" {
			all.Insert(g.Spec.Backend)
		}
	}
	for _, backend := range sets.List(all) {
		if !slices.Contains(manager.Backends(), backend) {
			catalog.MissingBackends = append(catalog.MissingBackends, backend)
			continue
		}
		catalog.AddBackend(backend, func(kind schema.GroupVersionKind) bool {
			// Discovery is spared for Kubernetes' own kinds. If it fails, the kind may be served, so it is watched.
			if clientgoscheme.Scheme.Recognizes(kind) {
				return true
			}
			_, err := manager.BackendClient(backend).RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
			return !meta.IsNoMatchError(err)
		})
	}
}

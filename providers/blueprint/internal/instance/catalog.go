package instance

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/api/fleet"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/rollout"
	"github.com/bindery-kcp/bindery/providers/internal/offering"
	"github.com/bindery-kcp/bindery/runtime"
)

// noBackend stands for the tenant's workspace wherever the name of a backend is expected.
const noBackend = ""

// A Catalog has all versions of one Blueprint. It must not be changed once it has been given to a Service.
type Catalog struct {
	// Latest is the version in service, which an instance uses unless it pins another or there is a Rollout.
	Latest    *graph.Graph
	ByVersion map[string]*graph.Graph
	// Backends has the backend in which each version installs new instances. It is "" for a version that needs none.
	Backends map[string]string
	// MissingBackends are those that a version has named, and that the manager no longer has.
	MissingBackends []string
	// ChildKinds has the kinds of the children of all versions, by backend. The key "" is the tenant's workspace.
	ChildKinds map[string][]schema.GroupVersionKind
	// ExternalKinds is like ChildKinds, for the objects that are only read.
	ExternalKinds map[string][]schema.GroupVersionKind
	// RequiredKinds has, by name, the kind of each required Blueprint that is in service.
	RequiredKinds map[string]schema.GroupVersionKind
	// BlueprintKinds has the kinds of all Blueprints in service.
	BlueprintKinds sets.Set[schema.GroupKind]

	// Placement is nil unless the runtime chooses the backends. All versions then have runtime.AnyBackend as theirs, and
	// FormerBackends are those that they named before.
	Placement      *offering.Placement
	FormerBackends []string
	// InstancesPerTenant is compiled from Limits. Both may be nil.
	Limits             *fleet.Limits
	InstancesPerTenant func(runtime.Tenant) int
	// Rollout is the Blueprint's status.rollout, or nil. RolloutPolicy is nil too while spec.rollout is not valid.
	Rollout       *v1alpha1.RolloutStatus
	RolloutPolicy *rollout.Policy
}

// keyOf returns the key of ChildKinds and ExternalKinds for an instance's backend.
func (c *Catalog) keyOf(backend string) string {
	if c.Placement != nil && backend != noBackend {
		return runtime.AnyBackend
	}
	return backend
}

// Irreversible returns the versions that have spec.irreversible, sorted.
func (c *Catalog) Irreversible() rollout.Irreversible {
	versions := slices.Sorted(maps.Keys(c.ByVersion))
	return slices.DeleteFunc(versions, func(version string) bool { return !c.ByVersion[version].Spec.Irreversible })
}

// firstRolloutID returns 0 for a Blueprint without a rollout.
func (c *Catalog) firstRolloutID() int64 {
	if c.Rollout == nil {
		return 0
	}
	return c.Rollout.FirstID
}

// AddVersion adds a version that runs in the given backend to ByVersion, Backends, ChildKinds and ExternalKinds.
func (c *Catalog) AddVersion(g *graph.Graph, backend string) {
	c.ByVersion[g.Spec.Version] = g
	c.Backends[g.Spec.Version] = backend
	for _, r := range g.AllResources() {
		switch {
		case !r.InBackend():
			c.addKind(noBackend, r)
		case backend != noBackend:
			c.addKind(backend, r)
		}
	}
}

// AddBackend lets the instances in a backend use any version, as far as that backend serves their children's kinds.
// It is needed because an instance stays in its backend when a later version names another.
func (c *Catalog) AddBackend(backend string, serves func(schema.GroupVersionKind) bool) {
	for _, version := range slices.Sorted(maps.Keys(c.ByVersion)) {
		for _, r := range c.ByVersion[version].AllResources() {
			if r.InBackend() && !c.hasKind(backend, r) && serves(r.Kind) {
				c.addKind(backend, r)
			}
		}
	}
}

func (c *Catalog) hasKind(backend string, r *graph.Resource) bool {
	if r.IsExternal() {
		return slices.Contains(c.ExternalKinds[backend], r.Kind)
	}
	return slices.Contains(c.ChildKinds[backend], r.Kind)
}

func (c *Catalog) addKind(backend string, r *graph.Resource) {
	switch {
	case c.hasKind(backend, r):
	case r.IsExternal():
		c.ExternalKinds[backend] = append(c.ExternalKinds[backend], r.Kind)
	default:
		c.ChildKinds[backend] = append(c.ChildKinds[backend], r.Kind)
	}
	// A backend that is only read is in use too.
	if _, isInUse := c.ChildKinds[backend]; !isInUse && backend != noBackend {
		c.ChildKinds[backend] = nil
	}
}

// anyVersion reports whether any version meets a condition.
func (c *Catalog) anyVersion(condition func(*graph.Graph) bool) bool {
	for _, g := range c.ByVersion {
		if condition(g) {
			return true
		}
	}
	return false
}

// mayLeaveNamespace reports whether any child may be outside its instance's namespace.
func (c *Catalog) mayLeaveNamespace() bool {
	return c.anyVersion(func(g *graph.Graph) bool {
		return slices.ContainsFunc(g.Resources, func(r *graph.Resource) bool {
			mayBeClusterScoped := r.Scope != v1alpha1.ScopeNamespaced && (r.AllowClusterScoped || !r.InBackend())
			return !r.IsExternal() && (mayBeClusterScoped || r.NamesNamespace())
		})
	})
}

// setsUpNamespaces reports whether a namespace in a backend may have, or may need, a version's backendNamespace.
func (c *Catalog) setsUpNamespaces() bool {
	return c.anyVersion(func(g *graph.Graph) bool { return g.Spec.BackendNamespace != nil })
}

// backendsInUse returns the backends that can have children of the Blueprint's instances, sorted.
func (c *Catalog) backendsInUse() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.ChildKinds)), func(name string) bool { return name == noBackend })
}

// hasSeveralBackends reports whether it can differ from one instance to the next where their children are.
func (c *Catalog) hasSeveralBackends() bool {
	return len(c.backendsInUse())+len(c.MissingBackends) > 1
}

package instance

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
)

// noBackend stands for the tenant's workspace wherever the name of a backend is expected.
const noBackend = ""

// A Catalog has all versions of one Blueprint. It must not be changed once it has been given to a Service.
type Catalog struct {
	// Latest is the version in service, which an instance uses unless it pins another.
	Latest    *graph.Graph
	ByVersion map[string]*graph.Graph
	// Backends has the backend in which each version installs new instances. It is "" for a version that needs none.
	Backends map[string]string
	// MissingBackends are those that a version has named, and that the manager no longer has.
	MissingBackends []string
	// ChildKinds has the kinds of the children of all versions, by backend. The key "" is the tenant's workspace.
	ChildKinds map[string][]schema.GroupVersionKind
	// RequiredKinds has, by name, the kind of each required Blueprint that is in service.
	RequiredKinds map[string]schema.GroupVersionKind
	// BlueprintKinds has the kinds of all Blueprints in service.
	BlueprintKinds sets.Set[schema.GroupKind]
}

// AddVersion adds a version that runs in the given backend to ByVersion, Backends and ChildKinds.
func (c *Catalog) AddVersion(g *graph.Graph, backend string) {
	c.ByVersion[g.Spec.Version] = g
	c.Backends[g.Spec.Version] = backend
	for _, r := range g.Resources {
		if r.InBackend() {
			c.addChildKind(backend, r.Kind)
		} else {
			c.addChildKind(noBackend, r.Kind)
		}
	}
}

// AddBackend lets the instances in a backend use any version, as far as that backend serves their children's kinds.
// It is needed because an instance stays in its backend when a later version names another.
func (c *Catalog) AddBackend(backend string, serves func(schema.GroupVersionKind) bool) {
	for _, version := range slices.Sorted(maps.Keys(c.ByVersion)) {
		for _, r := range c.ByVersion[version].Resources {
			isKnown := slices.Contains(c.ChildKinds[backend], r.Kind)
			if r.InBackend() && !isKnown && serves(r.Kind) {
				c.addChildKind(backend, r.Kind)
			}
		}
	}
}

func (c *Catalog) addChildKind(backend string, kind schema.GroupVersionKind) {
	if !slices.Contains(c.ChildKinds[backend], kind) {
		c.ChildKinds[backend] = append(c.ChildKinds[backend], kind)
	}
}

// backendsInUse returns the backends that can have children of the Blueprint's instances, sorted.
func (c *Catalog) backendsInUse() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.ChildKinds)), func(name string) bool { return name == noBackend })
}

// hasSeveralBackends reports whether it can differ from one instance to the next where their children are.
func (c *Catalog) hasSeveralBackends() bool {
	return len(c.backendsInUse())+len(c.MissingBackends) > 1
}

package instance

import (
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
	// Backends has the backend of each version. It is "" for a version that needs none.
	Backends map[string]string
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
		target := c.backendOf(g, r)
		if !slices.Contains(c.ChildKinds[target], r.Kind) {
			c.ChildKinds[target] = append(c.ChildKinds[target], r.Kind)
		}
	}
}

// backendOf returns the backend that has the children of one resource of a version, or noBackend.
func (c *Catalog) backendOf(g *graph.Graph, r *graph.Resource) string {
	if r.InBackend() {
		return c.Backends[g.Spec.Version]
	}
	return noBackend
}

package instance

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
)

// statusKindLifetime is how long an answer from discovery is used. An upgrade of a CRD can change it.
const statusKindLifetime = 10 * time.Minute

// A statusKind is a key of Service.statusKinds.
type statusKind struct {
	backend string
	kind    schema.GroupVersionKind
}

// hasStatusSubresource reports whether a resource's custom kind has the status subresource. If so, a controller is
// expected to write a status. A kind without it is mere configuration, and is ready as soon as it exists.
func (r *reconciliation) hasStatusSubresource(resource *graph.Resource) (bool, error) {
	key := statusKind{backend: r.backendOf(resource), kind: resource.Kind}
	if key.backend == noBackend && r.catalog.BlueprintKinds.Has(key.kind.GroupKind()) {
		return true, nil
	}
	if cached, ok := r.service.statusKinds.Get(key); ok {
		return cached == true, nil
	}

	server, err := r.discoveryFor(key.backend)
	if err != nil {
		return false, err
	}
	served, err := server.ServerResourcesForGroupVersion(key.kind.GroupVersion().String())
	if err != nil {
		return false, fmt.Errorf("looking up whether a %s has a status: %w", key.kind.Kind, err)
	}
	hasStatus := slices.ContainsFunc(served.APIResources, func(offered metav1.APIResource) bool {
		return offered.Kind == key.kind.Kind && strings.HasSuffix(offered.Name, "/status")
	})
	r.service.statusKinds.Set(key, hasStatus, statusKindLifetime)
	return hasStatus, nil
}

// discoveryFor uses the provider workspace for noBackend, since every kind of child in a workspace is served there.
func (r *reconciliation) discoveryFor(backend string) (discovery.DiscoveryInterface, error) {
	if backend == noBackend {
		return discovery.NewDiscoveryClientForConfig(r.manager.ProviderConfig())
	}
	return r.manager.BackendDiscovery(backend)
}

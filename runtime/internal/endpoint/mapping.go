package endpoint

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// mappingCache remembers the REST mappings that have been found.
type mappingCache struct {
	// byKind maps a schema.GroupVersionKind to its *meta.RESTMapping.
	byKind  sync.Map
	lookups singleflight.Group
}

// RESTMapping returns the mapping of a kind. Unlike the REST mapper itself, it gives up when ctx ends.
// Call it before using Client for a kind: the mapper then knows the kind, and Client will not block on it.
func (e *Endpoint) RESTMapping(ctx context.Context, gvk schema.GroupVersionKind) (*meta.RESTMapping, error) {
	if cached, ok := e.mappings.byKind.Load(gvk); ok {
		mapping, _ := cached.(*meta.RESTMapping)
		return mapping, nil
	}

	lookup := e.mappings.lookups.DoChan(gvk.String(), func() (any, error) {
		return e.Client.RESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version)
	})
	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("looking %s up in discovery: %w", gvk.Kind, ctx.Err())
	case result := <-lookup:
		if result.Err != nil {
			return nil, result.Err
		}
		mapping, _ := result.Val.(*meta.RESTMapping)
		e.mappings.byKind.Store(gvk, mapping)
		return mapping, nil
	}
}

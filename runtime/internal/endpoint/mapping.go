package endpoint

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type mappings struct {
	known  sync.Map
	asking singleflight.Group
}

// Mapping asks the REST mapper, which takes no context, in a way that ends with ctx.
// From then on the mapper knows the kind, and Client does not wait for it.
func (e *Endpoint) RESTMapping(ctx context.Context, gvk schema.GroupVersionKind) (*meta.RESTMapping, error) {
	found, ok := e.mappings.known.Load(gvk)
	if !ok {
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("looking %s up in discovery: %w", gvk.Kind, ctx.Err())
		case answer := <-e.mappings.asking.DoChan(gvk.String(), func() (any, error) {
			return e.Client.RESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version)
		}):
			if answer.Err != nil {
				return nil, answer.Err
			}
			found = answer.Val
			e.mappings.known.Store(gvk, found)
		}
	}
	mapping, _ := found.(*meta.RESTMapping)
	return mapping, nil
}

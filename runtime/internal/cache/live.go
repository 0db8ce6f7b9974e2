package cache

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
)

// ListLive lists the objects at a URL path from the server, and passes on those that an informer of the kind would
// cache, in the same form. Like an informer, it leaves out an object that does not fit its Go type.
func (s *Informers) ListLive(ctx context.Context, kind Kind, path, labelSelector string, found func(client.Object)) error {
	factory, err := kind.factory(s.Scheme)
	if err != nil {
		return err
	}
	reflector := listwatch.Reflector[client.Object]{
		Client:    s.Client,
		Locate:    listwatch.Fixed(kind.collectionAt(path, labelSelector)),
		New:       factory,
		Transform: kind.transform(),
	}
	rule := s.Rules[kind.GroupKind()]
	return reflector.ListLive(ctx, func(item listwatch.Item[client.Object]) {
		if item.Undecodable == nil && rule.Covers(item.Object.GetNamespace()) {
			found(item.Object)
		}
	})
}

package children

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// A Backend is an ordinary Kubernetes cluster, as used by one controller for some kinds of children.
type Backend struct {
	Name string
	// Cluster is a standalone tenant for the backend's endpoint.
	Cluster *tenant.Tenant
	Kinds   []cache.Kind
	// HeldChanged, if set, is notified when a held child changes, or a child begins or ceases to be held.
	HeldChanged async.Signal
	// Health may be nil.
	Health *Health

	// informers has one informer for each kind, which holds only objects with the owner label.
	informers []*cache.Informer
}

// Start starts the informers. It must be called before the other methods.
func (b *Backend) Start() error {
	for _, kind := range b.Kinds {
		kind.Labels = ownerKey
		informer, err := b.Cluster.Endpoint.Informers.GetOrStart(kind)
		if err != nil {
			return err
		}
		b.informers = append(b.informers, informer)
	}
	return nil
}

// Subscribe passes the events of all children in the backend to h, until Unsubscribe.
func (b Backend) Subscribe(h cache.Handler) {
	for _, informer := range b.informers {
		informer.Subscribe(informer.SingleCluster, h)
	}
}

// Unsubscribe undoes Subscribe.
func (b Backend) Unsubscribe(h cache.Handler) {
	for _, informer := range b.informers {
		informer.Unsubscribe(informer.SingleCluster, h)
	}
}

func (b Backend) liveClient() client.Client { return tenantclient.NewLive(b.Cluster) }

// NamespacedClient returns a client without a cache. It reaches only one namespace, and no cluster-scoped kind.
func (b Backend) NamespacedClient(namespace string) client.Client {
	restricted := tenant.Standalone(b.Cluster.Endpoint)
	restricted.NamespacedOnly = true
	return client.NewNamespacedClient(tenantclient.NewLive(restricted), namespace)
}

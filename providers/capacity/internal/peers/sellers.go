// Package peers buys capacity from other installations, by calling their gateways.
//
// A Peer with spec.seller is a seller. Every replica polls each seller's offerings, which package tenantapi shows in
// Discoveries. The leader also runs the broker, which forwards tenants' Transactions to the seller and copies the
// answers into the ledger. A seller is not trusted: every answer is validated and limited in size.
package peers

import (
	"context"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/runtime"
)

// Sellers is one replica's connection to all selling peers.
type Sellers struct {
	ledger *ledger.Ledger
	// secrets reads the sellers' Secrets, which are in namespace.
	secrets   client.Reader
	namespace string
	// enqueue is a source of the controller that writes the status of Peers.
	enqueue chan runtime.Target

	mu       sync.Mutex
	catalogs map[string]Catalog
	clients  map[string]*gatewayClient
}

// NewSellers returns a Sellers that reads Secrets from the given namespace of the provider workspace.
func NewSellers(l *ledger.Ledger, secrets client.Reader, namespace string) *Sellers {
	return &Sellers{
		ledger:    l,
		secrets:   secrets,
		namespace: namespace,
		enqueue:   make(chan runtime.Target),
		catalogs:  map[string]Catalog{},
		clients:   map[string]*gatewayClient{},
	}
}

// Register adds the controller that writes the status of Peers. It never calls a peer, so none can block it.
func (s *Sellers) Register(m *runtime.Manager) error {
	_, err := runtime.Register(m, runtime.Controller[*v1alpha1.Peer]{
		Name:              "capacity-peers",
		ProviderWorkspace: true,
		Watches:           []runtime.Watch{{Channel: s.enqueue}},
		Reconcile:         s.reconcilePeer,
	})
	return err
}

func (s *Sellers) reconcilePeer(ctx context.Context, req runtime.Request[*v1alpha1.Peer]) (reconcile.Result, error) {
	if err := s.ledger.WaitForLoad(ctx); err != nil {
		return reconcile.Result{}, err
	}
	peer := req.Object
	if s.sharesToken(peer) {
		const message = "Another Peer has the same token, so the gateway refuses it. Give each its own."
		return reconcile.Result{}, runtime.RetryError{Reason: "TokenShared", Message: message}
	}
	if peer.Spec.Seller == nil {
		return reconcile.Result{}, nil
	}

	s.mu.Lock()
	catalog, polled := s.catalogs[peer.Name]
	s.mu.Unlock()
	if !polled {
		return reconcile.Result{}, runtime.WaitingError{Reason: "Asking", Message: "The peer has not answered yet."}
	}
	if catalog.Err != nil {
		return reconcile.Result{}, runtime.RetryError{Reason: "PeerFailed", Message: catalog.Err.Error(), After: 5 * time.Minute}
	}
	return reconcile.Result{}, nil
}

// sharesToken reports whether another Peer has one of the tokens with which this one buys.
func (s *Sellers) sharesToken(peer *v1alpha1.Peer) bool {
	if peer.Spec.Buyer == nil {
		return false
	}
	for _, hash := range peer.Spec.Buyer.TokenHashes {
		if s.ledger.Peers.Count(ledger.ByTokenHash.Key(hash)) > 1 {
			return true
		}
	}
	return false
}

// sellerSpec returns spec.seller of the named Peer. It is nil if there is no such Peer, or if that does not sell.
func (s *Sellers) sellerSpec(name string) *v1alpha1.PeerSeller {
	peer := s.ledger.Peers.Get(name)
	if peer == nil {
		return nil
	}
	return peer.Spec.Seller
}

// isSeller returns a function that reports whether the named Peer is a seller at the time of the call.
func (s *Sellers) isSeller(name string) func() bool {
	return func() bool { return s.sellerSpec(name) != nil }
}

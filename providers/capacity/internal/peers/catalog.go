package peers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	gatewayv1 "github.com/bindery-kcp/bindery/api/capacity/gateway/v1"
	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
	"github.com/bindery-kcp/bindery/runtime"
)

const (
	// catalogInterval is how often each replica asks a seller for its offerings, however many Discoveries there are.
	catalogInterval = 15 * time.Second
	// catalogRetryInterval replaces catalogInterval after a failure.
	catalogRetryInterval = 5 * time.Second
)

var peerUp = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "bindery_capacity_peer_up",
	Help: "1 if a selling peer has answered the last request for its offerings.",
}, []string{"peer"})

// A Catalog is the result of the last request for one seller's offerings.
type Catalog struct {
	Peer     string
	Listings []v1alpha1.Listing
	Err      error
}

// Catalogs returns the catalogs of all sellers that have been polled, sorted by name. They must not be modified.
func (s *Sellers) Catalogs() []Catalog {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.catalogs), func(a, b Catalog) int { return cmp.Compare(a.Peer, b.Peer) })
}

// PollCatalogs polls each seller until ctx ends. It calls onChange whenever the result of Catalogs changes.
func (s *Sellers) PollCatalogs(ctx context.Context, onChange func()) {
	pollers := work.NewGroup(ctx, func(ctx context.Context, peer string, peerChanged work.Signal) {
		s.pollCatalog(ctx, peer, peerChanged, onChange)
	})
	s.ledger.Peers.ObserveSpec(ctx, func(peer *v1alpha1.Peer, _ bool) {
		pollers.Sync(peer.Name, s.isSeller(peer.Name))
	})
	pollers.Wait()
}

// pollCatalog polls one seller until ctx ends. A change of its Peer triggers a poll at once.
func (s *Sellers) pollCatalog(ctx context.Context, peer string, peerChanged work.Signal, onChange func()) {
	defer onChange()
	defer s.forget(peer)

	var delay time.Duration
	for peerChanged.WaitAtMost(ctx, delay) {
		catalog := s.fetchCatalog(ctx, peer)
		if ctx.Err() != nil {
			return
		}
		delay = catalogInterval
		if catalog.Err != nil {
			delay = catalogRetryInterval
		}

		if changed := s.storeCatalog(catalog); !changed {
			continue
		}
		onChange()
		select {
		case s.enqueue <- runtime.Target{Name: peer}:
		case <-ctx.Done():
		}
	}
}

func (s *Sellers) fetchCatalog(ctx context.Context, peer string) Catalog {
	var listings []v1alpha1.Listing
	err := s.call(ctx, peer, func(ctx context.Context, gateway gatewayv1.GatewayServiceClient) error {
		resp, err := gateway.ListOfferings(ctx, &gatewayv1.ListOfferingsRequest{})
		if err != nil {
			return err
		}
		listings, err = listingsFromProto(peer, resp.GetOfferings())
		return err
	})
	return Catalog{Peer: peer, Listings: listings, Err: err}
}

// storeCatalog stores a catalog, and reports whether it differs from the previous one.
func (s *Sellers) storeCatalog(c Catalog) (changed bool) {
	up := 1.0
	if c.Err != nil {
		up = 0
	}
	peerUp.WithLabelValues(c.Peer).Set(up)

	s.mu.Lock()
	defer s.mu.Unlock()
	previous, known := s.catalogs[c.Peer]
	s.catalogs[c.Peer] = c
	sameError := fmt.Sprint(previous.Err) == fmt.Sprint(c.Err)
	return !known || !sameError || !reflect.DeepEqual(previous.Listings, c.Listings)
}

// forget drops the catalog, the client and the metric of a peer that no longer sells.
func (s *Sellers) forget(peer string) {
	peerUp.DeleteLabelValues(peer)

	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.clients[peer]; c != nil {
		c.transport.CloseIdleConnections()
	}
	delete(s.catalogs, peer)
	delete(s.clients, peer)
}

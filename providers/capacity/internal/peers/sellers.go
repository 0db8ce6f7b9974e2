// Package peers buys from other installations, through their gateways.
package peers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	gatewayv1 "github.com/bindery-kcp/bindery/api/capacity/gateway/v1"
	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
	"github.com/bindery-kcp/bindery/runtime"
)

// Each replica asks each seller for its offerings this often, however many tenants look.
const catalogPeriod, catalogRetry = 15 * time.Second, 5 * time.Second

var peerUp = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "bindery_capacity_peer_up",
	Help: "1 if a selling peer has answered the last request for its offerings.",
}, []string{"peer"})

// A Catalog is the last answer of one seller.
type Catalog struct {
	Peer     string
	Listings []v1alpha1.Listing
	Err      error
}

// A Directory knows the selling peers, on every replica.
type Sellers struct {
	Ledger *ledger.Ledger

	secrets   client.Reader
	namespace string
	wake      chan runtime.Target

	mu       sync.Mutex
	catalogs map[string]Catalog
	lines    map[string]*line
}

// Register adds the controller that reports on each Peer.
func (d *Sellers) Register(m *runtime.Manager) error {
	d.secrets, d.namespace, d.wake = m.ProviderReader(), m.Namespace(), make(chan runtime.Target)
	d.catalogs, d.lines = map[string]Catalog{}, map[string]*line{}
	_, err := runtime.Register(m, runtime.Controller[*v1alpha1.Peer]{
		Name: "capacity-peers", ProviderWorkspace: true, Watches: []runtime.Watch{{Channel: d.wake}}, Reconcile: d.report,
	})
	return err
}

func (d *Sellers) report(ctx context.Context, req runtime.Request[*v1alpha1.Peer]) (reconcile.Result, error) {
	if err := d.Ledger.Await(ctx); err != nil {
		return reconcile.Result{}, err
	}
	peer := req.Object
	for _, hash := range ptr.Deref(peer.Spec.Buyer, v1alpha1.PeerBuyer{}).TokenHashes {
		if d.Ledger.Peers.Count(ledger.Token.Of(hash)) > 1 {
			return reconcile.Result{}, runtime.RetryError{Reason: "TokenShared", Message: "Another Peer has the same token, so the gateway refuses it. Give each its own."}
		}
	}
	d.mu.Lock()
	catalog, asked := d.catalogs[peer.Name]
	d.mu.Unlock()
	switch {
	case peer.Spec.Seller == nil:
	case !asked:
		return reconcile.Result{}, runtime.WaitingError{Reason: "Asking", Message: "The peer has not answered yet."}
	case catalog.Err != nil:
		return reconcile.Result{}, runtime.RetryError{Reason: "PeerFailed", Message: catalog.Err.Error(), After: 5 * time.Minute}
	}
	return reconcile.Result{}, nil
}

// Catalogs returns those of all sellers that have been asked, by name. They must not be modified.
func (d *Sellers) Catalogs() []Catalog {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.SortedFunc(maps.Values(d.catalogs), func(a, b Catalog) int { return cmp.Compare(a.Peer, b.Peer) })
}

func (d *Sellers) seller(name string) *v1alpha1.PeerSeller {
	if peer := d.Ledger.Peers.Get(name); peer != nil {
		return peer.Spec.Seller
	}
	return nil
}

// Follow keeps the catalogs until ctx ends, and calls changed when one differs.
func (d *Sellers) Follow(ctx context.Context, changed func()) {
	crew := work.NewGroup(ctx, func(ctx context.Context, name string, bell work.Signal) {
		defer changed()
		defer d.forget(name)
		for pause := time.Duration(0); bell.WaitAtMost(ctx, pause); {
			catalog := d.ask(ctx, name)
			if pause = catalogPeriod; catalog.Err != nil {
				pause = catalogRetry
			}
			if ctx.Err() == nil && d.keep(catalog) {
				changed()
				select {
				case d.wake <- runtime.Target{Name: name}:
				case <-ctx.Done():
				}
			}
		}
	})
	d.Ledger.Peers.Observe(ctx, func(before, after *v1alpha1.Peer) {
		if name := cmp.Or(after, before).Name; before == nil || after == nil || before.Generation != after.Generation {
			crew.Set(name, func() bool { return d.seller(name) != nil })
		}
	})
	crew.Wait()
}

func (d *Sellers) ask(ctx context.Context, name string) Catalog {
	c := Catalog{Peer: name}
	c.Err = d.call(ctx, name, func(ctx context.Context, gateway gatewayv1.GatewayServiceClient) error {
		answer, err := gateway.ListOfferings(ctx, &gatewayv1.ListOfferingsRequest{})
		if err == nil {
			c.Listings, err = listingsOf(name, answer.GetOfferings())
		}
		return err
	})
	return c
}

func (d *Sellers) keep(c Catalog) (changed bool) {
	peerUp.WithLabelValues(c.Peer).Set(map[bool]float64{true: 1}[c.Err == nil])
	d.mu.Lock()
	defer d.mu.Unlock()
	last, known := d.catalogs[c.Peer]
	d.catalogs[c.Peer] = c
	return !known || fmt.Sprint(last.Err) != fmt.Sprint(c.Err) || !reflect.DeepEqual(last.Listings, c.Listings)
}

func (d *Sellers) forget(name string) {
	peerUp.DeleteLabelValues(name)
	d.mu.Lock()
	defer d.mu.Unlock()
	if l := d.lines[name]; l != nil {
		l.transport.CloseIdleConnections()
	}
	delete(d.catalogs, name)
	delete(d.lines, name)
}

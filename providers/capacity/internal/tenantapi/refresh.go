package tenantapi

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
	"github.com/bindery-kcp/bindery/runtime"
)

// Every Discovery shows how many instances are free, so one tenant's purchase could cause a write in every other
// tenant. New counts are therefore passed on only if they differ by a tenth, and the more Discoveries there are, the
// less often. Any other change, such as a new price, is passed on at once.
const (
	// discoveryInterval is the least time between two refreshes of all Discoveries.
	discoveryInterval = 5 * time.Second
	// pausePerDiscovery keeps the writes for new counts at an average of one a second.
	pausePerDiscovery = time.Second
	maxCountPause     = 10 * time.Minute
	// maxCountedPerTenant keeps one tenant's Discoveries from making everybody's counts stale.
	maxCountedPerTenant = 10
)

// A market is all that Discoveries are made from.
type market struct {
	listings    []v1alpha1.Listing
	peers       []string
	failedPeers []string
}

func (c *Controller) currentMarket() market {
	current := market{listings: c.Ledger.Listings()}
	for _, catalog := range c.Sellers.Catalogs() {
		current.listings = append(current.listings, catalog.Listings...)
		current.peers = append(current.peers, catalog.Peer)
		if catalog.Err != nil {
			current.failedPeers = append(current.failedPeers, catalog.Peer)
		}
	}
	return current
}

// sameOffers reports whether two markets differ in nothing but their counts.
func (m market) sameOffers(other market) bool {
	sameButForCount := func(a, b v1alpha1.Listing) bool {
		a.Free = b.Free
		return equality.Semantic.DeepEqual(a, b)
	}
	return slices.Equal(m.peers, other.peers) &&
		slices.Equal(m.failedPeers, other.failedPeers) &&
		slices.EqualFunc(m.listings, other.listings, sameButForCount)
}

// similarCounts reports whether each count is within a tenth of the other market's.
func (m market) similarCounts(other market) bool {
	return slices.EqualFunc(m.listings, other.listings, func(a, b v1alpha1.Listing) bool {
		difference := max(a.Free, b.Free) - min(a.Free, b.Free)
		return difference == 0 || 10*difference < max(a.Free, b.Free)
	})
}

// refreshDiscoveries enqueues all Discoveries when the market has changed enough, until ctx ends.
func (c *Controller) refreshDiscoveries(ctx context.Context, changed work.Signal, currentMarket func() market) {
	var countsNotBefore time.Time
	for changed.Wait(ctx) {
		current, shown := currentMarket(), c.shown.Load()
		onlyCountsDiffer := shown != nil && current.sameOffers(*shown)
		switch {
		case onlyCountsDiffer && current.similarCounts(*shown) && !c.discoveriesDiverged.Load():
		case onlyCountsDiffer && time.Now().Before(countsNotBefore):
			changed.Notify() // Look again after the interval.
		default:
			c.shown.Store(&current)
			c.discoveriesDiverged.Store(false)
			allDiscoveries := runtime.Target{}
			send(ctx, c.enqueueDiscovery, allDiscoveries)
			countsNotBefore = time.Now().Add(c.countPause(ctx))
		}
		work.Sleep(ctx, discoveryInterval)
	}
}

// noteShown records that a Discovery has been given a market. If the market then changes back to that of the last
// refresh, this Discovery still needs another.
func (c *Controller) noteShown(current market) {
	shown := c.shown.Load()
	isAsShown := shown != nil && current.sameOffers(*shown) && current.similarCounts(*shown)
	if !isAsShown {
		c.discoveriesDiverged.Store(true)
	}
}

func (c *Controller) countPause(ctx context.Context) time.Duration {
	// While a shard is unreachable the list is empty, and only discoveryInterval applies.
	owners, _ := c.tenants.List(ctx, v1alpha1.Export, &v1alpha1.DiscoveryList{})
	var pause time.Duration
	counts := map[runtime.Tenant]int{}
	for _, owner := range owners {
		counts[owner]++
		if counts[owner] <= maxCountedPerTenant {
			pause += pausePerDiscovery
		}
	}
	return min(pause, maxCountPause)
}

package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
)

// A Ledger is one replica's view of the capacity objects in the provider workspace.
type Ledger struct {
	Offerings    Store[*v1alpha1.Offering]
	Instances    Store[*v1alpha1.Instance]
	Transactions Store[*v1alpha1.Transaction]
	Peers        Store[*v1alpha1.Peer]
	Clusters     Store[*v1alpha1.TenantCluster]

	loaded chan struct{}
}

// A Source delivers the objects of the provider workspace, and their changes. *runtime.Manager implements it.
type Source interface {
	FollowProvider(ctx context.Context, obj client.Object, changed func(before, after client.Object)) error
}

// New returns a Ledger that is empty until Load. It writes with c, and makes uncached reads with live.
func New(c client.Client, live client.Reader) *Ledger {
	l := &Ledger{loaded: make(chan struct{})}
	l.Offerings.init(c, live, &v1alpha1.Offering{}, offeringKeys)
	l.Instances.init(c, live, &v1alpha1.Instance{}, instanceKeys)
	l.Transactions.init(c, live, &v1alpha1.Transaction{}, transactionKeys)
	l.Peers.init(c, live, &v1alpha1.Peer{}, peerKeys)
	l.Clusters.init(c, live, &v1alpha1.TenantCluster{}, clusterKeys)
	return l
}

// Load returns once the Ledger has all objects. The Ledger then stays up to date until ctx ends.
func (l *Ledger) Load(ctx context.Context, source Source) error {
	var group errgroup.Group
	group.Go(func() error { return l.Offerings.load(ctx, source) })
	group.Go(func() error { return l.Instances.load(ctx, source) })
	group.Go(func() error { return l.Transactions.load(ctx, source) })
	group.Go(func() error { return l.Peers.load(ctx, source) })
	group.Go(func() error { return l.Clusters.load(ctx, source) })
	if err := group.Wait(); err != nil {
		return err
	}
	close(l.loaded)
	return nil
}

// Loaded reports whether Load has succeeded.
func (l *Ledger) Loaded() bool {
	select {
	case <-l.loaded:
		return true
	default:
		return false
	}
}

// WaitForLoad blocks until Load has succeeded or ctx ends.
func (l *Ledger) WaitForLoad(ctx context.Context) error {
	select {
	case <-l.loaded:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Listings returns this installation's offerings as buyers see them, sorted by name.
func (l *Ledger) Listings() []v1alpha1.Listing {
	var listings []v1alpha1.Listing
	for _, offering := range l.Offerings.All() {
		listings = append(listings, v1alpha1.Listing{
			Name:      offering.Name,
			Labels:    maps.Clone(offering.Labels),
			Resources: maps.Clone(offering.Spec.Resources),
			Price:     offering.Spec.Price,
			Term:      offering.Spec.Term,
			Free:      int32(l.Instances.Count(FreeByOffering.Key(offering.Name))),
		})
	}
	slices.SortFunc(listings, func(a, b v1alpha1.Listing) int { return cmp.Compare(a.Name, b.Name) })
	return listings
}

// ClustersOf returns the TenantClusters that name a buyer, by its cluster ID or by its path.
func (l *Ledger) ClustersOf(buyer v1alpha1.Buyer) []*v1alpha1.TenantCluster {
	byID := l.Clusters.List(ByWorkspace.Key(buyer.Cluster))
	byPath := l.Clusters.List(ByWorkspace.Key(buyer.Path))
	return append(byID, byPath...)
}

// Notices returns which instances of a transaction are draining or have been removed. It is empty once that has ended.
func (l *Ledger) Notices(t *v1alpha1.Transaction) v1alpha1.Notices {
	var notices v1alpha1.Notices
	if Ended(t) {
		return notices
	}
	if t.Spec.Seller != "" {
		return *t.Status.Notices.DeepCopy() // The instances are a peer's, which has reported on them.
	}

	for _, sold := range t.Status.Instances {
		instance := l.Instances.Get(InstanceName(sold.ID))
		switch {
		case instance == nil || instance.Spec.Removed:
			notices.Removed = append(notices.Removed, sold.ID)
		case instance.Spec.Draining:
			notices.Draining = append(notices.Draining, sold.ID)
		}
	}
	return notices
}

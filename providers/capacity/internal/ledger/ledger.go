// Package ledger is the record in the provider workspace of who has which instance.
//
// Nothing is sold twice because of three rules, which hold for any number of writers, however old their view:
//
//  1. An Instance has one holder, and gets it only by a write that is based on its free state.
//  2. A Transaction is committed, by one write, to instances that name its present attempt as their holder.
//  3. An Instance loses its holder only on a fact that can never become untrue again: see Abandoned.
package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

// A Ledger is one replica's view. Every replica keeps one.
type Ledger struct {
	Offerings    Store[*v1alpha1.Offering]
	Instances    Store[*v1alpha1.Instance]
	Transactions Store[*v1alpha1.Transaction]
	Peers        Store[*v1alpha1.Peer]
	Clusters     Store[*v1alpha1.TenantCluster]

	loaded chan struct{}
}

// New returns a ledger that is empty until Load.
func New(c client.Client, r client.Reader) *Ledger {
	l := &Ledger{loaded: make(chan struct{})}
	l.Offerings.init(c, r, &v1alpha1.Offering{}, func(*v1alpha1.Offering) []Key { return nil })
	l.Instances.init(c, r, &v1alpha1.Instance{}, instanceKeys)
	l.Transactions.init(c, r, &v1alpha1.Transaction{}, transactionKeys)
	l.Peers.init(c, r, &v1alpha1.Peer{}, peerKeys)
	l.Clusters.init(c, r, &v1alpha1.TenantCluster{}, clusterKeys)
	return l
}

// Load fills the ledger, and keeps it up to date until ctx ends.
func (l *Ledger) Load(ctx context.Context, m *runtime.Manager) error {
	var group errgroup.Group
	group.Go(func() error { return m.FollowProvider(ctx, l.Offerings.empty, l.Offerings.watched) })
	group.Go(func() error { return m.FollowProvider(ctx, l.Instances.empty, l.Instances.watched) })
	group.Go(func() error { return m.FollowProvider(ctx, l.Transactions.empty, l.Transactions.watched) })
	group.Go(func() error { return m.FollowProvider(ctx, l.Peers.empty, l.Peers.watched) })
	group.Go(func() error { return m.FollowProvider(ctx, l.Clusters.empty, l.Clusters.watched) })
	if err := group.Wait(); err != nil {
		return err
	}
	close(l.loaded)
	return nil
}

// Loaded reports whether the ledger can be read.
func (l *Ledger) Loaded() bool {
	select {
	case <-l.loaded:
		return true
	default:
		return false
	}
}

// Await returns once it can.
func (l *Ledger) Await(ctx context.Context) error {
	select {
	case <-l.loaded:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Listings returns the offerings here as buyers see them, by name.
func (l *Ledger) Listings() (listings []v1alpha1.Listing) {
	for _, o := range l.Offerings.All() {
		listings = append(listings, v1alpha1.Listing{
			Name: o.Name, Labels: maps.Clone(o.Labels), Resources: maps.Clone(o.Spec.Resources), Price: o.Spec.Price, Term: o.Spec.Term,
			Free: int32(l.Instances.Count(Free.Of(o.Name))),
		})
	}
	slices.SortFunc(listings, func(a, b v1alpha1.Listing) int { return cmp.Compare(a.Name, b.Name) })
	return listings
}

// ClustersOf returns the TenantClusters of a buyer.
func (l *Ledger) ClustersOf(buyer v1alpha1.Buyer) []*v1alpha1.TenantCluster {
	return append(l.Clusters.List(Workspace.Of(buyer.Cluster)), l.Clusters.List(Workspace.Of(buyer.Path))...)
}

// Notices returns what has happened to the instances of a contract that is in force.
func (l *Ledger) Notices(t *v1alpha1.Transaction) (notices v1alpha1.Notices) {
	if Ended(t) {
		return notices
	}
	if t.Spec.Seller != "" {
		return *t.Status.Notices.DeepCopy()
	}
	for _, item := range t.Status.Instances {
		switch i := l.Instances.Get(InstanceName(item.ID)); {
		case i == nil || i.Spec.Removed:
			notices.Removed = append(notices.Removed, item.ID)
		case i.Spec.Draining:
			notices.Draining = append(notices.Draining, item.ID)
		}
	}
	return notices
}

package tenantapi

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/peers"
	"github.com/bindery-kcp/bindery/runtime"
)

const (
	// maxListings limits the offerings in the status of one Discovery.
	maxListings = 200

	conditionPeersAnswered = "PeersAnswered"
)

func (c *Controller) reconcileDiscovery(
	ctx context.Context, req runtime.Request[*v1alpha1.Discovery],
) (reconcile.Result, error) {
	if err := c.Ledger.WaitForLoad(ctx); err != nil {
		return reconcile.Result{}, err
	}
	c.noteShown(c.currentMarket())
	return reconcile.Result{}, setDiscoveryStatus(req.Object, c.Ledger.Listings(), c.Sellers.Catalogs())
}

// setDiscoveryStatus lists the matching offerings in a Discovery's status: first the local ones, then each seller's.
func setDiscoveryStatus(d *v1alpha1.Discovery, local []v1alpha1.Listing, catalogs []peers.Catalog) error {
	d.Status = v1alpha1.DiscoveryStatus{Conditions: d.Status.Conditions}

	// A nil selector would match nothing. An empty one matches everything.
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(d.Spec.Selector, &metav1.LabelSelector{}))
	if err != nil {
		return runtime.StalledError{Reason: "InvalidSelector", Message: fmt.Sprintf("The selector is invalid: %v.", err)}
	}

	listings := local
	for _, catalog := range catalogs {
		listings = append(listings, catalog.Listings...)
		if catalog.Err != nil {
			d.Status.FailedPeers = append(d.Status.FailedPeers, catalog.Peer)
		}
	}
	listings = slices.DeleteFunc(listings, func(l v1alpha1.Listing) bool {
		return !hasResources(l, d.Spec.MinResources) || !selector.Matches(labels.Set(l.Labels))
	})
	d.Status.Matches = int32(len(listings))
	d.Status.Offerings = listings[:min(len(listings), maxListings)]

	if len(catalogs) == 0 {
		meta.RemoveStatusCondition(&d.Status.Conditions, conditionPeersAnswered)
		return nil
	}
	meta.SetStatusCondition(&d.Status.Conditions, peersAnswered(d.Status.FailedPeers))
	return nil
}

// peersAnswered returns the condition that names the failed peers. It does not say why they failed, because the
// cause may name addresses and Secrets of the provider. The operator finds it in the status of the Peer.
func peersAnswered(failed []string) metav1.Condition {
	if len(failed) == 0 {
		return metav1.Condition{
			Type:    conditionPeersAnswered,
			Status:  metav1.ConditionTrue,
			Reason:  "Answered",
			Message: "All peers have answered.",
		}
	}
	return metav1.Condition{
		Type:    conditionPeersAnswered,
		Status:  metav1.ConditionFalse,
		Reason:  "PeerFailed",
		Message: "The offerings of these peers are missing: " + strings.Join(failed, ", ") + ".",
	}
}

// hasResources reports whether one instance of a listing has at least the given amount of each resource.
func hasResources(l v1alpha1.Listing, minimums map[string]v1alpha1.Quantity) bool {
	for name, text := range minimums {
		minimum, err := resource.ParseQuantity(string(text))
		if err != nil {
			return false
		}
		offered, err := resource.ParseQuantity(string(cmp.Or(l.Resources[name], "0")))
		if err != nil || offered.Cmp(minimum) < 0 {
			return false
		}
	}
	return true
}

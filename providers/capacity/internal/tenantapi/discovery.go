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
	"github.com/bindery-kcp/bindery/runtime"
)

const maxListings, peersAnswered = 200, "PeersAnswered"

func (s *Controller) discover(ctx context.Context, req runtime.Request[*v1alpha1.Discovery]) (reconcile.Result, error) {
	if err := s.Ledger.Await(ctx); err != nil {
		return reconcile.Result{}, err
	}
	d := req.Object
	d.Status = v1alpha1.DiscoveryStatus{Conditions: d.Status.Conditions}
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(d.Spec.Selector, &metav1.LabelSelector{}))
	if err != nil {
		return reconcile.Result{}, runtime.StalledError{Reason: "InvalidSelector", Message: fmt.Sprintf("The selector is wrong: %v.", err)}
	}
	listings, catalogs := s.Ledger.Listings(), s.Peers.Catalogs()
	for _, catalog := range catalogs {
		if listings = append(listings, catalog.Listings...); catalog.Err != nil {
			d.Status.FailedPeers = append(d.Status.FailedPeers, catalog.Peer)
		}
	}
	listings = slices.DeleteFunc(listings, func(l v1alpha1.Listing) bool { return !matches(l, selector, d.Spec.MinResources) })
	d.Status.Matches, d.Status.Offerings = int32(len(listings)), listings[:min(len(listings), maxListings)]

	// Why a peer has failed may name addresses and Secrets, so only its Peer says that.
	switch failed := d.Status.FailedPeers; {
	case len(catalogs) == 0:
		meta.RemoveStatusCondition(&d.Status.Conditions, peersAnswered)
	case len(failed) == 0:
		meta.SetStatusCondition(&d.Status.Conditions, metav1.Condition{Type: peersAnswered, Status: metav1.ConditionTrue, Reason: "Answered", Message: "All peers have answered."})
	default:
		meta.SetStatusCondition(&d.Status.Conditions, metav1.Condition{
			Type: peersAnswered, Status: metav1.ConditionFalse, Reason: "PeerFailed", Message: "The offerings of these peers are missing: " + strings.Join(failed, ", ") + ".",
		})
	}
	return reconcile.Result{}, nil
}

func matches(l v1alpha1.Listing, selector labels.Selector, least map[string]v1alpha1.Quantity) bool {
	for name, text := range least {
		wanted, errWanted := resource.ParseQuantity(string(text))
		have, errHave := resource.ParseQuantity(string(cmp.Or(l.Resources[name], "0")))
		if errWanted != nil || errHave != nil || have.Cmp(wanted) < 0 {
			return false
		}
	}
	return selector.Matches(labels.Set(l.Labels))
}

package peers

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	gatewayv1 "github.com/bindery-kcp/bindery/api/capacity/gateway/v1"
	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/internal/printable"
)

// These patterns repeat the validation of the CRDs. A seller's values are copied into the status of objects,
// and a single value that the API server rejects would fail the write of a whole status.
var (
	quantityPattern = regexp.MustCompile(`^[0-9]{1,19}(\.[0-9]{1,9})?(m|k|M|G|T|P|Ki|Mi|Gi|Ti|Pi)?$`)
	amountPattern   = regexp.MustCompile(`^[0-9]{1,15}(\.[0-9]{1,9})?$`)
	currencyPattern = regexp.MustCompile(`^[A-Z]{3}$`)
	reasonPattern   = regexp.MustCompile(`^[A-Z][A-Za-z]{0,63}$`)
)

// maxOfferingBytes limits one offering, so that the 200 of a Discovery fit into one object.
const maxOfferingBytes = 4 << 10

var phaseFromProto = map[gatewayv1.Phase]v1alpha1.Phase{
	gatewayv1.Phase_PHASE_PENDING:   v1alpha1.PhasePending,
	gatewayv1.Phase_PHASE_HELD:      v1alpha1.PhaseHeld,
	gatewayv1.Phase_PHASE_PURCHASED: v1alpha1.PhasePurchased,
	gatewayv1.Phase_PHASE_EXPIRED:   v1alpha1.PhaseExpired,
	gatewayv1.Phase_PHASE_FAILED:    v1alpha1.PhaseFailed,
}

// listingsFromProto converts a seller's offerings. It fails if any of them is invalid.
func listingsFromProto(peer string, offerings []*gatewayv1.Offering) ([]v1alpha1.Listing, error) {
	var listings []v1alpha1.Listing
	for _, o := range offerings {
		price := priceFromProto(o.GetPrice())
		if price == nil || !isValidOffering(o) {
			return nil, fmt.Errorf("its offering %.63q is not valid", o.GetName())
		}

		resources := map[string]v1alpha1.Quantity{}
		for name, quantity := range o.GetResources() {
			resources[name] = v1alpha1.Quantity(quantity)
		}
		listings = append(listings, v1alpha1.Listing{
			Name:      o.GetName(),
			Peer:      peer,
			Labels:    o.GetLabels(),
			Resources: resources,
			Price:     *price,
			Term:      metav1.Duration{Duration: o.GetTerm().AsDuration()},
			Free:      o.GetFree(),
		})
	}
	return listings, nil
}

// isValidOffering checks everything in an offering except its price.
func isValidOffering(o *gatewayv1.Offering) bool {
	if !ledger.IsOfferingName(o.GetName()) || o.GetFree() < 0 || proto.Size(o) > maxOfferingBytes {
		return false
	}
	for _, quantity := range o.GetResources() {
		if !quantityPattern.MatchString(quantity) {
			return false
		}
	}
	return len(metavalidation.ValidateLabels(o.GetLabels(), field.NewPath("labels"))) == 0
}

// priceFromProto returns nil for a price that is missing or invalid.
func priceFromProto(p *gatewayv1.Price) *v1alpha1.Price {
	period := p.GetPeriod().AsDuration()
	if !amountPattern.MatchString(p.GetAmount()) || !currencyPattern.MatchString(p.GetCurrency()) || period < time.Second {
		return nil
	}
	return &v1alpha1.Price{Amount: p.GetAmount(), Currency: p.GetCurrency(), Period: metav1.Duration{Duration: period}}
}

// timeFromProto returns nil for a time that is missing or invalid.
func timeFromProto(t *timestamppb.Timestamp) *metav1.Time {
	if !t.IsValid() {
		return nil
	}
	return ledger.StoredTime(t.AsTime())
}

// statusFromProto converts a seller's answer into the status of a Transaction that asked for count instances.
func statusFromProto(r *gatewayv1.Reservation, count int32) (v1alpha1.TransactionStatus, error) {
	status := v1alpha1.TransactionStatus{
		Sent:        true,
		Phase:       phaseFromProto[r.GetPhase()],
		Price:       priceFromProto(r.GetPrice()),
		ExpiresAt:   timeFromProto(r.GetExpiresAt()),
		PurchasedAt: timeFromProto(r.GetContract().GetStartsAt()),
	}

	committed := status.Phase == v1alpha1.PhaseHeld || status.Phase == v1alpha1.PhasePurchased
	if committed && (status.Price == nil || status.ExpiresAt == nil) {
		return status, errors.New("its answer has no valid price, or no expiry time")
	}
	if !committed {
		status.Reason, status.Message = reasonFromProto(r)
	}

	if err := addInstances(&status, r.GetContract().GetInstances()); err != nil {
		return status, err
	}
	if status.Phase == "" || !matchesRequest(status, int(count)) {
		return status, errors.New("its answer has no known phase, or not the contract that was asked for")
	}
	return status, nil
}

// reasonFromProto returns a seller's reason and message in a form that is safe to show to a tenant.
func reasonFromProto(r *gatewayv1.Reservation) (reason, message string) {
	reason = r.GetReason()
	if !reasonPattern.MatchString(reason) {
		reason = "PeerAnswered"
	}
	if reason == "LimitExceeded" {
		// The seller's own message has a count, which would reveal what other tenants have bought.
		return reason, "The peer's limit for this provider is reached."
	}
	return reason, printable.Line(fmt.Sprintf("%.500s", r.GetMessage()))
}

// addInstances adds the instances of a seller's contract to a status, with the notices about them.
func addInstances(status *v1alpha1.TransactionStatus, instances []*gatewayv1.Instance) error {
	for _, i := range instances {
		if !ledger.IsID(i.GetId()) || !isValidNodeName(i.GetNodeName()) {
			return fmt.Errorf("its instance %.128q is not valid", i.GetId())
		}

		status.Instances = append(status.Instances, v1alpha1.SoldInstance{ID: i.GetId(), NodeName: i.GetNodeName()})
		switch {
		case i.GetRemoved():
			status.Removed = append(status.Removed, i.GetId())
		case i.GetDraining():
			status.Draining = append(status.Draining, i.GetId())
		}
	}
	return nil
}

// isValidNodeName also accepts an ID, because an instance's node name defaults to its ID.
func isValidNodeName(name string) bool {
	return name == "" || ledger.IsID(name) || len(validation.IsDNS1123Subdomain(name)) == 0
}

// matchesRequest reports whether a status has no more instances than were asked for, and a purchase has all of them.
func matchesRequest(status v1alpha1.TransactionStatus, count int) bool {
	if status.Phase == v1alpha1.PhasePurchased {
		return status.PurchasedAt != nil && len(status.Instances) == count
	}
	return len(status.Instances) <= count
}

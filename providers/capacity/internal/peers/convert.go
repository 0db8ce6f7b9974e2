package peers

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	gatewayv1 "github.com/bindery-kcp/bindery/api/capacity/gateway/v1"
	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

// A peer's answers are checked against the schemas here: one value that the server refuses would fail a whole status.
var (
	quantityForm = regexp.MustCompile(`^[0-9]{1,19}(\.[0-9]{1,9})?(m|k|M|G|T|P|Ki|Mi|Gi|Ti|Pi)?$`)
	amountForm   = regexp.MustCompile(`^[0-9]{1,15}(\.[0-9]{1,9})?$`)
	currencyForm = regexp.MustCompile(`^[A-Z]{3}$`)
	reasonForm   = regexp.MustCompile(`^[A-Z][A-Za-z]{0,63}$`)

	phases = map[gatewayv1.Phase]v1alpha1.Phase{
		gatewayv1.Phase_PHASE_PENDING: v1alpha1.PhasePending, gatewayv1.Phase_PHASE_HELD: v1alpha1.PhaseHeld, gatewayv1.Phase_PHASE_PURCHASED: v1alpha1.PhasePurchased,
		gatewayv1.Phase_PHASE_EXPIRED: v1alpha1.PhaseExpired, gatewayv1.Phase_PHASE_FAILED: v1alpha1.PhaseFailed,
	}
)

// maxListing keeps 200 of them within what one object may hold.
const maxListing = 4 << 10

func listingsOf(peer string, offerings []*gatewayv1.Offering) (listings []v1alpha1.Listing, _ error) {
	for _, o := range offerings {
		price := priceOf(o.GetPrice())
		valid := ledger.IsName(o.GetName()) && price != nil && o.GetFree() >= 0 && proto.Size(o) <= maxListing &&
			len(metavalidation.ValidateLabels(o.GetLabels(), field.NewPath("labels"))) == 0
		resources := map[string]v1alpha1.Quantity{}
		for name, quantity := range o.GetResources() {
			resources[name], valid = v1alpha1.Quantity(quantity), valid && quantityForm.MatchString(quantity)
		}
		if !valid {
			return nil, fmt.Errorf("its offering %.63q is not valid", o.GetName())
		}
		listings = append(listings, v1alpha1.Listing{
			Name: o.GetName(), Peer: peer, Labels: o.GetLabels(), Resources: resources, Price: *price, Term: metav1.Duration{Duration: o.GetTerm().AsDuration()}, Free: o.GetFree(),
		})
	}
	return listings, nil
}

// priceOf returns nil for one that is not valid.
func priceOf(p *gatewayv1.Price) *v1alpha1.Price {
	if !amountForm.MatchString(p.GetAmount()) || !currencyForm.MatchString(p.GetCurrency()) || p.GetPeriod().AsDuration() < time.Second {
		return nil
	}
	return &v1alpha1.Price{Amount: p.GetAmount(), Currency: p.GetCurrency(), Period: metav1.Duration{Duration: p.GetPeriod().AsDuration()}}
}

func timeOf(t *timestamppb.Timestamp) *metav1.Time {
	if !t.IsValid() {
		return nil
	}
	return ledger.StoredTime(t.AsTime())
}

// statusOf returns what a seller's answer makes of a transaction of count instances.
func statusOf(r *gatewayv1.Reservation, count int32) (v1alpha1.TransactionStatus, error) {
	s := v1alpha1.TransactionStatus{Sent: true, Phase: phases[r.GetPhase()], Price: priceOf(r.GetPrice()), ExpiresAt: timeOf(r.GetExpiresAt())}
	if s.Phase != v1alpha1.PhaseHeld && s.Phase != v1alpha1.PhasePurchased {
		s.Reason, s.Message = "PeerAnswered", strings.Map(printable, fmt.Sprintf("%.500s", r.GetMessage()))
		if reasonForm.MatchString(r.GetReason()) {
			s.Reason = r.GetReason()
		}
		if s.Reason == "LimitExceeded" {
			s.Message = "The peer's limit for this provider is reached." // Its own words count other tenants' instances.
		}
	} else if s.Price == nil || s.ExpiresAt == nil {
		return s, errors.New("its answer has no valid price, or no end")
	}
	s.PurchasedAt = timeOf(r.GetContract().GetStartsAt())
	for _, i := range r.GetContract().GetInstances() {
		if !ledger.IDForm.MatchString(i.GetId()) || !ledger.IDForm.MatchString(i.GetNodeName()) && len(validation.IsDNS1123Subdomain(i.GetNodeName())) > 0 && i.GetNodeName() != "" {
			return s, fmt.Errorf("its instance %.128q is not valid", i.GetId())
		}
		if s.Instances = append(s.Instances, v1alpha1.SoldInstance{ID: i.GetId(), NodeName: i.GetNodeName()}); i.GetRemoved() {
			s.Removed = append(s.Removed, i.GetId())
		} else if i.GetDraining() {
			s.Draining = append(s.Draining, i.GetId())
		}
	}
	if s.Phase == "" || len(s.Instances) > int(count) || s.Phase == v1alpha1.PhasePurchased && (s.PurchasedAt == nil || len(s.Instances) < int(count)) {
		return s, errors.New("its answer has no known phase, or not the contract that was asked for")
	}
	return s, nil
}

func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}

package gateway

import (
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	gatewayv1 "github.com/bindery-kcp/bindery/api/capacity/gateway/v1"
	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

var phaseToProto = map[v1alpha1.Phase]gatewayv1.Phase{
	"":                      gatewayv1.Phase_PHASE_PENDING,
	v1alpha1.PhasePending:   gatewayv1.Phase_PHASE_PENDING,
	v1alpha1.PhaseHeld:      gatewayv1.Phase_PHASE_HELD,
	v1alpha1.PhasePurchased: gatewayv1.Phase_PHASE_PURCHASED,
	v1alpha1.PhaseExpired:   gatewayv1.Phase_PHASE_EXPIRED,
	v1alpha1.PhaseFailed:    gatewayv1.Phase_PHASE_FAILED,
}

func priceToProto(p *v1alpha1.Price) *gatewayv1.Price {
	if p == nil {
		return nil
	}
	return &gatewayv1.Price{Amount: p.Amount, Currency: p.Currency, Period: durationpb.New(p.Period.Duration)}
}

func timeToProto(t *metav1.Time) *timestamppb.Timestamp {
	if t == nil {
		return nil
	}
	return timestamppb.New(t.Time)
}

func offeringToProto(l v1alpha1.Listing) *gatewayv1.Offering {
	resources := map[string]string{}
	for name, quantity := range l.Resources {
		resources[name] = string(quantity)
	}
	return &gatewayv1.Offering{
		Name:      l.Name,
		Labels:    l.Labels,
		Resources: resources,
		Price:     priceToProto(&l.Price),
		Term:      durationpb.New(l.Term.Duration),
		Free:      l.Free,
	}
}

func (s *service) reservationToProto(t *v1alpha1.Transaction) *gatewayv1.Reservation {
	return &gatewayv1.Reservation{
		Id:        t.Spec.ID,
		Phase:     phaseToProto[t.Status.Phase],
		Reason:    t.Status.Reason,
		Message:   t.Status.Message,
		Price:     priceToProto(t.Status.Price),
		ExpiresAt: timeToProto(ledger.EndTime(t)),
		Contract:  s.contractToProto(t),
	}
}

// contractToProto returns nil for a transaction that was never purchased.
func (s *service) contractToProto(t *v1alpha1.Transaction) *gatewayv1.Contract {
	if t.Status.PurchasedAt == nil {
		return nil
	}
	contract := &gatewayv1.Contract{
		Id:       t.Spec.ID,
		Customer: t.Spec.Buyer.Customer,
		Offering: t.Spec.Offering,
		Price:    priceToProto(t.Status.Price),
		StartsAt: timeToProto(t.Status.PurchasedAt),
		EndsAt:   timeToProto(ledger.EndTime(t)),
	}

	notices := s.ledger.Notices(t)
	for _, sold := range t.Status.Instances {
		contract.Instances = append(contract.Instances, &gatewayv1.Instance{
			Id:       sold.ID,
			NodeName: sold.NodeName,
			Draining: slices.Contains(notices.Draining, sold.ID),
			Removed:  slices.Contains(notices.Removed, sold.ID),
		})
	}
	return contract
}

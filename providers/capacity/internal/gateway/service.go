package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"connectrpc.com/connect"
	"github.com/go-logr/logr"
	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	gatewayv1 "github.com/bindery-kcp/bindery/api/capacity/gateway/v1"
	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

const (
	// maxCount limits the instances of one reservation.
	maxCount = 1000
	// A page of contracts ends when it reaches either of these limits.
	maxPageLength = 100
	maxPageBytes  = 512 << 10
)

// A service implements the calls of gateway.proto. It writes requests to the ledger and reads decisions from there.
type service struct {
	ledger *ledger.Ledger
	log    logr.Logger
}

func rpcError(code connect.Code, format string, args ...any) error {
	return connect.NewError(code, fmt.Errorf(format, args...))
}

// ledgerError returns the answer to a call whose access to the ledger has failed. It logs the cause and does not
// return it, because the cause may name addresses and objects that a peer must not learn of.
func (s *service) ledgerError(ctx context.Context, err error) error {
	if errors.Is(err, ledger.ErrTooManyTransactions) {
		return connect.NewError(connect.CodeResourceExhausted, err)
	}
	if ctx.Err() == nil {
		s.log.Error(err, "A call of the gateway has failed", "peer", peerFrom(ctx))
	}
	return rpcError(connect.CodeUnavailable, "the ledger cannot be reached; try again")
}

func validateID(id string) error {
	if !ledger.IsID(id) {
		return rpcError(connect.CodeInvalidArgument, "the id must be %s", ledger.IDRule)
	}
	return nil
}

func validateReserve(req *gatewayv1.ReserveRequest) error {
	if err := validateID(req.GetId()); err != nil {
		return err
	}
	if !ledger.IsOfferingName(req.GetOffering()) {
		return rpcError(connect.CodeInvalidArgument, "the offering must be a name that ListOfferings gives")
	}
	if req.GetCount() < 1 || req.GetCount() > maxCount {
		return rpcError(connect.CodeInvalidArgument, "the count must be from 1 to %d", maxCount)
	}
	if req.GetCustomer() != "" && !ledger.IsID(req.GetCustomer()) {
		return rpcError(connect.CodeInvalidArgument, "the customer must be %s", ledger.IDRule)
	}
	return nil
}

// getTransaction returns the calling peer's Transaction with the given ID.
// It reads live, because the peer's previous call may have gone to another replica.
func (s *service) getTransaction(ctx context.Context, id string) (*v1alpha1.Transaction, error) {
	if err := validateID(id); err != nil {
		return nil, err
	}
	name := ledger.TransactionName(v1alpha1.Buyer{Peer: peerFrom(ctx)}, id)
	t, err := s.ledger.Transactions.GetLive(ctx, name)
	if err != nil {
		return nil, s.ledgerError(ctx, err)
	}
	if t == nil {
		return nil, rpcError(connect.CodeNotFound, "there is no reservation %q", id)
	}
	return t, nil
}

// requestPurchase records in a Transaction that the peer wants to purchase.
func (s *service) requestPurchase(ctx context.Context, t *v1alpha1.Transaction) (*v1alpha1.Transaction, error) {
	t, err := s.ledger.Purchase(ctx, t)
	if err != nil {
		return nil, s.ledgerError(ctx, err)
	}
	if t == nil {
		return nil, s.ledgerError(ctx, errors.New("the Transaction was deleted during the call"))
	}
	return t, nil
}

func (s *service) ListOfferings(context.Context, *gatewayv1.ListOfferingsRequest) (*gatewayv1.ListOfferingsResponse, error) {
	resp := &gatewayv1.ListOfferingsResponse{}
	for _, listing := range s.ledger.Listings() {
		resp.Offerings = append(resp.Offerings, offeringToProto(listing))
	}
	return resp, nil
}

func (s *service) Reserve(ctx context.Context, req *gatewayv1.ReserveRequest) (*gatewayv1.ReserveResponse, error) {
	if err := validateReserve(req); err != nil {
		return nil, err
	}

	spec := v1alpha1.TransactionSpec{
		Buyer:     v1alpha1.Buyer{Peer: peerFrom(ctx), Customer: req.GetCustomer()},
		ID:        req.GetId(),
		Offering:  req.GetOffering(),
		Count:     req.GetCount(),
		Purchase:  req.GetPurchase(),
		ArrivedAt: metav1.NowMicro(),
	}
	t, err := s.ledger.Submit(ctx, spec)
	if err != nil {
		return nil, s.ledgerError(ctx, err)
	}
	if isOtherRequest(t.Spec, spec) {
		return nil, rpcError(connect.CodeAlreadyExists,
			"the id %q is that of a reservation with another offering, count or customer", spec.ID)
	}

	if spec.Purchase {
		t, err = s.requestPurchase(ctx, t)
		if err != nil {
			return nil, err
		}
	}
	t = s.waitForDecision(ctx, t)
	return &gatewayv1.ReserveResponse{Reservation: s.reservationToProto(t)}, nil
}

// isOtherRequest reports whether a peer reuses the ID of a stored request for a different one.
func isOtherRequest(stored, requested v1alpha1.TransactionSpec) bool {
	if stored.Offering == "" {
		return false // This is the tombstone of a Release that came before its Reserve.
	}
	return stored.Offering != requested.Offering || stored.Count != requested.Count || stored.Buyer != requested.Buyer
}

func (s *service) GetReservation(
	ctx context.Context, req *gatewayv1.GetReservationRequest,
) (*gatewayv1.GetReservationResponse, error) {
	t, err := s.getTransaction(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	return &gatewayv1.GetReservationResponse{Reservation: s.reservationToProto(t)}, nil
}

func (s *service) Purchase(ctx context.Context, req *gatewayv1.PurchaseRequest) (*gatewayv1.PurchaseResponse, error) {
	t, err := s.getTransaction(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	if t.Status.Phase == v1alpha1.PhaseHeld {
		t, err = s.requestPurchase(ctx, t)
		if err != nil {
			return nil, err
		}
		t = s.waitForDecision(ctx, t)
	}

	if !t.Spec.Released {
		if t.Status.Phase == v1alpha1.PhasePurchased {
			return &gatewayv1.PurchaseResponse{Contract: s.contractToProto(t)}, nil
		}
		if purchaseIsPending(t) {
			return nil, rpcError(connect.CodeUnavailable, "the purchase is recorded, but not yet confirmed; call again")
		}
	}
	return nil, rpcError(connect.CodeFailedPrecondition, "the reservation holds nothing; GetReservation says why")
}

func (s *service) Release(ctx context.Context, req *gatewayv1.ReleaseRequest) (*gatewayv1.ReleaseResponse, error) {
	if err := validateID(req.GetId()); err != nil {
		return nil, err
	}

	// For an unknown ID this stores a tombstone, so that a Reserve which was delayed on its way gets nothing.
	t, err := s.ledger.Submit(ctx, v1alpha1.TransactionSpec{
		Buyer:     v1alpha1.Buyer{Peer: peerFrom(ctx)},
		ID:        req.GetId(),
		Released:  true,
		Closed:    true,
		ArrivedAt: metav1.NowMicro(),
	})
	if err != nil {
		return nil, s.ledgerError(ctx, err)
	}
	if err := s.ledger.Release(ctx, t); err != nil {
		return nil, s.ledgerError(ctx, err)
	}

	// The release is stored, so the call has succeeded. The wait only lets the peer's next call see its effect.
	released := t.DeepCopy()
	released.Spec.Released = true
	s.waitForDecision(ctx, released)
	return &gatewayv1.ReleaseResponse{}, nil
}

func (s *service) ListContracts(
	ctx context.Context, req *gatewayv1.ListContractsRequest,
) (*gatewayv1.ListContractsResponse, error) {
	purchases := s.purchases(peerFrom(ctx), req.GetCustomer(), req.GetPageToken())

	resp := &gatewayv1.ListContractsResponse{}
	size := 0
	for i, t := range purchases {
		if i == maxPageLength || size > maxPageBytes {
			resp.NextPageToken = purchases[i-1].Spec.ID
			break
		}
		contract := s.contractToProto(t)
		resp.Contracts = append(resp.Contracts, contract)
		size += proto.Size(contract)
	}
	return resp, nil
}

// purchases returns a peer's purchased transactions whose IDs sort after afterID, in order.
// If customer is not empty, it returns only that customer's.
func (s *service) purchases(peer, customer, afterID string) []*v1alpha1.Transaction {
	buyer := ledger.BuyerKey(v1alpha1.Buyer{Peer: peer})
	var purchases []*v1alpha1.Transaction
	for _, t := range s.ledger.Transactions.List(ledger.ActiveByBuyer.Key(buyer)) {
		matchesCustomer := customer == "" || t.Spec.Buyer.Customer == customer
		if matchesCustomer && t.Status.Phase == v1alpha1.PhasePurchased && t.Spec.ID > afterID {
			purchases = append(purchases, t)
		}
	}
	slices.SortFunc(purchases, func(a, b *v1alpha1.Transaction) int { return cmp.Compare(a.Spec.ID, b.Spec.ID) })
	return purchases
}

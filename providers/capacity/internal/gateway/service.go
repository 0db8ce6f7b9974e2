package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"connectrpc.com/connect"
	"github.com/go-logr/logr"
	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	gatewayv1 "github.com/bindery-kcp/bindery/api/capacity/gateway/v1"
	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
)

const (
	// decisionPatience is how long a call waits for the leader.
	decisionPatience = 5 * time.Second
	// A page ends at either.
	pageLength, pageSize = 100, 512 << 10
	maxCount             = 1000
)

// A service only enters requests in the ledger, and reads the allocator's answers there.
type service struct {
	ledger *ledger.Ledger
	log    logr.Logger
}

func refuse(code connect.Code, format string, args ...any) error {
	return connect.NewError(code, fmt.Errorf(format, args...))
}

// failed keeps the cause from the peer: it may name what is none of its business.
func (s *service) failed(ctx context.Context, err error) error {
	if errors.Is(err, ledger.ErrFull) {
		return connect.NewError(connect.CodeResourceExhausted, err)
	}
	if ctx.Err() == nil {
		s.log.Error(err, "A call of the gateway has failed", "peer", peerOf(ctx))
	}
	return refuse(connect.CodeUnavailable, "the ledger cannot be reached; try again")
}

func checkID(id string) error {
	if !ledger.IDForm.MatchString(id) {
		return refuse(connect.CodeInvalidArgument, "the id must be %s", ledger.IDRule)
	}
	return nil
}

// find asks the server, since the last call may have gone to another replica.
func (s *service) find(ctx context.Context, id string) (*v1alpha1.Transaction, error) {
	if err := checkID(id); err != nil {
		return nil, err
	}
	t, err := s.ledger.Transactions.GetLive(ctx, ledger.TransactionName(v1alpha1.Buyer{Peer: peerOf(ctx)}, id))
	if err != nil {
		return nil, s.failed(ctx, err)
	}
	if t == nil {
		return nil, refuse(connect.CodeNotFound, "there is no reservation %q", id)
	}
	return t, nil
}

// await returns the transaction once nothing is left to decide, or as it is after decisionPatience.
func (s *service) await(ctx context.Context, t *v1alpha1.Transaction) *v1alpha1.Transaction {
	ctx, cancel := context.WithTimeout(ctx, decisionPatience)
	defer cancel()
	decided := func(now *v1alpha1.Transaction) bool {
		return now != nil && now.Spec.Nonce == t.Spec.Nonce && (ledger.Ended(now) ||
			!t.Spec.Released && now.Status.Phase != "" && now.Spec.Purchase == t.Spec.Purchase && (now.Status.Phase != v1alpha1.PhaseHeld || !t.Spec.Purchase))
	}
	for now := t; ; now = s.ledger.Transactions.Get(t.Name) {
		if decided(now) {
			return now
		}
		if !work.Sleep(ctx, 10*time.Millisecond) {
			return t
		}
	}
}

func (s *service) ListOfferings(context.Context, *gatewayv1.ListOfferingsRequest) (*gatewayv1.ListOfferingsResponse, error) {
	answer := &gatewayv1.ListOfferingsResponse{}
	for _, listing := range s.ledger.Listings() {
		answer.Offerings = append(answer.Offerings, offeringOf(listing))
	}
	return answer, nil
}

func (s *service) Reserve(ctx context.Context, req *gatewayv1.ReserveRequest) (*gatewayv1.ReserveResponse, error) {
	switch err := checkID(req.GetId()); {
	case err != nil:
		return nil, err
	case !ledger.IsName(req.GetOffering()):
		return nil, refuse(connect.CodeInvalidArgument, "the offering must be a name that ListOfferings gives")
	case req.GetCount() < 1 || req.GetCount() > maxCount:
		return nil, refuse(connect.CodeInvalidArgument, "the count must be from 1 to %d", maxCount)
	case req.GetCustomer() != "" && !ledger.IDForm.MatchString(req.GetCustomer()):
		return nil, refuse(connect.CodeInvalidArgument, "the customer must be %s", ledger.IDRule)
	}
	spec := v1alpha1.TransactionSpec{
		Buyer: v1alpha1.Buyer{Peer: peerOf(ctx), Customer: req.GetCustomer()}, ID: req.GetId(),
		Offering: req.GetOffering(), Count: req.GetCount(), Purchase: req.GetPurchase(), ArrivedAt: metav1.NowMicro(),
	}
	t, err := s.ledger.Submit(ctx, spec)
	if err == nil && t.Spec.Offering != "" && (t.Spec.Offering != spec.Offering || t.Spec.Count != spec.Count || t.Spec.Buyer != spec.Buyer) {
		return nil, refuse(connect.CodeAlreadyExists, "the id %q is that of a reservation with another offering, count or customer", spec.ID)
	}
	if err == nil && spec.Purchase {
		t, err = s.ledger.Purchase(ctx, t)
	}
	if err != nil || t == nil {
		return nil, s.failed(ctx, cmp.Or(err, errDeleted))
	}
	return &gatewayv1.ReserveResponse{Reservation: s.reservationOf(s.await(ctx, t))}, nil
}

var errDeleted = errors.New("the Transaction was deleted during the call")

func (s *service) GetReservation(ctx context.Context, req *gatewayv1.GetReservationRequest) (*gatewayv1.GetReservationResponse, error) {
	t, err := s.find(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	return &gatewayv1.GetReservationResponse{Reservation: s.reservationOf(t)}, nil
}

func (s *service) Purchase(ctx context.Context, req *gatewayv1.PurchaseRequest) (*gatewayv1.PurchaseResponse, error) {
	t, err := s.find(ctx, req.GetId())
	if err != nil {
		return nil, err
	}
	if t.Status.Phase == v1alpha1.PhaseHeld {
		if t, err = s.ledger.Purchase(ctx, t); err != nil || t == nil {
			return nil, s.failed(ctx, cmp.Or(err, errDeleted))
		}
		t = s.await(ctx, t)
	}
	switch {
	case t.Status.Phase == v1alpha1.PhasePurchased && !t.Spec.Released:
		return &gatewayv1.PurchaseResponse{Contract: s.contractOf(t)}, nil
	case t.Status.Phase == v1alpha1.PhaseHeld && t.Spec.Purchase && !t.Spec.Released:
		return nil, refuse(connect.CodeUnavailable, "the purchase is recorded, but not yet confirmed; call again")
	}
	return nil, refuse(connect.CodeFailedPrecondition, "the reservation holds nothing; GetReservation says why")
}

func (s *service) Release(ctx context.Context, req *gatewayv1.ReleaseRequest) (*gatewayv1.ReleaseResponse, error) {
	if err := checkID(req.GetId()); err != nil {
		return nil, err
	}
	t, err := s.ledger.Submit(ctx, v1alpha1.TransactionSpec{Buyer: v1alpha1.Buyer{Peer: peerOf(ctx)}, ID: req.GetId(), Released: true, Closed: true, ArrivedAt: metav1.NowMicro()})
	if err == nil {
		err = s.ledger.Release(ctx, t)
	}
	if err != nil {
		return nil, s.failed(ctx, err)
	}
	// The release stands either way. Waiting lets the caller's next call see it.
	t = t.DeepCopy()
	t.Spec.Released = true
	s.await(ctx, t)
	return &gatewayv1.ReleaseResponse{}, nil
}

func (s *service) ListContracts(ctx context.Context, req *gatewayv1.ListContractsRequest) (*gatewayv1.ListContractsResponse, error) {
	open := s.ledger.Transactions.List(ledger.Open.Of(ledger.BuyerKey(v1alpha1.Buyer{Peer: peerOf(ctx)})))
	open = slices.DeleteFunc(open, func(t *v1alpha1.Transaction) bool {
		return t.Status.Phase != v1alpha1.PhasePurchased || t.Spec.ID <= req.GetPageToken() || req.GetCustomer() != "" && t.Spec.Buyer.Customer != req.GetCustomer()
	})
	slices.SortFunc(open, func(a, b *v1alpha1.Transaction) int { return cmp.Compare(a.Spec.ID, b.Spec.ID) })
	answer, size := &gatewayv1.ListContractsResponse{}, 0
	for i, t := range open {
		if i == pageLength || size > pageSize {
			answer.NextPageToken = open[i-1].Spec.ID
			break
		}
		answer.Contracts = append(answer.Contracts, s.contractOf(t))
		size += proto.Size(answer.GetContracts()[i])
	}
	return answer, nil
}

package peers

import (
	"context"

	"connectrpc.com/connect"

	gatewayv1 "github.com/bindery-kcp/bindery/api/capacity/gateway/v1"
	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

// forward sends what the tenant asks for to the seller, and puts the seller's answer into t's status.
func forward(ctx context.Context, gateway gatewayv1.GatewayServiceClient, t *v1alpha1.Transaction) error {
	if t.Spec.Released {
		if _, err := gateway.Release(ctx, &gatewayv1.ReleaseRequest{Id: t.Name}); err != nil {
			return err
		}
		ledger.EndReleased(t)
		return nil
	}

	reservation, err := sendRequest(ctx, gateway, t)
	// Only the gateway's own answer counts. A 404 from a proxy in front of it says nothing about the reservation.
	unknownToSeller := connect.CodeOf(err) == connect.CodeNotFound && connect.IsWireError(err)
	if unknownToSeller && ledger.Committed(t) {
		ledger.End(t, v1alpha1.PhaseExpired, "UnknownToPeer", "The peer has no record of the reservation any more.")
		return nil
	}
	if err != nil {
		return err
	}

	status, err := statusFromProto(reservation, t.Spec.Count)
	if err != nil {
		return err
	}
	if status.Phase == v1alpha1.PhaseExpired || status.Phase == v1alpha1.PhaseFailed {
		ledger.End(t, status.Phase, status.Reason, status.Message)
		return nil
	}

	// The answer may come from a replica of the seller that lags behind, so the phase must never move backwards.
	if status.Phase == v1alpha1.PhasePurchased || t.Status.Phase == v1alpha1.PhasePending {
		t.Status = status
	}
	return nil
}

// sendRequest makes the calls that the phase of a transaction needs, and returns the seller's view of it.
func sendRequest(
	ctx context.Context, gateway gatewayv1.GatewayServiceClient, t *v1alpha1.Transaction,
) (*gatewayv1.Reservation, error) {
	if t.Status.Phase == v1alpha1.PhasePending {
		resp, err := gateway.Reserve(ctx, &gatewayv1.ReserveRequest{
			Id:       t.Name,
			Offering: t.Spec.Offering,
			Count:    t.Spec.Count,
			Purchase: t.Spec.Purchase,
			Customer: t.Spec.Buyer.Cluster,
		})
		return resp.GetReservation(), err
	}

	if t.Status.Phase == v1alpha1.PhaseHeld && t.Spec.Purchase {
		// FailedPrecondition means that the hold has ended. GetReservation then says why.
		_, err := gateway.Purchase(ctx, &gatewayv1.PurchaseRequest{Id: t.Name})
		if err != nil && connect.CodeOf(err) != connect.CodeFailedPrecondition {
			return nil, err
		}
	}
	resp, err := gateway.GetReservation(ctx, &gatewayv1.GetReservationRequest{Id: t.Name})
	return resp.GetReservation(), err
}

package peers

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"connectrpc.com/connect"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	gatewayv1 "github.com/bindery-kcp/bindery/api/capacity/gateway/v1"
	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger/ledgertest"
)

// withSouth returns a transaction with the seller south for one instance.
func withSouth(id string, phase v1alpha1.Phase) *v1alpha1.Transaction {
	t := ledgertest.Transaction(id, 1)
	t.Spec.Seller = "south"
	t.Spec.ArrivedAt = metav1.NewMicroTime(time.Unix(0, 0)) // So that the ID decides the order.
	t.Status.Phase = phase
	t.Status.Sent = phase != ""
	return t
}

// A fakeGateway gives the same answer to every call.
type fakeGateway struct {
	gatewayv1.GatewayServiceClient
	reservation *gatewayv1.Reservation
	err         error
}

func (f fakeGateway) Reserve(context.Context, *gatewayv1.ReserveRequest) (*gatewayv1.ReserveResponse, error) {
	return &gatewayv1.ReserveResponse{Reservation: f.reservation}, f.err
}

func (f fakeGateway) GetReservation(
	context.Context, *gatewayv1.GetReservationRequest,
) (*gatewayv1.GetReservationResponse, error) {
	return &gatewayv1.GetReservationResponse{Reservation: f.reservation}, f.err
}

func (f fakeGateway) Release(context.Context, *gatewayv1.ReleaseRequest) (*gatewayv1.ReleaseResponse, error) {
	return &gatewayv1.ReleaseResponse{}, f.err
}

func TestForward(t *testing.T) {
	notFound := errors.New("not found")
	cases := map[string]struct {
		phase    v1alpha1.Phase
		released bool
		answer   string
		err      error
		want     string
	}{
		"a hold is copied": {phase: v1alpha1.PhasePending, answer: heldJSON, want: "Held"},
		"a failure is copied": {
			phase:  v1alpha1.PhasePending,
			answer: `{"phase":"PHASE_FAILED"}`,
			want:   "Failed PeerAnswered",
		},
		"a phase does not move backwards": {phase: v1alpha1.PhasePurchased, answer: heldJSON, want: "Purchased"},
		"a release ends it":               {phase: v1alpha1.PhaseHeld, released: true, want: "Expired Released"},
		"a release that failed does not": {
			phase:    v1alpha1.PhaseHeld,
			released: true,
			err:      errors.New("down"),
			want:     "Held",
		},
		"the gateway's not_found ends it": {
			phase: v1alpha1.PhasePurchased,
			err:   connect.NewWireError(connect.CodeNotFound, notFound),
			want:  "Expired UnknownToPeer",
		},
		"any other not_found does not": {
			phase: v1alpha1.PhasePurchased,
			err:   connect.NewError(connect.CodeNotFound, notFound),
			want:  "Purchased",
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			transaction := withSouth("1", tc.phase)
			transaction.Spec.Released = tc.released
			gateway := fakeGateway{err: tc.err}
			if tc.answer != "" {
				gateway.reservation = parseReservation(t, tc.answer)
			}

			err := forward(t.Context(), gateway, transaction)
			got := strings.TrimSpace(string(transaction.Status.Phase) + " " + transaction.Status.Reason)
			checkEqual(t, "phase and reason", tc.want, got)
			checkEqual(t, "failed", tc.err != nil && !ledger.Ended(transaction), err != nil)
		})
	}
}

func TestLimitViolation(t *testing.T) {
	type transactions = []*v1alpha1.Transaction
	otherSeller := withSouth("1", v1alpha1.PhaseHeld)
	otherSeller.Spec.Seller = "east"
	var manyEnded transactions
	for i := range maxSentPerTenant {
		manyEnded = append(manyEnded, withSouth(fmt.Sprint("old-", i), v1alpha1.PhaseExpired))
	}

	cases := map[string]struct {
		others        transactions
		wantViolation bool
	}{
		"an admitted one counts": {
			others:        transactions{withSouth("9", v1alpha1.PhasePending)},
			wantViolation: true,
		},
		"an earlier undecided one counts":              {others: transactions{withSouth("1", "")}, wantViolation: true},
		"a later undecided one does not":               {others: transactions{withSouth("9", "")}},
		"an ended one does not":                        {others: transactions{withSouth("1", v1alpha1.PhaseExpired)}},
		"one with another seller does not":             {others: transactions{otherSeller}},
		"ended ones still use up the seller's records": {others: manyEnded, wantViolation: true},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			transaction := withSouth("5", "")
			got := limitViolation(transaction, append(tc.others, transaction), v1alpha1.Limits{Instances: new(int32(1))})
			checkEqual(t, "violation", tc.wantViolation, got != "")
		})
	}
}

func TestBrokerWithoutThePeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unsent, sold := withSouth("1", ""), withSouth("2", v1alpha1.PhasePurchased)
		l, server := ledgertest.New(unsent, sold)
		go NewSellers(l, server, "default").RunBroker(t.Context())
		synctest.Wait()

		checkEqual(t, "reason of a new request", "UnknownPeer", l.Transactions.Get(unsent.Name).Status.Reason)
		checkEqual(t, "reason of a contract", "PeerMissing", l.Transactions.Get(sold.Name).Status.Reason)
		checkEqual(t, "phase of a contract", v1alpha1.PhasePurchased, l.Transactions.Get(sold.Name).Status.Phase)
	})
}

func TestPollInterval(t *testing.T) {
	cases := map[string]struct{ age, untilDeadline, want time.Duration }{
		"a new one":          {age: 0, untilDeadline: time.Hour, want: time.Second},
		"a tenth of its age": {age: 100 * time.Second, untilDeadline: time.Hour, want: 10 * time.Second},
		"an old one":         {age: time.Hour, untilDeadline: time.Hour, want: time.Minute},
		"near its deadline":  {age: time.Hour, untilDeadline: 5 * time.Second, want: 5 * time.Second},
		"past its deadline":  {age: time.Hour, untilDeadline: -time.Hour, want: time.Second},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				transaction := withSouth("1", v1alpha1.PhaseHeld)
				transaction.Spec.ArrivedAt = metav1.NewMicroTime(time.Now().Add(-tc.age))
				transaction.Status.ExpiresAt = ledger.StoredTime(time.Now().Add(tc.untilDeadline))
				checkEqual(t, "interval", tc.want, pollInterval(transaction))
			})
		})
	}
}

func TestAnErrorNeverHasTheToken(t *testing.T) {
	seller := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		echo := connect.NewError(connect.CodeUnauthenticated, errors.New("refused "+r.Header.Get("Authorization")))
		_ = connect.NewErrorWriter().Write(w, r, echo)
	}))
	defer seller.Close()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: seller.Certificate().Raw})
	l, server := ledgertest.New(
		&v1alpha1.Peer{
			ObjectMeta: metav1.ObjectMeta{Name: "south"},
			Spec:       v1alpha1.PeerSpec{Seller: &v1alpha1.PeerSeller{URL: seller.URL, SecretName: "south"}},
		},
		&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "south"},
			Data:       map[string][]byte{"token": []byte("s3cret\n"), "ca.crt": ca},
		},
	)

	catalog := NewSellers(l, server, "default").fetchCatalog(t.Context(), "south")
	checkEqual(t, "error", `peer "south": unauthenticated: refused Bearer [hidden]`, fmt.Sprint(catalog.Err))
}

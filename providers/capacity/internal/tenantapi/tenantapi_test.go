package tenantapi

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger/ledgertest"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/peers"
	"github.com/bindery-kcp/bindery/runtime"
)

var mine = metav1.ObjectMeta{Namespace: "default", Name: "mine"}

// newRequest returns the request for the Reservation of ledgertest.Transaction("uid", 1). Its status is forged.
func newRequest(inTenant ...client.Object) request {
	r := &v1alpha1.Reservation{
		ObjectMeta: mine,
		Spec:       v1alpha1.ReservationSpec{Offering: "small", Count: 1},
		Status:     v1alpha1.ReservationStatus{Phase: v1alpha1.PhasePurchased, Contract: "forged"},
	}
	r.UID = "uid"
	return request{Object: r, Tenant: runtime.Tenant{Cluster: "acme"}, Client: ledgertest.NewClient(inTenant...)}
}

func TestAReservationShowsItsTransaction(t *testing.T) {
	cases := map[string]struct {
		status               v1alpha1.TransactionStatus
		wantPhase            v1alpha1.Phase
		wantReason, contract string
	}{
		"no decision yet": {wantPhase: v1alpha1.PhasePending, wantReason: "Submitted"},
		"waiting for stock": {
			status:     v1alpha1.TransactionStatus{Phase: v1alpha1.PhasePending, Reason: "WaitingForStock"},
			wantPhase:  v1alpha1.PhasePending,
			wantReason: "WaitingForStock",
		},
		"a hold": {status: v1alpha1.TransactionStatus{Phase: v1alpha1.PhaseHeld}, wantPhase: v1alpha1.PhaseHeld},
		"a contract": {
			status:    v1alpha1.TransactionStatus{Phase: v1alpha1.PhasePurchased, PurchasedAt: ledger.StoredTime(time.Now())},
			wantPhase: v1alpha1.PhasePurchased,
			contract:  "mine",
		},
		"a failure": {
			status:     v1alpha1.TransactionStatus{Phase: v1alpha1.PhaseFailed, Reason: "ExceedsStock"},
			wantPhase:  v1alpha1.PhaseFailed,
			wantReason: "ExceedsStock",
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			transaction := ledgertest.Transaction("uid", 1)
			transaction.Status = tc.status
			l, _ := ledgertest.New(transaction)
			req := newRequest()

			_, err := (&Controller{Ledger: l}).reconcileReservation(t.Context(), req)
			waiting, isWaiting := errors.AsType[runtime.WaitingError](err)
			if !isWaiting {
				must(t, err)
			}
			reason := waiting.Reason
			if ready := meta.FindStatusCondition(req.Object.Status.Conditions, "Ready"); ready != nil {
				reason = ready.Reason
			}
			checkEqual(t, "reason", tc.wantReason, reason)
			checkEqual(t, "phase", tc.wantPhase, req.Object.Status.Phase)
			checkEqual(t, "contract", tc.contract, req.Object.Status.Contract)
		})
	}
}

func TestNothingIsSubmittedBeforeTheSweeperKnowsTheTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, _ := ledgertest.New()
		req := newRequest()
		_, err := (&Controller{Ledger: l}).reconcileReservation(t.Context(), req)

		_, isWaiting := errors.AsType[runtime.WaitingError](err)
		checkEqual(t, "waiting", true, isWaiting)
		checkEqual(t, "status", v1alpha1.ReservationStatus{Phase: v1alpha1.PhasePending}, req.Object.Status)
		checkEqual(t, "transactions", 0, len(l.Transactions.All()))
	})
}

func TestAForgedContractIsOverwrittenAndGoesWithItsReservation(t *testing.T) {
	instance, transaction := ledgertest.Instance("m-1"), ledgertest.Transaction("uid", 1)
	instance.Spec.Draining = true
	ledgertest.Commit(transaction, v1alpha1.PhasePurchased, instance)
	l, _ := ledgertest.New(instance, transaction)
	c := &Controller{Ledger: l}
	contract := &v1alpha1.Contract{ObjectMeta: mine, Spec: v1alpha1.ContractSpec{Offering: "gpu", Peer: "forged"}}
	req := newRequest(contract)

	_, err := c.reconcileReservation(t.Context(), req)
	must(t, err)
	must(t, req.Client.Get(t.Context(), client.ObjectKeyFromObject(contract), contract))
	checkEqual(t, "offering", "small", contract.Spec.Offering)
	checkEqual(t, "peer", "", contract.Spec.Peer)
	checkEqual(t, "draining", []string{"m-1"}, contract.Status.Draining)

	_, err = c.finalizeReservation(t.Context(), req)
	must(t, err)
	checkEqual(t, "released", true, l.Transactions.Get(transaction.Name).Spec.Released)
	var contracts v1alpha1.ContractList
	must(t, req.Client.List(t.Context(), &contracts))
	checkEqual(t, "contracts", 0, len(contracts.Items))
}

func TestOnlyTheLastSweepReadsLive(t *testing.T) {
	closed, unseen := ledgertest.Transaction("closed", 1), ledgertest.Transaction("unseen", 1)
	closed.Spec.Closed = true
	unseen.Labels = map[string]string{v1alpha1.BuyerLabel: "acme"}
	l, server := ledgertest.New(ledgertest.Transaction("open", 1), closed)
	must(t, server.Create(t.Context(), unseen))
	c := &Controller{Ledger: l, providerReader: server}

	for _, tc := range []struct {
		last bool
		want []types.UID
	}{{want: []types.UID{"open"}}, {last: true, want: []types.UID{"open", "unseen"}}} {
		records, err := c.openTransactions(t.Context(), provider.Sweep{Tenant: runtime.Tenant{Cluster: "acme"}, Last: tc.last})
		must(t, err)
		checkEqual(t, "records", tc.want, slices.Sorted(maps.Keys(records)))
	}
}

func TestArrivalTime(t *testing.T) {
	created := time.Unix(100, 0)
	r := &v1alpha1.Reservation{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(created)}}
	soon := created.Add(300 * time.Millisecond)
	checkEqual(t, "within the second", soon, arrivalTime(r, soon))
	checkEqual(t, "after an outage", created.Add(time.Second), arrivalTime(r, created.Add(time.Hour)))
}

func TestDiscovery(t *testing.T) {
	type resources = map[string]v1alpha1.Quantity
	local := []v1alpha1.Listing{
		{Name: "gpu", Labels: map[string]string{"region": "eu"}, Resources: resources{"memory": "1Ti", "gpu": "4"}},
		{Name: "small", Resources: resources{"memory": "32Gi"}},
	}
	cases := map[string]struct {
		spec       v1alpha1.DiscoverySpec
		catalogs   []peers.Catalog
		want       []string
		wantFailed []string
	}{
		"an empty spec finds everything": {want: []string{"gpu", "small"}},
		"a selector": {
			spec: v1alpha1.DiscoverySpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"region": "eu"}}},
			want: []string{"gpu"},
		},
		"quantities are compared by value": {
			spec: v1alpha1.DiscoverySpec{MinResources: resources{"memory": "64Gi"}},
			want: []string{"gpu"},
		},
		"a missing resource counts as zero": {
			spec: v1alpha1.DiscoverySpec{MinResources: resources{"gpu": "1"}},
			want: []string{"gpu"},
		},
		"peers follow, and one that fails is named": {
			catalogs: []peers.Catalog{
				{Peer: "east", Err: errors.New("the Secret is missing")},
				{Peer: "south", Listings: []v1alpha1.Listing{{Name: "big"}}},
			},
			want:       []string{"gpu", "small", "big"},
			wantFailed: []string{"east"},
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			d := &v1alpha1.Discovery{Spec: tc.spec}
			must(t, setDiscoveryStatus(d, slices.Clone(local), tc.catalogs))

			var got []string
			for _, listing := range d.Status.Offerings {
				got = append(got, listing.Name)
			}
			checkEqual(t, "offerings", tc.want, got)
			checkEqual(t, "failed peers", tc.wantFailed, d.Status.FailedPeers)
			checkEqual(t, "condition is false", tc.wantFailed != nil,
				meta.IsStatusConditionFalse(d.Status.Conditions, conditionPeersAnswered))
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkEqual(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

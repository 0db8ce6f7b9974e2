package allocator

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger/ledgertest"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
)

type appliedInventory struct{}

func (appliedInventory) State() (upToDate, applied bool) { return true, true }

func newAllocator(objects ...client.Object) *Allocator {
	l, server := ledgertest.New(append(objects, ledgertest.Offering())...)
	return &Allocator{Ledger: l, Client: server, Inventory: appliedInventory{}, InventoryRead: work.NewSignal()}
}

// advance moves the fake clock, and waits until the allocator is idle.
func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func TestAnInstancePassesFromAnExpiredHoldToAContractAndBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second := ledgertest.Transaction("1", 1), ledgertest.Transaction("2", 1)
		second.Spec.Purchase = true
		a := newAllocator(ledgertest.Instance("m-1"), first, second)
		state := func(transaction *v1alpha1.Transaction) string {
			status := a.Ledger.Transactions.Get(transaction.Name).Status
			return string(status.Phase) + " " + status.Reason
		}
		go a.Run(t.Context())

		advance(15 * time.Minute)
		checkEqual(t, "the first, at the end of its hold", "Held ", state(first))
		checkEqual(t, "the second", "Pending WaitingForStock", state(second))
		offering := ledgertest.Offering()
		must(t, a.Client.Get(t.Context(), client.ObjectKeyFromObject(offering), offering))
		checkEqual(t, "the Offering", v1alpha1.OfferingStatus{Stock: 1, Waiting: 1}, offering.Status)

		advance(time.Second)
		checkEqual(t, "the first, after its hold", "Expired HoldExpired", state(first))
		checkEqual(t, "the second", "Purchased ", state(second))

		advance(time.Hour)
		checkEqual(t, "the second, after its term", "Expired TermEnded", state(second))
		checkEqual(t, "the instance", v1alpha1.InstanceStatus{}, a.Ledger.Instances.Get("m-1").Status)
	})
}

func TestAnIncompleteGrantGivesItsClaimsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		request := ledgertest.Transaction("1", 2)
		claimed, draining := ledgertest.Instance("m-1"), ledgertest.Instance("m-2")
		claimed.Status.Holder = ledger.HolderOf(request)
		draining.Spec.Draining = true
		a := newAllocator(request, claimed, draining)
		go a.Run(t.Context())

		synctest.Wait()
		checkEqual(t, "attempt", int32(1), a.Ledger.Transactions.Get(request.Name).Status.Attempt)
		checkEqual(t, "free instances", 1, a.Ledger.Instances.Count(ledger.FreeByOffering.Key("small")))
	})
}

func TestSyncInstance(t *testing.T) {
	node := &v1alpha1.NodeReference{Cluster: "acme", Name: "m-1"}
	cases := map[string]struct {
		// setUp changes an instance and its purchased transaction.
		setUp func(*v1alpha1.Instance, *v1alpha1.Transaction)
		// onlyOnServer keeps the Transaction out of the ledger's view.
		onlyOnServer bool
		hasCluster   bool
		want         string
	}{
		"a contract keeps its instance":   {want: "held"},
		"so does one that the view lacks": {onlyOnServer: true, want: "held"},
		"a lost holder is restored": {
			setUp: func(i *v1alpha1.Instance, _ *v1alpha1.Transaction) { i.Status.Holder = nil },
			want:  "held",
		},
		"a removed instance stays while it is sold": {
			setUp: func(i *v1alpha1.Instance, _ *v1alpha1.Transaction) { i.Spec.Removed = true },
			want:  "held",
		},
		"a removed instance is deleted after its release": {
			setUp: func(i *v1alpha1.Instance, t *v1alpha1.Transaction) { i.Spec.Removed = true; ledger.EndReleased(t) },
			want:  "deleted",
		},
		"a released instance waits for its Node": {
			setUp:      func(i *v1alpha1.Instance, t *v1alpha1.Transaction) { i.Status.Node = node; ledger.EndReleased(t) },
			hasCluster: true,
			want:       "released",
		},
		"unless its TenantCluster is gone": {
			setUp: func(i *v1alpha1.Instance, t *v1alpha1.Transaction) { i.Status.Node = node; ledger.EndReleased(t) },
			want:  "free",
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			instance, transaction := ledgertest.Instance("m-1"), ledgertest.Transaction("1", 1)
			ledgertest.Commit(transaction, v1alpha1.PhasePurchased, instance)
			if tc.setUp != nil {
				tc.setUp(instance, transaction)
			}
			a := newAllocator(instance)
			if tc.onlyOnServer {
				must(t, a.Client.Create(t.Context(), transaction))
			} else {
				must(t, a.Ledger.Transactions.Create(t.Context(), transaction))
			}
			if tc.hasCluster {
				must(t, a.Client.Create(t.Context(), &v1alpha1.TenantCluster{ObjectMeta: metav1.ObjectMeta{Name: "acme"}}))
			}

			_, err := a.syncInstance(t.Context(), "m-1")
			must(t, err)
			checkEqual(t, "state", tc.want, stateOf(a.Ledger.Instances.Get("m-1")))
		})
	}
}

func stateOf(i *v1alpha1.Instance) string {
	switch {
	case i == nil:
		return "deleted"
	case i.Status.Holder == nil:
		return "free"
	case i.Status.ReleasedAt != nil:
		return "released"
	default:
		return "held"
	}
}

func TestAnEndedTransactionIsKeptWhileItIsNeeded(t *testing.T) {
	cases := map[string]struct {
		closed, purchased, ofPeer bool
		age                       time.Duration
		wantKept                  bool
	}{
		"its Reservation still exists": {age: 48 * time.Hour, wantKept: true},
		"a closed hold goes at once":   {closed: true},
		"a purchase stays for billing": {closed: true, purchased: true, age: 23 * time.Hour, wantKept: true},
		"but only for a day":           {closed: true, purchased: true, age: 25 * time.Hour},
		"a peer may repeat its call":   {ofPeer: true, age: 23 * time.Hour, wantKept: true},
		"a peer need not close":        {ofPeer: true, age: 25 * time.Hour},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			transaction := ledgertest.Transaction("1", 1)
			transaction.Spec.Closed = tc.closed
			if tc.purchased {
				ledgertest.Commit(transaction, v1alpha1.PhasePurchased)
			}
			if tc.ofPeer {
				transaction.Spec.Buyer = v1alpha1.Buyer{Peer: "north"}
			}
			ledger.EndReleased(transaction)
			transaction.Status.EndedAt = ledger.StoredTime(time.Now().Add(-tc.age))

			a := newAllocator(transaction)
			_, err := a.syncTransaction(t.Context(), transaction.Name)
			must(t, err)
			checkEqual(t, "kept", tc.wantKept, a.Ledger.Transactions.Get(transaction.Name) != nil)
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

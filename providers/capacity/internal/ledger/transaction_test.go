package ledger

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
)

func TestAbandoned(t *testing.T) {
	i := &v1alpha1.Instance{
		Spec:   v1alpha1.InstanceSpec{ID: "a"},
		Status: v1alpha1.InstanceStatus{Holder: &v1alpha1.Holder{Nonce: "n", Attempt: 1}},
	}
	cases := map[string]struct {
		nonce, sold string
		phase       v1alpha1.Phase
		attempt     int32
		want        bool
	}{
		"the holder may yet commit":        {nonce: "n", phase: v1alpha1.PhasePending, attempt: 1},
		"the view is older than the claim": {nonce: "n", phase: v1alpha1.PhasePending},
		"the holder is committed to it":    {nonce: "n", sold: "a", phase: v1alpha1.PhaseHeld, attempt: 1},
		"the holder has started again":     {nonce: "n", phase: v1alpha1.PhasePending, attempt: 2, want: true},
		"it is committed to another":       {nonce: "n", sold: "b", phase: v1alpha1.PhasePurchased, attempt: 1, want: true},
		"the holder has ended":             {nonce: "n", sold: "a", phase: v1alpha1.PhaseExpired, attempt: 1, want: true},
		"another has the holder's name":    {nonce: "other", sold: "a", phase: v1alpha1.PhaseHeld, attempt: 1, want: true},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			holder := &v1alpha1.Transaction{
				Spec: v1alpha1.TransactionSpec{Nonce: tc.nonce},
				Status: v1alpha1.TransactionStatus{
					Phase:     tc.phase,
					Attempt:   tc.attempt,
					Instances: []v1alpha1.SoldInstance{{ID: tc.sold}},
				},
			}
			checkEqual(t, "abandoned", tc.want, Abandoned(i, holder))
		})
	}
}

func TestPastDeadline(t *testing.T) {
	deadline := time.Unix(100, 0)
	cases := map[string]struct {
		phase    v1alpha1.Phase
		purchase bool
		now      time.Time
		want     bool
	}{
		"a hold before its deadline":        {phase: v1alpha1.PhaseHeld, now: deadline.Add(-time.Second)},
		"a hold at its deadline":            {phase: v1alpha1.PhaseHeld, now: deadline, want: true},
		"a hold whose purchase is recorded": {phase: v1alpha1.PhaseHeld, purchase: true, now: deadline},
		"a contract at its deadline":        {phase: v1alpha1.PhasePurchased, purchase: true, now: deadline, want: true},
		"one that has ended already":        {phase: v1alpha1.PhaseExpired, now: deadline},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			transaction := &v1alpha1.Transaction{
				Spec:   v1alpha1.TransactionSpec{Purchase: tc.purchase},
				Status: v1alpha1.TransactionStatus{Phase: tc.phase, ExpiresAt: StoredTime(deadline)},
			}
			checkEqual(t, "past", tc.want, PastDeadline(transaction, tc.now))
		})
	}
}

// Stored objects are found by these names. If one changed, everything would be sold again.
func TestStoredNames(t *testing.T) {
	const hashOfA = "559aead08264d5795d3909718cdd05ab"
	checkEqual(t, "a plain ID", "m-1", InstanceName("m-1"))
	checkEqual(t, "another ID", "id-"+hashOfA, InstanceName("A"))
	checkEqual(t, "a tenant's transaction", "c.uid", TransactionName(v1alpha1.Buyer{Cluster: "c"}, "uid"))
	checkEqual(t, "a peer's transaction", "peer.p."+hashOfA, TransactionName(v1alpha1.Buyer{Peer: "p"}, "A"))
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

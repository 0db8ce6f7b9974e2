package ledger

import (
	"slices"
	"testing"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
)

func TestAbandoned(t *testing.T) {
	i := &v1alpha1.Instance{Spec: v1alpha1.InstanceSpec{ID: "a"}, Status: v1alpha1.InstanceStatus{Holder: &v1alpha1.Holder{Nonce: "n", Attempt: 1}}}
	for _, c := range []struct {
		why, nonce, listed string
		phase              v1alpha1.Phase
		attempt            int32
		want               bool
	}{
		{"it may yet commit", "n", "", v1alpha1.PhasePending, 1, false},
		{"the view is older than the claim", "n", "", v1alpha1.PhasePending, 0, false},
		{"it holds it", "n", "a", v1alpha1.PhaseHeld, 1, false},
		{"it has started again", "n", "", v1alpha1.PhasePending, 2, true},
		{"it has committed to another", "n", "b", v1alpha1.PhasePurchased, 1, true},
		{"it has ended", "n", "a", v1alpha1.PhaseExpired, 1, true},
		{"another has its name", "other", "a", v1alpha1.PhaseHeld, 1, true},
	} {
		holder := &v1alpha1.Transaction{
			Spec: v1alpha1.TransactionSpec{Nonce: c.nonce}, Status: v1alpha1.TransactionStatus{Phase: c.phase, Attempt: c.attempt, Instances: []v1alpha1.SoldInstance{{ID: c.listed}}},
		}
		if got := Abandoned(i, holder); got != c.want {
			t.Errorf("%s: got %t", c.why, got)
		}
	}
}

// Records are found by these names, so another value here would sell everything again.
func TestStoredNames(t *testing.T) {
	got := []string{InstanceName("m-1"), InstanceName("A"), TransactionName(v1alpha1.Buyer{Cluster: "c"}, "uid"), TransactionName(v1alpha1.Buyer{Peer: "p"}, "A")}
	want := []string{"m-1", "id-559aead08264d5795d3909718cdd05ab", "c.uid", "peer.p.559aead08264d5795d3909718cdd05ab"}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

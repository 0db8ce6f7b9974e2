package ledger

import (
	"errors"
	"net/http"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
)

// newReplicas returns two ledgers on one fake server. They get no watch events, so each sees only its own writes.
func newReplicas(t *testing.T) (first, second *Ledger) {
	t.Helper()
	scheme := kruntime.NewScheme()
	must(t, v1alpha1.AddToScheme(scheme))
	c := fake.NewClientBuilder().WithScheme(scheme).Build()
	return New(c, c), New(c, c)
}

func instanceAt(uid types.UID, resourceVersion string) *v1alpha1.Instance {
	return &v1alpha1.Instance{
		ObjectMeta: metav1.ObjectMeta{Name: "a", UID: uid, ResourceVersion: resourceVersion},
		Spec:       v1alpha1.InstanceSpec{Offering: "small"},
	}
}

func setHolder(name string) func(*v1alpha1.Instance) {
	return func(i *v1alpha1.Instance) { i.Status.Holder = &v1alpha1.Holder{Transaction: name} }
}

func TestWatchEventsDoNotUndoOwnWrites(t *testing.T) {
	cases := map[string]struct {
		before, after client.Object
		wantVersion   string
		wantNotified  bool
	}{
		"an older event is dropped":                 {after: instanceAt("uid", "1"), wantVersion: "2"},
		"the event of the write itself is not news": {after: instanceAt("uid", "2"), wantVersion: "2"},
		"a newer event is applied": {
			after:        instanceAt("uid", "10"),
			wantVersion:  "10",
			wantNotified: true,
		},
		"the deletion of a predecessor is dropped": {before: instanceAt("earlier", "1"), wantVersion: "2"},
		"its own deletion is applied":              {before: instanceAt("uid", "2"), wantNotified: true},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			l, _ := newReplicas(t)
			must(t, l.Instances.Create(t.Context(), instanceAt("uid", "")))
			_, err := l.Instances.Update(t.Context(), l.Instances.Get("a"), setHolder("mine"))
			must(t, err)
			calls := 0
			l.Instances.Observe(t.Context(), func(_, _ *v1alpha1.Instance) { calls++ })

			l.Instances.onWatchEvent(tc.before, tc.after)
			version := ""
			if i := l.Instances.Get("a"); i != nil {
				version = i.ResourceVersion
			}
			checkEqual(t, "resourceVersion", tc.wantVersion, version)
			checkEqual(t, "notified after the initial call", tc.wantNotified, calls > 1)
		})
	}
}

func TestOnlyOneReplicaClaimsAFreeInstance(t *testing.T) {
	winner, loser := newReplicas(t)
	must(t, winner.Instances.Create(t.Context(), instanceAt("uid", "")))
	loser.Instances.onWatchEvent(nil, winner.Instances.Get("a").DeepCopy())
	checkEqual(t, "free before", 1, loser.Instances.Count(FreeByOffering.Key("small")))

	_, err := winner.Instances.Update(t.Context(), winner.Instances.Get("a"), setHolder("winner"))
	must(t, err)
	_, err = loser.Instances.Update(t.Context(), loser.Instances.Get("a"), setHolder("loser"))
	checkEqual(t, "the second claim is stale", true, IsStale(err))

	// The conflict has refreshed the loser's view and its indexes, without a watch event.
	checkEqual(t, "free after", 0, loser.Instances.Count(FreeByOffering.Key("small")))
	checkEqual(t, "held by the winner", 1, loser.Instances.Count(ByHolder.Key("winner")))
}

func TestRequestsOfTwoReplicasMeetInOneTransaction(t *testing.T) {
	first, second := newReplicas(t)
	spec := v1alpha1.TransactionSpec{Buyer: v1alpha1.Buyer{Cluster: "acme"}, ID: "uid", Offering: "small", Count: 1}
	original, err := first.Submit(t.Context(), spec)
	must(t, err)
	repeated, err := second.Submit(t.Context(), spec)
	must(t, err)
	checkEqual(t, "nonce", original.Spec.Nonce, repeated.Spec.Nonce)

	must(t, first.Release(t.Context(), original))
	afterPurchase, err := second.Purchase(t.Context(), repeated)
	must(t, err)
	checkEqual(t, "released", true, afterPurchase.Spec.Released)
	checkEqual(t, "purchased after the release", false, afterPurchase.Spec.Purchase)
}

func TestIsStale(t *testing.T) {
	resource := schema.GroupResource{Resource: "instances"}
	cases := map[string]struct {
		err  error
		want bool
	}{
		"success":              {},
		"a conflict":           {err: apierrors.NewConflict(resource, "a", errors.New("changed")), want: true},
		"the object exists":    {err: apierrors.NewAlreadyExists(resource, "a"), want: true},
		"the object is gone":   {err: apierrors.NewNotFound(resource, "a"), want: true},
		"a 404 without a name": {err: apierrors.NewNotFound(resource, "")},
		"a 404 that is no Status": {
			err: apierrors.NewGenericServerResponse(http.StatusNotFound, "get", resource, "a", "", 0, true),
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) { checkEqual(t, "stale", tc.want, IsStale(tc.err)) })
	}
}

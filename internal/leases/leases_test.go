package leases

import (
	"testing"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestBucketsNeverChange(t *testing.T) {
	for cluster, want := range map[logicalcluster.Name]int{"root": 11, "2x9pqkz7w1m4c8vd": 10} {
		if got := BucketOf(cluster); got != want {
			t.Errorf("%s is in bucket %d, want %d", cluster, got, want)
		}
	}
}

func TestNamesNeverChange(t *testing.T) {
	for mode, want := range map[Mode]string{
		{Global: "b"}: "b",
		{Global: "b", Shard: "https://shard-2.example.com/services"}: "b-shard-e8c8b20f",
		{Global: "b", Partition: "west"}:                             "b-partition-west",
		{Global: "b", Bucketed: true}:                                "b-bucket-15",
	} {
		if all := mode.All(); all[0] != "b" || all[len(all)-1] != want {
			t.Errorf("got %q, want it to end in %q", all, want)
		}
	}
}

func TestLive(t *testing.T) {
	for reason, c := range map[string]struct {
		holder string
		age    time.Duration
		want   bool
	}{
		"it was just renewed":                  {holder: "a", want: true},
		"the holder's clock may be behind":     {holder: "a", age: 25 * time.Second, want: true},
		"it is older than two lease durations": {holder: "a", age: 31 * time.Second},
		"it was released":                      {},
	} {
		lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{
			HolderIdentity:       &c.holder,
			LeaseDurationSeconds: new(int32(15)),
			RenewTime:            &metav1.MicroTime{Time: time.Now().Add(-c.age)},
		}}
		if got := Live(lease); got != c.want {
			t.Errorf("%s: got %t, want %t", reason, got, c.want)
		}
	}
}

func TestTheAnnotationWithTheExportsNeverChanges(t *testing.T) {
	lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: new("a")}}
	SetExports(lease, []string{"widgets"})
	if got, want := lease.Annotations["bindery.dev/exports"], `{"holder":"a","exports":["widgets"]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

package lease

import (
	"fmt"
	"maps"
	"testing"

	"github.com/kcp-dev/logicalcluster/v3"
)

func TestBucketsNeverChange(t *testing.T) {
	for cluster, want := range map[logicalcluster.Name]int{"root": 11, "2x9pqkz7w1m4c8vd": 10} {
		if got := BucketOf(cluster); got != want {
			t.Errorf("%s is in bucket %d, want %d", cluster, got, want)
		}
	}
}

func TestEachBucketHasOneReplicaAtEveryCount(t *testing.T) {
	for count := 1; count <= Buckets; count++ {
		wanted := map[string]int{}
		for index := range count {
			for _, l := range NewPlan(&Options{Name: "b", Scope: "partition-west", Index: index, Count: count}, nil).leases {
				wanted[l.name]++
			}
		}
		want := map[string]int{"b": count}
		for bucket := range Buckets {
			want[fmt.Sprint("b-partition-west-bucket-", bucket)] = 1
		}
		if !maps.Equal(wanted, want) {
			t.Errorf("%d replicas stand for %v", count, wanted)
		}
	}
}

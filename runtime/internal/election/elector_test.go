package election

import (
	"fmt"
	"maps"
	"testing"

	"github.com/bindery-kcp/bindery/internal/leases"
)

func TestEachBucketHasOneReplicaAtEveryCount(t *testing.T) {
	for count := 1; count <= leases.Buckets; count++ {
		wanted := map[string]int{}
		for index := range count {
			for _, l := range NewElector(&Options{Mode: leases.Mode{Global: "b", Partition: "west", Bucketed: true}, ReplicaIndex: index, ReplicaCount: count}, nil).leases {
				wanted[l.name]++
			}
		}
		want := map[string]int{"b": count}
		for bucket := range leases.Buckets {
			want[fmt.Sprint("b-partition-west-bucket-", bucket)] = 1
		}
		if !maps.Equal(wanted, want) {
			t.Errorf("%d replicas stand for %v", count, wanted)
		}
	}
}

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
			mode := leases.Mode{Global: "b", Partition: "west", Bucketed: true}
			elector := NewElector(&Options{Mode: mode, ReplicaIndex: index, ReplicaCount: count}, nil)
			for _, l := range elector.leases {
				wanted[l.name]++
			}
		}
		want := map[string]int{"b": count}
		for bucket := range leases.Buckets {
			want[fmt.Sprint("b-partition-west-bucket-", bucket)] = 1
		}
		if !maps.Equal(wanted, want) {
			t.Errorf("%d replicas compete for %v", count, wanted)
		}
	}
}

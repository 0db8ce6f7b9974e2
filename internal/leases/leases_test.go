package leases

import (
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

package runtime

import "testing"

// Leases with these names are stored, and replicas of two releases must agree on them.
func TestLeaseScopesNeverChange(t *testing.T) {
	for want, config := range map[string]Config{
		"":               {},
		"shard-e8c8b20f": {Shard: "https://shard-2.example.com/services"},
		"partition-west": {Partition: "west"},
	} {
		if got := leaseScope(config.scope()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

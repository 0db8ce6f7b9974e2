package tenant

import (
	"context"
	"sync"
	"testing"
)

func TestALifetimesContextEndsWheneverItWasMade(t *testing.T) {
	for range 1000 {
		var lifetime Lifetime
		var concurrent [2]context.Context
		var group sync.WaitGroup
		group.Go(func() { concurrent[0] = lifetime.Context() })
		group.Go(lifetime.end)
		group.Go(func() { concurrent[1] = lifetime.Context() })
		group.Wait()
		if !lifetime.Ended() || concurrent[0].Err() == nil || concurrent[1].Err() == nil {
			t.Fatal("a context has outlived its lifetime")
		}
	}
}

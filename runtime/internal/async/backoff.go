package async

import (
	"context"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// NewBackoff returns the runtime's usual backoff between retries. It starts at 50 ms and doubles.
// With jitter, it never exceeds 10 s.
func NewBackoff() wait.Backoff {
	return wait.Backoff{
		Duration: 50 * time.Millisecond,
		Factor:   2,
		Jitter:   0.25,
		Cap:      8 * time.Second,
		Steps:    math.MaxInt32,
	}
}

// Sleep waits for d. It returns false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) (completed bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

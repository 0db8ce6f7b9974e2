package async

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

func TestBackoffRunsFrom50msTo10s(t *testing.T) {
	backoff := NewBackoff()
	if first := backoff.Step(); first < 50*time.Millisecond || first > 63*time.Millisecond {
		t.Errorf("the first delay is %s", first)
	}
	delays := sets.New[time.Duration]()
	for i := range 1000 {
		delay := backoff.Step()
		delays.Insert(delay)
		shouldBeAtCap := i > 10
		if delay > 10*time.Second || (shouldBeAtCap && delay < 8*time.Second) {
			t.Fatalf("delay %d is %s", i, delay)
		}
	}
	if delays.Len() < 900 {
		t.Errorf("only %d different delays: there is no jitter", delays.Len())
	}
}

package async

import (
	"testing"
	"time"
)

func TestBackoffRunsFrom50msTo10s(t *testing.T) {
	backoff, seen := NewBackoff(), map[time.Duration]bool{}
	if first := backoff.Step(); first < 50*time.Millisecond || first > 63*time.Millisecond {
		t.Errorf("the first pause is %s", first)
	}
	for i := range 1000 {
		pause := backoff.Step()
		if seen[pause] = true; pause > 10*time.Second || i > 10 && pause < 8*time.Second {
			t.Fatalf("pause %d is %s", i, pause)
		}
	}
	if len(seen) < 900 {
		t.Errorf("only %d different pauses: no jitter", len(seen))
	}
}

package launcher

import (
	"runtime"
	"testing"
)

func TestAPortIsGivenOutOnce(t *testing.T) {
	ports, err := FreePorts(t.Context(), 3)
	if err != nil {
		t.Fatal(err)
	}
	runtime.GC()
	for _, port := range ports {
		if reserve(t.Context(), port) {
			t.Errorf("port %d can be given out again", port)
		}
		if !isPortFree(t.Context(), port) {
			t.Errorf("no server can listen on port %d", port)
		}
	}
}

// Package e2e proves Bindery's behaviour on a real kcp. Its tests share one
// server, and each has workspaces of its own.
package e2e

import (
	"flag"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	// The tests mostly wait for kcp, so more of them than there are cores run at once.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

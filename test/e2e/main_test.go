// Package e2e proves Bindery's behaviour on a real kcp. Its tests share one
// server, and each has workspaces of its own.
package e2e

import (
	"flag"
	"os"
	"testing"

	"github.com/bindery-kcp/bindery/pkg/cli"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func TestMain(m *testing.M) {
	if os.Getenv(releaseVariable) != "" {
		cli.Main(secondRelease())
	}
	// The tests mostly wait for kcp, so several run at once. With more than four, kcp falls behind on a small machine.
	if err := flag.Set("test.parallel", "4"); err != nil {
		panic(err)
	}
	program.Package = "github.com/bindery-kcp/bindery/test/e2e/passwords"
	os.Exit(m.Run())
}

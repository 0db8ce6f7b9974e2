package manual

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// This is also the proof that a module outside the checkout can import the library and the harness.
func TestTutorial(t *testing.T) {
	t.Parallel()
	home := filepath.Join(t.TempDir(), "my work")
	must(t, os.Mkdir(home, 0o700))
	must(t, os.Symlink(program.Checkout(t), filepath.Join(home, "bindery")))
	tutorial := blocks(t, "docs/tutorial.md", "")
	last := len(tutorial) - 1
	address := program.FreeAddress(t)
	first := newTerminal(t, home, "GOFLAGS=-count=1", "GOBIN="+t.TempDir(), "BINDERY_PORT="+strings.TrimPrefix(address, "127.0.0.1:"))
	d, tour := first.serve(append([]string{`PATH="$GOBIN:$PATH"`}, tutorial[:last]...)...)
	must(t, program.Contains(strings.Join(strings.Fields(d.Output()), " "), "ok example.com/passwords"))

	second := newTerminal(t, filepath.Join(home, "passwords"))
	must(t, second.run(tutorial[last]).Is(0, "secret/api"))
	must(t, second.run(tour).Is(0, "password.passwords.example.com/database", "root:tenant-b", address))

	t.Log("kcp does not outlive a program that is killed")
	d.Signal(t, syscall.SIGKILL)
	kcptest.Eventually(t, func() error {
		return program.Finish(t, second.shell(t.Context(), []string{"kubectl --kubeconfig .bindery/admin.kubeconfig get --raw /version"})).Is(1, "refused")
	})
}

// Package browser tests the console in a headless Chromium. "make test-browser" builds what it needs, and runs it.
package browser

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	bin = "../../bin/"
	// testTimeout ends every process, whatever the test does.
	testTimeout = 10 * time.Minute
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A dev is a running "bindery dev".
type dev struct {
	t    *testing.T
	dir  string
	link string
	stop func()
}

func startDev(t *testing.T) *dev {
	t.Helper()
	kcp, err := filepath.Abs(bin + "kcp")
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	d := &dev{t: t, dir: t.TempDir()}
	cmd := exec.CommandContext(ctx, bin+"bindery", "dev", "--dir", d.dir)
	cmd.Env = append(os.Environ(), "KCP_BINARY="+kcp)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 30 * time.Second
	cmd.Stderr = t.Output()
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	d.stop = sync.OnceFunc(func() {
		cancel()
		_ = cmd.Wait() // It reports the cancellation.
	})
	t.Cleanup(d.stop)

	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if link, found := strings.CutPrefix(lines.Text(), "The console is at "); found {
			d.link = link
			return d
		}
	}
	t.Fatal("dev has ended without printing the console's link")
	return nil
}

func (d *dev) kubectl(contextName string, args ...string) {
	d.t.Helper()
	flags := []string{"--kubeconfig", filepath.Join(d.dir, "admin.kubeconfig"), "--cache-dir", d.t.TempDir(), "--context", contextName}
	if out, err := exec.CommandContext(d.t.Context(), bin+"tools/kubectl", append(flags, args...)...).CombinedOutput(); err != nil {
		d.t.Fatalf("kubectl %q: %v: %s", args, err, out)
	}
}

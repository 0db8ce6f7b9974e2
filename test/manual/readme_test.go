package manual

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func TestReadmeTourAndGuides(t *testing.T) {
	t.Parallel()
	// The second terminal has the checkout's bin, docs and providers, and the data is beside those, so that a developer's own stays as it is.
	checkout, home := program.Checkout(t), t.TempDir()
	data := filepath.Join(home, ".bindery")
	for _, name := range []string{"bin", "docs", "providers"} {
		must(t, os.Symlink(filepath.Join(checkout, name), filepath.Join(home, name)))
	}
	first, second := newTerminal(t, checkout, "BINDERY_DIR="+data, "GOBIN="+home), newTerminal(t, home)

	readme := blocks(t, "README.md", "")
	run, test, _ := strings.Cut(readme[0], "\n")
	if !strings.HasPrefix(test, "make test") || strings.Count(test, "\n") != 1 || len(readme) != 3 {
		t.Fatalf("the README has commands that this test does not run: %q", readme)
	}
	first.run(blocks(t, "README.md", "Install")...)
	must(t, second.run("./bindery version").Is(0, "Providers: blueprint, capacity, sync, tenancy\n"))
	d, tour := first.serve(run)
	must(t, second.run("cat .bindery/dev.log").Is(0, "level=INFO"))
	if strings.Contains(d.Output(), "level=INFO") {
		t.Errorf("dev prints its log: %s", d.Output())
	}
	must(t, second.run(blocks(t, "README.md", "First steps")...).Is(0, "root:tenant-a", "root:tenant-b", "Healthy"))
	must(t, second.run(tour).Is(0, "greeting.demo.example.com/welcome", "1.0.0 to 1.0.1: Complete", "Purchased", "root:acme"))
	must(t, second.run(blocks(t, "docs/tenancy.md", "A first one")...).Is(0, "root:initech"))
	must(t, second.run(blocks(t, "docs/capacity.md", "Buying")...).Is(0, "endsAt"))
	must(t, second.run(blocks(t, "docs/blueprints.md", "A first one")...).Is(0, "is bound"))
	must(t, second.run(blocks(t, "docs/sync.md", "A first one")...).Is(0, "backups is valid", "backups-", "Done"))
	must(t, second.run(blocks(t, "docs/placement.md", "Usage")...).Is(0, ",greetings,Greeting,1.0.1,,1,0,"))
	must(t, second.run(blocks(t, "docs/oncall.md", "A first one")...).Is(0, "NoSuchVersion", "Ended the pause of root:tenant-b"))
	const admin = "export KUBECONFIG=$PWD/.bindery/admin.kubeconfig"
	second.run(admin, "bin/bindery doctor --workspace root:provider")
	must(t, second.run(admin, "bin/bindery publish --workspace root:provider").Is(0, "  plans.tenancy.bindery.dev", "tenancy.bindery.dev is up to date"))
	must(t, second.run(blocks(t, "docs/rollouts.md", "A first one")...).Is(0, "1.0.1 to 1.1.0: Complete", "back to 1.0.1"))
	must(t, second.run(admin, "kubectl --context tenant-a explain reservation.spec.purchase").Is(0, "turns the hold into a Contract"))
	must(t, program.Finish(t, second.shell(t.Context(), []string{"bin/bindery dev"})).Is(1, "in use by another process"))

	cfg, err := clientcmd.BuildConfigFromFlags("", filepath.Join(data, "admin.kubeconfig"))
	must(t, err)
	server, err := url.Parse(cfg.Host)
	must(t, err)
	stopped := func() error {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Host)
		if errors.Is(err, syscall.ECONNREFUSED) {
			return nil
		} else if err == nil {
			conn.Close()
		}
		return errors.Join(errors.New("kcp is still there"), err)
	}
	const contract = "kubectl --kubeconfig .bindery/acme.kubeconfig get contract mine -o jsonpath='{.metadata.uid} {.spec}'"
	before := second.run(contract).Stdout
	d.Signal(t, syscall.SIGINT)
	must(t, stopped())

	t.Log("a second start, on a kcp from a mirror, carries on")
	d, tour = second.serve(`BINDERY_CACHE_DIR=$PWD/cache exec bin/bindery dev --keep-kcp --kcp-version v1.0.0 --kcp-mirror ` + mirror(second))
	t.Cleanup(func() {
		d.Signal(t, syscall.SIGKILL)
		kcptest.Eventually(t, func() error {
			return program.Command(context.Background(), t, "dev", "--dir", data, "--stop-kcp").Run()
		})
	})
	must(t, program.Contains(d.Output(), "Downloading kcp v1.0.0", "100%"))
	must(t, second.run(tour, contract, "test -f cache/kcp-v1.0.0-*/kcp.ran").Is(0, before))
	if code := d.Signal(t, syscall.SIGINT); code != 0 {
		t.Errorf("the exit code is %d", code)
	}

	t.Log("that kcp is kept for the next start, until it is stopped")
	must(t, program.Run(t, "dev", "--dir", data, "--port=1").Is(1, "which cannot change"))
	must(t, program.Run(t, "KCP_BINARY=/other", "dev", "--dir", data).Is(1, "another kcp than that of KCP_BINARY"))
	d, _ = second.serve("KCP_BINARY= exec bin/bindery dev --keep-kcp")
	must(t, program.Contains(d.Output(), "Using the kcp that runs in"))
	must(t, program.Run(t, "dev", "--dir", data, "--stop-kcp").Is(1, "in use by another process"))
	d.Signal(t, syscall.SIGINT)
	must(t, second.run(contract, "bin/bindery dev --stop-kcp").Is(0, before, "Stopped the kcp"))
	kcptest.Eventually(t, stopped)
}

// mirror serves the release v1.0.0, which is a script around the kcp under test.
func mirror(term terminal) (url string) {
	kcp, err := launcher.KCPBinary(term.t.Context(), term.t.Output())
	must(term.t, err)
	term.dir, term.env = term.t.TempDir(), append(term.env, "KCP="+kcp)
	term.run(fmt.Sprintf(`
		mkdir bin v1.0.0
		printf '#!/bin/sh\ntouch "$0.ran"\nexec "%%s" "$@"\n' "$KCP" > bin/kcp
		tar -czf v1.0.0/kcp_1.0.0_%s_%s.tar.gz bin/kcp
		cd v1.0.0
		(sha256sum *.gz || shasum -a 256 *.gz) > kcp_1.0.0_checksums.txt`, runtime.GOOS, runtime.GOARCH))
	server := httptest.NewServer(http.FileServer(http.Dir(term.dir)))
	term.t.Cleanup(server.Close)
	return server.URL
}

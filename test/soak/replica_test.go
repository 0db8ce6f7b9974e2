package soak

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/blueprint"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// A replica is a place in the StatefulSet. It has a way to kcp of its own.
type replica struct {
	*soak
	*process
	index, count int
	proxy        *kcptest.Proxy
	kubeconfig   string
	// rights is the binding of the ServiceAccount in the kubeconfig.
	rights *rbacv1.ClusterRoleBinding
}

// A process is one life of a replica.
type process struct {
	*launcher.Process
	cmd                         *exec.Cmd
	journal, log, probes, pprof string
	// killed is when it was seen to be dead.
	killed time.Time
}

func (s *soak) newReplica(index int) *replica {
	r := &replica{soak: s, index: index, count: 2, proxy: kcptest.NewProxy(s), kubeconfig: filepath.Join(s.TempDir(), "kubeconfig")}
	r.rotate()
	r.start()
	return r
}

// rotate writes new credentials, and takes all rights from the old ones.
func (r *replica) rotate() {
	admin, name := r.export.Provider.Client(r), fmt.Sprint("replica-", r.random.Uint32())
	cfg := r.export.Provider.User(r, name, slices.Concat(rbac.Serve(r.export.Name), provider.RecordRules(), blueprint.Provider().RBAC)...)
	r.must(os.Rename(kcptest.Kubeconfig(r, r.proxy.Config(cfg)), r.kubeconfig))
	if r.rights != nil {
		r.must(admin.Delete(r.Context(), r.rights))
	}
	r.rights = &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "user-" + name}}
}

func (r *replica) start() {
	self, errSelf := os.Executable()
	ports, errPorts := launcher.FreePorts(r.Context(), 2)
	r.must(errors.Join(errSelf, errPorts))
	dir := r.TempDir()
	p := &process{journal: filepath.Join(dir, "journal"), log: filepath.Join(dir, "log"), probes: fmt.Sprint("127.0.0.1:", ports[0]), pprof: fmt.Sprint("127.0.0.1:", ports[1])}
	p.cmd = exec.CommandContext(r.Context(), self, "serve", "--kubeconfig", r.kubeconfig, "--publish=false", fmt.Sprint("--replica-count=", r.count), fmt.Sprint("--replica-index=", r.index),
		"--backend", "compute="+r.backendKubeconfig, "--metrics-bind-address=0", "--health-probe-bind-address", p.probes, "--pprof-bind-address", p.pprof)
	p.cmd.Env = append(os.Environ(), journalVariable+"="+p.journal)
	var err error
	p.Process, err = launcher.StartProcess(p.cmd, p.log)
	r.must(err)
	r.process, r.processes = p, append(r.processes, p)
	r.Cleanup(func() {
		if p.Stop(0); r.Failed() && r.process == p {
			r.Logf("the log of a replica with index %d:\n%s", r.index, p.LogTail())
		}
	})
	r.await("/readyz/serving")
}

func (r *replica) kill() {
	r.Stop(0)
	r.killed = time.Now()
}

func (r *replica) terminate() {
	if r.Stop(time.Minute); !r.cmd.ProcessState.Success() {
		r.Fatalf("after SIGTERM: %s\n%s", r.cmd.ProcessState, r.LogTail())
	}
}

func (r *replica) await(path string) {
	r.Helper()
	kcptest.Eventually(r, func() error {
		_, err := program.Get(r.T, r.probes, path)
		return err
	})
}

// awaitComplaint checks that a fault is not silent, and that it does not fail liveness.
func (r *replica) awaitComplaint() {
	r.Helper()
	kcptest.Eventually(r, func() error {
		if body, _ := program.Get(r.T, r.probes, "/readyz"); !strings.Contains(body, `export "widgets"`) {
			return fmt.Errorf("/readyz says %q during a fault", body)
		}
		return nil
	})
	_, err := program.Get(r.T, r.probes, "/healthz")
	r.must(err)
}

// A weight is what a process holds after a collection.
type weight struct{ heap, goroutines int }

func (r *replica) weigh() (w weight) {
	read := func(path, after string, into *int) error {
		text, err := program.Get(r.T, r.pprof, "/debug/pprof/"+path)
		_, text, _ = strings.Cut(text, after)
		_, errScan := fmt.Sscan(text, into)
		return cmp.Or(err, errScan)
	}
	kcptest.Eventually(r, func() error {
		return errors.Join(read("heap?gc=1&debug=1", "# HeapAlloc = ", &w.heap), read("goroutine?debug=1", "total ", &w.goroutines))
	})
	return w
}

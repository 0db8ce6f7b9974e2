package services

import (
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// An operator has a provider workspace, and runs the service with the rights that it declares.
type operator struct {
	*place
	provider    func() provider.Provider
	credentials *rest.Config
	server      *kcptest.Server
	backends    []string
	// otherBackends are used beside those in backends, which all are the shared kube-apiserver.
	otherBackends map[string]*rest.Config
	logs          lockedText
	writes        atomic.Int64
	// reconcileWrites leaves out of writes what a manager sends some time after the reconcile that caused it.
	reconcileWrites atomic.Int64
}

type lockedText struct {
	sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(text []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return l.text.Write(text)
}

func (l *lockedText) String() string {
	l.Lock()
	defer l.Unlock()
	return l.text.String()
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func newOperator(t testing.TB, newProvider func() provider.Provider) *operator {
	t.Helper()
	return newOperatorOn(t, kcptest.Shared(t), newProvider)
}

func newOperatorOn(t testing.TB, server *kcptest.Server, newProvider func() provider.Provider) *operator {
	t.Helper()
	w, p := server.Workspace(t), newProvider()
	must(t, publish.Install(t.Context(), w.Config, p.CRDs...))
	rules := slices.Concat(p.RBAC, p.NamespaceRBAC, rbac.Leases())
	for _, export := range p.Exports {
		w.Publish(t, export)
		rules = append(rules, rbac.Exports(export.Name)...)
	}
	return &operator{place: placeOf(t, w), server: server, provider: newProvider, credentials: w.ServiceAccount(t, rules...)}
}

// isOnATimer recognizes the writes of Leases and of backends' reports, which no change of an object causes.
func isOnATimer(req *http.Request) bool {
	if strings.Contains(req.URL.Path, "/leases") {
		return true
	}
	if req.GetBody == nil {
		return false
	}
	body, _ := req.GetBody() // The body is in memory, so neither call can fail.
	text, _ := io.ReadAll(body)
	return strings.Contains(string(text), "bindery-backend-")
}

// isDeferred recognizes events, and a Blueprint's status, which has the leader's periodic count of instances.
func isDeferred(req *http.Request) bool {
	return strings.Contains(req.URL.Path, "/events") || strings.Contains(req.URL.Path, "/blueprints/")
}

func counted(cfg *rest.Config, writes *atomic.Int64) *rest.Config {
	return countedUnless(cfg, writes, isOnATimer)
}

// counted returns credentials whose writes count towards both of the operator's counters.
func (o *operator) counted(cfg *rest.Config) *rest.Config {
	isNoReconcile := func(req *http.Request) bool { return isOnATimer(req) || isDeferred(req) }
	return countedUnless(counted(cfg, &o.writes), &o.reconcileWrites, isNoReconcile)
}

func countedUnless(cfg *rest.Config, writes *atomic.Int64, isIgnored func(*http.Request) bool) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if req.Method != http.MethodGet && !req.URL.Query().Has("dryRun") && !isIgnored(req) {
				writes.Add(1)
			}
			return next.RoundTrip(req)
		})
	})
	return cfg
}

func (o *operator) start(election *runtime.LeaderElection, args ...string) (m *runtime.Manager, stop func()) {
	o.t.Helper()
	p, backends, flags := o.provider(), map[string]*rest.Config{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	if p.Flags != nil {
		p.Flags(flags)
	}
	must(o.t, flags.Parse(args))
	for _, name := range o.backends {
		backends[name] = o.counted(kcptest.Backend(o.t))
	}
	maps.Copy(backends, o.otherBackends)
	out := io.Writer(&o.logs)
	if _, benchmark := o.t.(*testing.B); !benchmark {
		out = io.MultiWriter(out, o.t.Output())
	}
	m, err := runtime.NewManager(runtime.Config{
		Rest: o.counted(o.credentials), AddToScheme: p.AddToScheme, LeaderElection: election, KeepAllEvents: true,
		Backends: backends,
		Log:      slog.New(slog.NewTextHandler(out, nil)),
	})
	must(o.t, err)
	must(o.t, p.Setup(o.t.Context(), m))
	return m, kcptest.Run(o.t, m)
}

// replica runs the binary with the operator's credentials.
func (o *operator) replica(args ...string) *program.Daemon {
	o.t.Helper()
	return program.Start(o.t, append([]string{
		"serve", "--providers", o.provider().Name, "--kubeconfig", kcptest.Kubeconfig(o.t, o.credentials), "--publish=false", "--metrics-bind-address=0", "--health-probe-bind-address=0",
	}, args...)...)
}

func (o *operator) tenant(exports ...string) *place {
	o.t.Helper()
	tenant := placeOf(o.t, o.server.Workspace(o.t))
	for _, export := range exports {
		tenant.Bind(o.t, &kcptest.Export{Name: export, Provider: o.Workspace})
	}
	return tenant
}

package runtime

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	crcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	internalmulticluster "github.com/bindery-kcp/bindery/runtime/internal/multicluster"
	"github.com/bindery-kcp/bindery/runtime/internal/server"
)

// A localManager is the controller-runtime manager of the provider workspace, which multicluster-runtime calls
// the local cluster. Its leader election and its probes are replaced with Bindery's.
type localManager struct {
	manager.Manager
	owner *Manager
	// elected is closed when this replica first holds the global Lease.
	elected chan struct{}
	// webhookChecker is nil until something uses the webhook server.
	webhookChecker atomic.Pointer[healthz.Checker]
	// webhooksListening is set once the webhook server has accepted a connection.
	webhooksListening atomic.Bool
}

func (m *Manager) newLocalManager(cfg *rest.Config) (*localManager, error) {
	metricsOptions, err := m.metricsOptions(cfg)
	if err != nil {
		return nil, err
	}
	options := manager.Options{
		Scheme:      m.scheme,
		Logger:      m.log,
		BaseContext: func() context.Context { return logr.NewContext(context.Background(), m.log) },
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) {
			return m.provider.Endpoint.Client.RESTMapper(), nil
		},
		Client:           client.Options{HTTPClient: &http.Client{Transport: standbyTransport{manager: m}, Timeout: cfg.Timeout}},
		Cache:            crcache.Options{HTTPClient: m.kcp.HTTP},
		Metrics:          metricsOptions,
		PprofBindAddress: m.config.PprofBindAddress,
		// A negative timeout waits for all runnables. Config.GracePeriod has limited the reconciles by then.
		GracefulShutdownTimeout: new(time.Duration(-1)),
	}
	if m.config.Webhooks != nil {
		options.WebhookServer, err = m.config.Webhooks.newServer()
		if err != nil {
			return nil, err
		}
	}
	local, err := manager.New(m.kcp.WithDialer(cfg), options)
	if err != nil {
		return nil, explainListenError(err)
	}
	return &localManager{Manager: local, owner: m, elected: make(chan struct{})}, nil
}

// Add adds a runnable. One that needs leader election runs only while this replica holds the global Lease.
func (l *localManager) Add(r manager.Runnable) error {
	if err := internalmulticluster.CheckInstrumentable(r); err != nil {
		return err
	}
	if l.owner.config.LeaderElection == nil || !needsLeaderElection(r) {
		return l.Manager.Add(r)
	}
	return l.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error { return l.runAsLeader(ctx, r) }))
}

// runAsLeader runs r for one term of the global Lease. A runnable cannot be started twice, so losing the Lease
// returns an error, which stops the manager as it does in controller-runtime.
func (l *localManager) runAsLeader(ctx context.Context, r manager.Runnable) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l.owner.elector.Global.RunTerm(ctx, func(term context.Context) {
		defer cancel() // RunTerm would otherwise wait for the end of the term.
		err = r.Start(term)
		if lostLease := term.Err() != nil && !l.owner.isStopping(); lostLease {
			err = errors.New("leader election lost; start the program again")
		}
	})
	return err
}

func needsLeaderElection(r manager.Runnable) bool {
	switch r := r.(type) {
	case internalmulticluster.Controller:
		return false // It runs on every replica, and each tenant's fence holds its work back.
	case interface{ GetCache() crcache.Cache }:
		return false // controller-runtime starts caches without waiting for the election.
	case manager.LeaderElectionRunnable:
		return r.NeedLeaderElection()
	default:
		return true
	}
}

func (l *localManager) Elected() <-chan struct{} { return l.elected }

func (l *localManager) markElected(context.Context) { close(l.elected) }

// hasStarted reports whether controller-runtime has started its runnables. It has no election of its own, so
// it counts as elected from that moment.
func (l *localManager) hasStarted() bool {
	select {
	case <-l.Manager.Elected():
		return true
	default:
		return false
	}
}

func (l *localManager) AddHealthzCheck(name string, check healthz.Checker) error {
	return l.owner.AddHealthCheck(name, toCheck(check))
}

func (l *localManager) AddReadyzCheck(name string, check healthz.Checker) error {
	return l.owner.AddReadyCheck(name, toCheck(check))
}

// toCheck adapts a controller-runtime checker, which takes a request, to one that takes a context.
func toCheck(checker healthz.Checker) server.Check {
	return func(ctx context.Context) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
		if err != nil {
			return err
		}
		return checker(req)
	}
}

// GetWebhookServer also makes readiness depend on the webhook server.
func (l *localManager) GetWebhookServer() webhook.Server {
	webhookServer := l.Manager.GetWebhookServer()
	l.webhookChecker.Store(new(webhookServer.StartedChecker()))
	return webhookServer
}

// webhookServerErr returns an error while the webhook server is in use and not listening yet.
func (l *localManager) webhookServerErr() error {
	checker := l.webhookChecker.Load()
	if checker == nil || l.webhooksListening.Load() {
		return nil
	}
	err := (*checker)(nil)
	l.webhooksListening.Store(err == nil)
	return err
}

// A standbyTransport is the transport of the local manager's client. It refuses writes on a standby.
type standbyTransport struct{ manager *Manager }

func (t standbyTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	m := t.manager
	// Before the start, a program may write what it needs to set itself up.
	isStandby := m.config.LeaderElection != nil && m.started.Load() && !m.elector.HoldsAnyLease()
	if isStandby && req.Method != http.MethodGet {
		if req.Body != nil {
			_ = req.Body.Close() // A RoundTripper must close the body even when it fails.
		}
		return nil, errors.New("this replica is a standby, and writes nothing")
	}
	return m.kcp.HTTP.Transport.RoundTrip(req)
}

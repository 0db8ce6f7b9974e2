package runtime

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	crcache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/bindery-kcp/bindery/runtime/internal/multicluster"
)

// A localManager is the controller-runtime manager of the provider workspace, with Bindery's election and probes.
type localManager struct {
	manager.Manager
	owner   *Manager
	elected chan struct{}
	// webhooks is set once the server is in use, and listening once it has answered.
	webhooks  atomic.Pointer[healthz.Checker]
	listening atomic.Bool
}

func (m *Manager) newLocal(cfg *rest.Config) (*localManager, error) {
	metrics, err := m.metricsOptions(cfg)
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
		Client:                  client.Options{HTTPClient: &http.Client{Transport: standbyGuard{m}, Timeout: cfg.Timeout}},
		Cache:                   crcache.Options{HTTPClient: m.server.HTTP},
		Metrics:                 metrics,
		PprofBindAddress:        m.config.PprofBindAddress,
		GracefulShutdownTimeout: new(time.Duration(-1)),
	}
	if m.config.Webhooks != nil {
		if options.WebhookServer, err = m.config.Webhooks.server(); err != nil {
			return nil, err
		}
	}
	local, err := manager.New(m.server.WithDialer(cfg), options)
	return &localManager{Manager: local, owner: m, elected: make(chan struct{})}, explainListen(err)
}

// Add runs what needs a leader under the global Lease. Such a runnable cannot be
// started twice, so the loss of the Lease ends the manager, as in controller-runtime.
func (l *localManager) Add(r manager.Runnable) error {
	if l.owner.config.LeaderElection == nil || !needsLeader(r) {
		return l.Manager.Add(r)
	}
	return l.Manager.Add(manager.RunnableFunc(func(ctx context.Context) (err error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		l.owner.plan.Global.RunTerm(ctx, func(term context.Context) {
			if err = r.Start(term); term.Err() != nil && !l.owner.stopping() {
				err = errors.New("leader election lost; start the program again")
			}
			cancel()
		})
		return err
	}))
}

func needsLeader(r manager.Runnable) bool {
	switch r := r.(type) {
	case multicluster.Controller, interface{ GetCache() crcache.Cache }:
		return false
	case manager.LeaderElectionRunnable:
		return r.NeedLeaderElection()
	}
	return true
}

func (l *localManager) Elected() <-chan struct{} { return l.elected }

func (l *localManager) AddHealthzCheck(name string, check healthz.Checker) error {
	return l.owner.AddHealthCheck(name, withRequest(check))
}

func (l *localManager) AddReadyzCheck(name string, check healthz.Checker) error {
	return l.owner.AddReadyCheck(name, withRequest(check))
}

func withRequest(check healthz.Checker) func(context.Context) error {
	return func(ctx context.Context) error {
		req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "/", nil) // Nothing in it can be wrong.
		return check(req)
	}
}

func (l *localManager) GetWebhookServer() webhook.Server {
	server := l.Manager.GetWebhookServer()
	l.webhooks.Store(new(server.StartedChecker()))
	return server
}

func (l *localManager) webhooksErr() error {
	check := l.webhooks.Load()
	if check == nil || l.listening.Load() {
		return nil
	}
	err := (*check)(nil)
	l.listening.Store(err == nil)
	return err
}

// A standbyGuard keeps the local manager's client from writing while the replica holds no Lease.
type standbyGuard struct{ *Manager }

func (g standbyGuard) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodGet && g.config.LeaderElection != nil && g.up.Load() && !g.plan.HoldsAny() {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, errors.New("this replica is a standby, and writes nothing")
	}
	return g.server.HTTP.Transport.RoundTrip(req)
}

func explainListen(err error) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w; stop what holds the port, or give another address (0 turns the listener off)", err)
	}
	return err
}

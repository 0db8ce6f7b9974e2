package runtime

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/runtime/internal/apiexport"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/multicluster"
	"github.com/bindery-kcp/bindery/runtime/internal/runnable"
	"github.com/bindery-kcp/bindery/runtime/internal/server"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/transport"
)

var errStopped = errors.New("the manager has stopped; make a new one")

// A Manager serves the APIExports of one provider workspace. Its methods are
// safe from any goroutine, before and after Start.
type Manager struct {
	config Config
	log    logr.Logger
	scheme *kruntime.Scheme
	server *transport.Pool

	// home has the provider workspace as its one tenant, behind the global gate. provider is the same without a gate.
	tenants, home tenant.Table
	provider      *tenant.Tenant
	backends      map[string]*tenant.Tenant
	exports       *apiexport.Supervisors
	plan          *election.Elector

	coordinator *multicluster.Coordinator
	local       *localManager
	multi       mcmanager.Manager
	controllers registry
	tasks       runnable.Runner
	handlers    async.Group

	probes              net.Listener
	liveness, readiness server.Checks

	// setup guards the scheme, which is only read after Start.
	setup sync.RWMutex
	// ctx ends when the manager begins to stop. It is nil before Start.
	ctx atomic.Pointer[context.Context]
	// up is set once the checks have passed, and serving once /readyz/serving has.
	up, serving atomic.Bool
}

// NewManager returns a manager that does nothing until Start. It sends no request.
func NewManager(config Config) (*Manager, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	m := &Manager{config: config, scheme: kcpclient.NewScheme()}
	m.log = telemetry.NewLogger(config.Log.Handler(), m.stopping)
	cfg, path, err := kcpapi.WorkspaceConfig(m.tune(config.Rest), config.ExportWorkspace)
	if err != nil {
		return nil, err
	}
	if err := m.AddToScheme(config.AddToScheme...); err != nil {
		return nil, err
	}
	shared := endpoint.Shared{
		Credentials: transport.Credentials{Config: cfg, Reload: config.ReloadRest},
		Scheme:      m.scheme, Indexes: &cache.FieldIndexes{}, CacheRules: config.limits(), KeepAllEvents: config.KeepAllEvents, Handlers: &m.handlers,
	}
	server, _, _ := kcpapi.SplitServerURL(cfg.Host) // Config has checked it.
	if m.server, err = transport.NewPool(shared.Credentials, server); err != nil {
		return nil, fmt.Errorf("the credentials cannot be used: %w; mend the kubeconfig", err)
	}
	m.tasks.Log, m.tasks.Table, m.tasks.Filter = m.log, &m.tenants, config.Workspaces
	if err := m.planLeases(cfg); err != nil {
		return nil, err
	}
	m.tasks.Global, m.tenants.FenceOf = m.plan.Global, m.plan.FenceOf
	m.home.FenceOf = func(logicalcluster.Name) *election.Fence { return m.plan.Global }
	if err := m.openClusters(shared, path); err != nil {
		return nil, err
	}
	m.exports = apiexport.NewSupervisors(apiexport.Options{Shared: shared, Server: m.server, Workspace: path, Scope: config.scope(), Table: &m.tenants, Log: m.log})
	m.coordinator = &multicluster.Coordinator{Table: &m.tenants, Filter: config.Workspaces, Shared: shared, Global: m.plan.Global, Log: m.log}
	if m.local, err = m.newLocal(cfg); err != nil {
		return nil, err
	}
	if m.multi, err = mcmanager.WithMultiCluster(m.local, m.coordinator, mcmanager.WithCoordinator(m.coordinator)); err != nil {
		return nil, err
	}
	if err := m.listenForProbes(); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Manager) tune(cfg *rest.Config) *rest.Config {
	cfg = kcpclient.WithDefaults(cfg)
	if cfg.WarningHandler == nil && cfg.WarningHandlerWithContext == nil {
		cfg.WarningHandlerWithContext = telemetry.NewWarningHandler(m.log)
	}
	return cfg
}

// openClusters prepares the provider workspace and the backends.
func (m *Manager) openClusters(shared endpoint.Shared, path logicalcluster.Path) error {
	ctx := logr.NewContext(context.Background(), m.log)
	e, err := endpoint.Open(ctx, shared, endpoint.Address{URL: shared.Config.Host, SingleCluster: logicalcluster.Name(path.String())}, nil)
	if err != nil {
		return err
	}
	m.provider, m.backends = tenant.Standalone(e), map[string]*tenant.Tenant{}
	m.home.Put(m.provider.Observation, &tenant.Grants{})
	for name, cfg := range m.config.Backends {
		shared.Credentials = transport.Credentials{Config: m.tune(cfg)}
		e, err := endpoint.Open(logr.NewContext(ctx, m.log.WithValues("backend", name)), shared, endpoint.Address{URL: cfg.Host, SingleCluster: logicalcluster.Name(name)}, nil)
		if err != nil {
			return fmt.Errorf("backend %q: the credentials cannot be used: %w; mend its kubeconfig", name, err)
		}
		m.backends[name] = tenant.Standalone(e)
	}
	return nil
}

// AddToScheme registers Go types. After Start it returns an error; kinds that
// appear later are served as unstructured objects.
func (m *Manager) AddToScheme(adders ...func(*kruntime.Scheme) error) error {
	m.setup.Lock()
	defer m.setup.Unlock()
	if m.ctx.Load() != nil {
		return errors.New("the scheme cannot change after Start; add types before it, or use unstructured objects")
	}
	for _, add := range adders {
		if add == nil {
			return errors.New("one of the AddToScheme functions is nil")
		}
		if err := add(m.scheme); err != nil {
			return fmt.Errorf("adding types to the scheme: %w", err)
		}
	}
	return nil
}

// Start serves until ctx ends, and returns once all that it started has
// stopped. A kcp that cannot be reached does not end it: the manager retries,
// and Ready says what is wrong. A manager can be started once.
func (m *Manager) Start(ctx context.Context) error {
	running, stop := context.WithCancel(logr.NewContext(ctx, m.log))
	defer stop()
	m.setup.Lock()
	first := m.ctx.CompareAndSwap(nil, &running)
	m.setup.Unlock()
	if !first {
		return errors.New("the manager was started already; make a new one")
	}
	defer m.serveProbes()()
	defer m.close()
	err := m.tasks.RunChecks(running)
	if err == nil {
		err = m.run(running, stop)
	}
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		return nil
	}
	return explainListen(err)
}

func (m *Manager) run(running context.Context, stop context.CancelFunc) (err error) {
	// Tenants are released last, so that reconciles and tasks which are ending still have their clients.
	serving, stopServing := context.WithCancel(context.WithoutCancel(running))
	defer stopServing()
	working, stopWorking := context.WithCancel(serving)
	release := m.plan.Start(serving)
	m.exports.Start(serving)
	m.coordinator.Start(serving)
	m.controllers.start(working)
	m.tasks.Start(working)
	m.up.Store(true)
	var local sync.WaitGroup
	local.Go(func() { m.plan.Global.RunTerm(running, func(context.Context) { close(m.local.elected) }) })
	local.Go(func() { err = m.multi.Start(working); stop() })

	<-running.Done()
	m.plan.Drain(m.config.GracePeriod)
	m.tasks.Shutdown(serving, runnable.AtShutdown)
	held := m.plan.Close()
	release()
	if m.tasks.Has(runnable.AtLastShutdown) {
		m.plan.Reclaim(serving, held, func(ctx context.Context) { m.tasks.Shutdown(ctx, runnable.AtLastShutdown) })
	}
	stopWorking()
	local.Wait()
	return err
}

func (m *Manager) close() {
	m.controllers.close()
	m.tasks.Wait()
	m.exports.Wait()
	m.home.Remove(m.provider.Endpoint, m.provider.Cluster)
	m.provider.Endpoint.Close()
	for _, b := range m.backends {
		b.Endpoint.Close()
	}
	m.handlers.Close()
	m.server.Close()
}

func (m *Manager) stopping() bool {
	ctx := m.ctx.Load()
	return ctx != nil && (*ctx).Err() != nil
}

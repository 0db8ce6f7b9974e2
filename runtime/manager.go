package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"

	"github.com/bindery-kcp/bindery/internal/workspace"
	"github.com/bindery-kcp/bindery/runtime/internal/conn"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/engage"
	"github.com/bindery-kcp/bindery/runtime/internal/export"
	"github.com/bindery-kcp/bindery/runtime/internal/informer"
	"github.com/bindery-kcp/bindery/runtime/internal/logs"
	"github.com/bindery-kcp/bindery/runtime/internal/task"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

var errStopped = errors.New("the manager has stopped; make a new one")

// A Manager serves the APIExports of one provider workspace. Its methods are
// safe from any goroutine, before and after Start.
type Manager struct {
	config      Config
	log         logr.Logger
	scheme      *kruntime.Scheme
	server      *conn.Conn
	tenants     tenant.Table
	exports     *export.Set
	coordinator *engage.Coordinator
	multi       mcmanager.Manager
	handlers    task.Group
	controllers registry

	// setup guards the scheme, which is only read after Start.
	setup sync.RWMutex
	// ctx is the context that Start was given.
	ctx atomic.Pointer[context.Context]
}

// NewManager returns a manager that does nothing until Start. It sends no request.
func NewManager(config Config) (*Manager, error) {
	if config.Rest == nil {
		return nil, errors.New("runtime.Config.Rest is missing; give it the credentials for the provider workspace")
	}
	m := &Manager{config: config, scheme: workspace.NewScheme()}
	m.log = logs.New(cmp.Or(config.Log, slog.Default()).Handler(), m.stopping)
	cfg, path, err := workspace.Config(workspace.Tune(config.Rest), config.ExportWorkspace)
	if err != nil {
		return nil, err
	}
	if cfg.WarningHandler == nil && cfg.WarningHandlerWithContext == nil {
		cfg.WarningHandlerWithContext = logs.ServerWarnings(m.log)
	}
	if err := m.AddToScheme(config.AddToScheme...); err != nil {
		return nil, err
	}
	server, _, _ := workspace.Split(cfg.Host) // Config has checked it.
	if m.server, err = conn.New(cfg, server); err != nil {
		return nil, fmt.Errorf("the credentials cannot be used: %w; mend the kubeconfig", err)
	}
	shared := endpoint.Shared{Config: cfg, Scheme: m.scheme, Indexes: &informer.Indexes{}, Tasks: &m.handlers}
	m.exports = export.NewSet(export.Options{Shared: shared, Server: m.server, Workspace: path, Table: &m.tenants, Log: m.log})
	m.coordinator = &engage.Coordinator{Table: &m.tenants, Filter: config.Workspaces, Shared: shared, Log: m.log}

	local, err := m.newLocal(cfg)
	if err != nil {
		return nil, err
	}
	if m.multi, err = mcmanager.WithMultiCluster(local, m.coordinator, mcmanager.WithCoordinator(m.coordinator)); err != nil {
		return nil, err
	}
	return m, local.Add(manager.RunnableFunc(m.controllers.run))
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
	m.setup.Lock()
	first := m.ctx.CompareAndSwap(nil, &ctx)
	m.setup.Unlock()
	if !first {
		return errors.New("the manager was started already; make a new one")
	}
	// Tenants are released last, so that reconciles which are ending still have their clients.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	m.exports.Start(serving)
	m.coordinator.Begin(serving)
	err := m.multi.Start(ctx)
	stopServing()
	m.ctx.Store(&serving)
	m.controllers.close()
	m.exports.Wait()
	m.handlers.Close()
	m.server.Close()
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		return nil
	}
	return explainListen(err)
}

// Ready returns nil if every export is being served, and otherwise a line for
// each that names the export, the endpoint and the cause. An export without
// tenants is ready.
func (m *Manager) Ready() error {
	switch {
	case m.ctx.Load() == nil:
		return errors.New("the manager has not been started")
	case m.stopping():
		return errStopped
	}
	return m.exports.Health()
}

func (m *Manager) stopping() bool {
	ctx := m.ctx.Load()
	return ctx != nil && (*ctx).Err() != nil
}

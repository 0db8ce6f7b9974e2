package runtime

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"syscall"

	"github.com/go-logr/logr"

	"github.com/bindery-kcp/bindery/runtime/internal/runnable"
)

var errStopped = errors.New("the manager has stopped; make a new one")

// Start runs the manager until ctx ends, and returns once everything that it started has stopped. If kcp is
// unreachable, the manager keeps retrying, and Ready says what is wrong. A manager can be started only once.
func (m *Manager) Start(ctx context.Context) error {
	runCtx, stop := context.WithCancel(logr.NewContext(ctx, m.log))
	defer stop()
	m.schemeMu.Lock()
	isFirstStart := m.ctx.CompareAndSwap(nil, &runCtx)
	m.schemeMu.Unlock()
	if !isFirstStart {
		return errors.New("the manager was started already; make a new one")
	}

	stopProbes := m.serveProbes()
	defer stopProbes()
	defer m.waitAndClose()

	err := m.tasks.RunChecks(runCtx)
	if err == nil {
		err = m.run(runCtx, stop)
	}
	if isCleanStop := errors.Is(err, context.Canceled) && ctx.Err() != nil; isCleanStop {
		return nil
	}
	return explainListenError(err)
}

// run starts all parts of the manager, waits until runCtx ends, and shuts them down in order. stop ends runCtx.
func (m *Manager) run(runCtx context.Context, stop context.CancelFunc) error {
	// The parts outlive runCtx. Workers stop after the shutdown tasks, and tenants are disengaged after that,
	// so that reconciles and tasks which are finishing still have their clients.
	tenantsCtx, stopTenants := context.WithCancel(context.WithoutCancel(runCtx))
	defer stopTenants()
	workersCtx, stopWorkers := context.WithCancel(tenantsCtx)

	releaseLeases := m.elector.Start(tenantsCtx)
	m.exports.Start(tenantsCtx)
	m.coordinator.Start(tenantsCtx)
	m.controllers.start(workersCtx)
	m.tasks.Start(workersCtx)
	m.started.Store(true)

	var background sync.WaitGroup
	var multiclusterErr error
	background.Go(func() { m.elector.Global.RunTerm(runCtx, m.local.markElected) })
	background.Go(func() {
		multiclusterErr = m.multicluster.Start(workersCtx)
		stop() // If one of its runnables fails, the whole manager stops.
	})

	<-runCtx.Done()
	m.shutDown(tenantsCtx, releaseLeases)
	stopWorkers()
	background.Wait()
	return multiclusterErr
}

// shutDown lets running reconciles finish, runs the shutdown tasks, and gives up the Leases.
func (m *Manager) shutDown(ctx context.Context, releaseLeases func()) {
	m.elector.Drain(m.config.GracePeriod)
	m.tasks.Shutdown(ctx, runnable.AtShutdown)
	held := m.elector.Close()
	releaseLeases()

	if m.tasks.Has(runnable.AtLastShutdown) {
		m.elector.RunIfNoSuccessor(ctx, held, func(ctx context.Context) {
			m.tasks.Shutdown(ctx, runnable.AtLastShutdown)
		})
	}
}

// waitAndClose waits for the manager's goroutines, and closes its connections.
func (m *Manager) waitAndClose() {
	m.controllers.wait()
	m.tasks.Wait()
	m.exports.Wait()
	m.providerTable.Remove(m.provider.Endpoint, m.provider.Cluster)
	m.provider.Endpoint.Close()
	for _, backend := range m.backends.All() {
		m.backends.Remove(backend)
	}
	m.handlers.Close()
	m.endpoints.close()
	m.kcp.Close()
	if m.leasePool != nil {
		m.leasePool.Close()
	}
}

func (m *Manager) isStopping() bool {
	ctx := m.ctx.Load()
	return ctx != nil && (*ctx).Err() != nil
}

func explainListenError(err error) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w; stop what holds the port, or give another address (0 turns the listener off)", err)
	}
	return err
}

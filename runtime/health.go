package runtime

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/server"
)

var errNotStarted = errors.New("the manager has not been started")

// Ready returns nil if the manager is serving all of its exports. Otherwise its error has one line for each
// export that fails, with the endpoint and the cause, and one for each backend, Lease, task or check that fails.
//
// An export without tenants is ready, and so is a standby replica.
func (m *Manager) Ready() error { return m.checkReady(context.Background()) }

// checkReady serves /readyz.
func (m *Manager) checkReady(ctx context.Context) error {
	if m.isStopping() {
		return errStopped
	}
	if !m.started.Load() {
		return errNotStarted
	}
	errs := []error{m.exports.Health()}
	if err := m.provider.Endpoint.WatchErr(); err != nil {
		errs = append(errs, fmt.Errorf("the provider workspace %s: %w", m.provider.Path, err))
	}
	for _, backend := range m.backends.All() {
		if err := backend.Cluster.Endpoint.WatchErr(); err != nil {
			errs = append(errs, fmt.Errorf("backend %q: %w", backend.Name, err))
		}
	}
	errs = append(errs, m.placer.Err(), m.elector.Err(), m.tasks.Err(), m.local.webhookServerErr(), m.readiness.Err(ctx))
	return errors.Join(errs...)
}

// AddReadyCheck adds a check to Ready and /readyz.
func (m *Manager) AddReadyCheck(name string, check func(context.Context) error) error {
	return m.readiness.Add(name, check)
}

// AddHealthCheck adds a check to /healthz. The check should fail only if restarting the process would help.
func (m *Manager) AddHealthCheck(name string, check func(context.Context) error) error {
	return m.liveness.Add(name, check)
}

// checkServing serves /readyz/serving, the readiness probe of a Pod. It passes once the manager has finished
// starting, and then keeps passing, so that one failing shard does not take the webhooks out of their Service.
func (m *Manager) checkServing(context.Context) error {
	if m.hasServed.Load() {
		return nil
	}
	if !m.local.hasStarted() {
		return errNotStarted
	}
	if err := m.exports.Health(); errors.Is(err, listwatch.ErrPending) {
		return err
	}
	// A rollout must not replace working replicas with ones that are not allowed to take their Leases.
	err := errors.Join(m.elector.StartupErr(), m.local.webhookServerErr())
	m.hasServed.Store(err == nil)
	return err
}

func (m *Manager) listenForProbes() error {
	address := m.config.HealthProbeBindAddress
	if address == "" || address == "0" {
		return nil
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return explainListenError(err)
	}
	m.probeListener = listener
	return nil
}

func (m *Manager) serveProbes() (stop func()) {
	if m.probeListener == nil {
		return func() {}
	}
	return server.ServeProbes(m.probeListener, map[string]server.Check{
		"/healthz":        m.liveness.Err,
		"/readyz":         m.checkReady,
		"/readyz/serving": m.checkServing,
	})
}

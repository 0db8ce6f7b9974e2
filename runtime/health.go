package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/server"
)

var errNotStarted = errors.New("the manager has not been started")

// Ready returns nil if every export is being served, and otherwise a line for
// each that names the export, the endpoint and the cause. It also has a line for a
// backend, Lease, task or check that fails. An export without tenants is ready, and so is a standby.
func (m *Manager) Ready() error { return m.ready(context.Background()) }

func (m *Manager) ready(ctx context.Context) error {
	switch {
	case m.stopping():
		return errStopped
	case !m.up.Load():
		return errNotStarted
	}
	errs := []error{m.exports.Health()}
	if err := m.provider.Endpoint.WatchErr(); err != nil {
		errs = append(errs, fmt.Errorf("the provider workspace %s: %w", m.provider.Path, err))
	}
	for _, name := range slices.Sorted(maps.Keys(m.backends)) {
		if err := m.backends[name].Endpoint.WatchErr(); err != nil {
			errs = append(errs, fmt.Errorf("backend %q: %w", name, err))
		}
	}
	return errors.Join(append(errs, m.plan.Err(), m.tasks.Err(), m.local.webhooksErr(), m.readiness.Err(ctx))...)
}

// AddReadyCheck adds a check to Ready and /readyz.
func (m *Manager) AddReadyCheck(name string, check func(context.Context) error) error {
	return m.readiness.Add(name, check)
}

// AddHealthCheck adds a check to /healthz. It should fail only if a restart would help.
func (m *Manager) AddHealthCheck(name string, check func(context.Context) error) error {
	return m.liveness.Add(name, check)
}

// isServing stays nil once it has been, so that a failing shard takes no webhook out of a Service.
func (m *Manager) isServing(context.Context) error {
	if m.serving.Load() {
		return nil
	}
	select {
	case <-m.local.Manager.Elected(): // Without an election of its own, that says that it has started.
	default:
		return errNotStarted
	}
	if err := m.exports.Health(); errors.Is(err, listwatch.ErrPending) {
		return err
	}
	// A rollout must not replace working replicas with ones that may not take their Leases.
	err := errors.Join(m.plan.StartupErr(), m.local.webhooksErr())
	m.serving.Store(err == nil)
	return err
}

func (m *Manager) listenForProbes() (err error) {
	if address := m.config.HealthProbeBindAddress; address != "" && address != "0" {
		m.probes, err = new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	}
	return explainListen(err)
}

func (m *Manager) serveProbes() (stop func()) {
	if m.probes == nil {
		return func() {}
	}
	return server.ServeProbes(m.probes, map[string]func(context.Context) error{"/healthz": m.liveness.Err, "/readyz": m.ready, "/readyz/serving": m.isServing})
}

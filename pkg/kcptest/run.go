package kcptest

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/runtime"
)

// timeout bounds each wait. It is long because it only passes when a test fails anyway.
const timeout = 2 * time.Minute

// Manager makes a manager and runs it until the test ends. Controllers can be
// registered on it at any time. Unless config has a Log, it logs to the test.
func Manager(t testing.TB, config runtime.Config) *runtime.Manager {
	t.Helper()
	if config.Log == nil {
		config.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	if config.Webhooks == nil {
		config.Webhooks = Webhooks(t)
	}
	m, err := runtime.NewManager(config)
	check(t, err)
	Run(t, m)
	return m
}

// Webhooks returns a free loopback port and a new certificate, for runtime.Config.
// Manager uses it unless its config has a server.
func Webhooks(t testing.TB) *runtime.WebhookServer {
	t.Helper()
	dir := t.TempDir()
	address, err := launcher.PrepareWebhooks(timeoutContext(t), dir)
	check(t, err)
	return &runtime.WebhookServer{BindAddress: address, CertDir: dir, URL: "https://" + address}
}

// Run starts a manager and stops it when the test ends, or when stop is called.
// The test fails if the manager returns an error or does not stop.
func Run(t testing.TB, m *runtime.Manager) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := m.Start(ctx); err != nil {
			t.Errorf("kcptest: the manager failed: %v", err)
		}
	}()
	stop = func() {
		cancel()
		select {
		case <-done:
		case <-time.After(timeout):
			t.Errorf("kcptest: the manager has not stopped after %s; does a reconciler ignore its context?", timeout)
		}
	}
	t.Cleanup(stop)
	return stop
}

// Eventually calls done until it returns nil. After two minutes it fails the test with the last error.
func Eventually(t testing.TB, done func() error) {
	t.Helper()
	check(t, kcpclient.Poll(timeoutContext(t), func(context.Context) error { return done() }))
}

// timeoutContext does not use t.Context, which has ended by the time that clean-ups run.
func timeoutContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	t.Cleanup(cancel)
	return ctx
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("kcptest: %v", err)
	}
}

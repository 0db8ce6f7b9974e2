package kcptest

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	crlog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/runtime"
)

// timeout bounds each wait. It can be generous, because only a test that fails waits for that long.
const timeout = 2 * time.Minute

// Manager creates a manager and runs it until the test ends. Controllers can be registered with it at any
// time. By default it logs to the test, and serves webhooks as [Webhooks] describes.
func Manager(t testing.TB, config runtime.Config) *runtime.Manager {
	t.Helper()
	if config.Log == nil {
		config.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	if config.Webhooks == nil {
		config.Webhooks = Webhooks(t)
	}
	m, err := runtime.NewManager(config)
	must(t, err)
	Run(t, m)
	return m
}

// Webhooks returns a value for runtime.Config.Webhooks, with a free loopback port and a new self-signed certificate.
func Webhooks(t testing.TB) *runtime.WebhookServer {
	t.Helper()
	setGlobalLogger()
	dir := t.TempDir()
	address, err := launcher.PrepareWebhooks(timeoutContext(t), dir)
	must(t, err)
	return &runtime.WebhookServer{BindAddress: address, CertDir: dir, URL: "https://" + address}
}

// setGlobalLogger gives controller-runtime's webhook server a logger, without which it prints a stack trace. If the
// test has set one already, that one stays.
var setGlobalLogger = sync.OnceFunc(func() {
	crlog.SetLogger(logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))
})

// Run starts a manager, and stops it when the test ends or when stop is called. The test fails if the
// manager returns an error, or does not stop within two minutes.
func Run(t testing.TB, m *runtime.Manager) (stop func()) {
	t.Helper()
	_, stop = run(t, m)
	return stop
}

func run(t testing.TB, m *runtime.Manager) (stopped <-chan struct{}, stop func()) {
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
	return done, stop
}

// Eventually calls done until it returns nil. After two minutes, it fails the test with the last error.
func Eventually(t testing.TB, done func() error) {
	t.Helper()
	must(t, kcpclient.Poll(timeoutContext(t), func(context.Context) error { return done() }))
}

// timeoutContext returns a context that ends after timeout. It is not derived from t.Context, which is
// already cancelled when a test's cleanup functions call this package.
func timeoutContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	t.Cleanup(cancel)
	return ctx
}

// must fails the test if err is not nil.
func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("kcptest: %v", err)
	}
}

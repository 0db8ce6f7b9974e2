package runtime

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/finalizer"
)

// unreachableConfig has an address that nothing listens on.
func unreachableConfig() Config {
	return Config{Rest: &rest.Config{Host: "https://127.0.0.1:1/clusters/root:provider"}, Log: slog.New(slog.DiscardHandler)}
}

func idle[T client.Object](context.Context, Request[T]) (reconcile.Result, error) {
	return reconcile.Result{}, nil
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("want an error with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
			t.Errorf("want one line with %q, have: %v", part, err)
		}
	}
}

func newIdleManager(t *testing.T) *Manager {
	t.Helper()
	m, err := NewManager(unreachableConfig())
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestNewManagerRefusesBadConfig(t *testing.T) {
	taken, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for want, change := range map[string]func(*Config){
		"Rest is missing":         func(c *Config) { c.Rest = nil },
		"is a virtual workspace":  func(c *Config) { c.Rest.Host = "https://127.0.0.1:1/services/apiexport/abc/widgets" },
		"names no workspace":      func(c *Config) { c.Rest.Host = "https://127.0.0.1:1" },
		"is not a workspace path": func(c *Config) { c.ExportWorkspace = "*" },
		"fix the kubeconfig":      func(c *Config) { c.Rest.CAData = []byte("not PEM") },
		"stop what holds the port": func(c *Config) {
			c.HealthProbeBindAddress = taken.Addr().String()
		},
	} {
		config := unreachableConfig()
		change(&config)
		_, err := NewManager(config)
		wantError(t, err, want)
	}

	config := unreachableConfig()
	config.MetricsBindAddress = taken.Addr().String()
	m, err := NewManager(config)
	if err != nil {
		t.Fatal(err)
	}
	wantError(t, m.Start(t.Context()), "stop what holds the port")
}

type unregistered struct{ metav1.PartialObjectMetadata }

func TestRegisterRefusesBadControllers(t *testing.T) {
	type untyped = *unstructured.Unstructured
	m, kind := newIdleManager(t), schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Thing"}
	good := Controller[untyped]{
		Name:      "first",
		Export:    "things",
		Kind:      kind,
		Reconcile: idle[untyped],
		Finalize:  idle[untyped],
		Finalizer: "example.com/f",
	}
	first, err := Register(m, good)
	if err != nil {
		t.Fatal(err)
	}
	for want, change := range map[string]func(*Controller[untyped]){
		"needs a Name":              func(c *Controller[untyped]) { c.Name = "" },
		"needs the name of":         func(c *Controller[untyped]) { c.Export = "" },
		"without its workspace":     func(c *Controller[untyped]) { c.Export = "root:provider:things" },
		"needs a Reconcile":         func(c *Controller[untyped]) { c.Reconcile = nil },
		"set Kind":                  func(c *Controller[untyped]) { c.Kind.Version = "" },
		"cannot be negative":        func(c *Controller[untyped]) { c.Workers = -1 },
		"cannot name a finalizer":   func(c *Controller[untyped]) { c.Finalizer = "a b" },
		"is not a label key":        func(c *Controller[untyped]) { c.ChildLabel = "a=b" },
		"a controller of that name": func(c *Controller[untyped]) { c.Name, c.Export = "first", "other" },
		"set SkipReady":             func(*Controller[untyped]) {},
		"give each its own":         func(c *Controller[untyped]) { c.SkipReady = true },
		"not in the scheme":         func(c *Controller[untyped]) { c.Owns = []client.Object{&unregistered{}} },
	} {
		c := good
		c.Name = "second"
		change(&c)
		_, err := Register(m, c)
		wantError(t, err, want)
	}
	_, err = Register(m, Controller[*unregistered]{Name: "s", Export: "e", Reconcile: idle[*unregistered]})
	wantError(t, err, "unregistered is not in the scheme", "AddToScheme")
	_, err = Register(m, Controller[*corev1.Secret]{Name: "s", Export: "e", Kind: kind, Reconcile: idle[*corev1.Secret]})
	wantError(t, err, "leave Kind out")

	if _, err := Register(newIdleManager(t), good); err != nil {
		t.Errorf("the name is taken in another manager too: %v", err)
	}
	if err := first.Stop(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := Register(m, good); err != nil {
		t.Errorf("the name is still taken after Stop: %v", err)
	}
}

func TestManagerLifecycle(t *testing.T) {
	m := newIdleManager(t)
	wantError(t, m.Ready(), "not been started")
	wantError(t, m.ServeMatching(labels.Nothing()), "no export")
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- m.Start(ctx) }()
	<-m.Multicluster().Elected()
	wantError(t, m.AddToScheme(corev1.AddToScheme), "after Start")
	wantError(t, m.Multicluster().Start(ctx), "started already")
	cancel()
	if err := <-ended; err != nil {
		t.Errorf("a clean stop is reported as %v", err)
	}
	wantError(t, m.Ready(), "stopped")
}

// Finalizers are stored on tenants' objects: a later release must arrive at the same ones.
func TestDefaultFinalizer(t *testing.T) {
	for _, c := range [][3]string{
		{"widgets", "cleanup", "widgets.finalizers.bindery.dev/cleanup"},
		{"widgets", "has spaces", "finalizers.bindery.dev/0fb7e69fd8fa6ffde0a2ebff290bba49"},
	} {
		if got := finalizer.Default(c[0], c[1]); got != c[2] {
			t.Errorf("finalizer.Default(%q, %q) = %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

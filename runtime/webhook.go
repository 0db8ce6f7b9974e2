package runtime

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/bindery-kcp/bindery/runtime/internal/runnable"
	"github.com/bindery-kcp/bindery/runtime/internal/server"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// A WebhookServer says where webhooks are served, and how kcp reaches them.
type WebhookServer struct {
	// BindAddress is where to listen. Default: "127.0.0.1:9443".
	BindAddress string
	// CertDir has tls.crt and tls.key, which may be replaced while running, and ca.crt for kcp to trust. Required.
	CertDir string
	// URL is where kcp reaches the server, such as https://bindery.example.com:9443.
	// Without it, no configuration is published.
	URL string
}

// Validate reports what NewManager would refuse.
func (s WebhookServer) Validate() error {
	_, err := s.server()
	return err
}

func (s WebhookServer) server() (webhook.Server, error) {
	host, portText, _ := net.SplitHostPort(cmp.Or(s.BindAddress, "127.0.0.1:9443")) // Without a port, the next line fails.
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return nil, fmt.Errorf("the webhook address %q is not HOST:PORT or :PORT", s.BindAddress)
	}
	if u, err := url.Parse(s.URL); s.URL != "" && (err != nil || u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery != "") {
		return nil, errors.New("the webhook URL must have the form https://HOST[:PORT][/PATH]")
	}
	if _, err := tls.LoadX509KeyPair(filepath.Join(s.CertDir, "tls.crt"), filepath.Join(s.CertDir, "tls.key")); err != nil {
		return nil, fmt.Errorf("the webhook certificate: %w; give a folder with tls.crt and tls.key", err)
	}
	return webhook.NewServer(webhook.Options{Host: host, Port: int(port), CertDir: s.CertDir}), nil
}

// A Webhook defaults and validates one kind of an export as tenants create and update
// it, on every replica. To refuse an object, return a StalledError, whose Message the tenant
// sees. Any other error refuses it with only a reference to the log. Neither function
// should write, and neither is called for an update that changes only finalizers.
type Webhook[T client.Object] struct {
	// Name is unique within the provider workspace: lower-case letters, digits and dashes. Required.
	Name string
	// Export is required. Naming an export serves it.
	Export string
	// Kind is required for an unstructured T.
	Kind schema.GroupVersionKind
	// Resource is the kind's plural. Default: its lower-case English plural.
	Resource string

	// Default changes the request's Object.
	Default func(context.Context, Request[T]) error
	// Validate gets the stored object too, which is nil for a new one.
	Validate func(ctx context.Context, req Request[T], old T) error
}

// RegisterWebhook serves a webhook, before or after Start. The leader keeps its
// configuration in the provider workspace, under the name "bindery-<Name>".
func RegisterWebhook[T client.Object](m *Manager, w Webhook[T]) error {
	if err := w.register(m); err != nil {
		return fmt.Errorf("webhook %q: %w", w.Name, err)
	}
	return nil
}

func (w Webhook[T]) register(m *Manager) error {
	switch {
	case m == nil:
		return errors.New("it needs a manager; make one with NewManager")
	case len(validation.IsDNS1123Label(w.Name)) > 0 || w.Default == nil && w.Validate == nil:
		return errors.New("it needs Default or Validate, and a Name of lower-case letters, digits and dashes")
	case m.config.Webhooks == nil:
		return errors.New("the manager has no webhook server; set Config.Webhooks, or pass --webhook-cert-dir and --webhook-url")
	}
	m.setup.RLock()
	_, kind, err := kindOf[T](m, w.Kind)
	m.setup.RUnlock()
	if err != nil {
		return err
	}
	if err := m.Serve(w.Export); err != nil {
		return err
	}
	resource, _ := meta.UnsafeGuessKindToResource(kind.GroupVersionKind) // Publish checks it against the export.
	resource.Resource = cmp.Or(w.Resource, resource.Resource)
	listing := server.WebhookConfig{
		Name: w.Name, Resource: resource, URL: m.config.Webhooks.URL, CertDir: m.config.Webhooks.CertDir,
		Defaults: w.Default != nil, Validates: w.Validate != nil,
	}
	if err := m.tasks.Add(m.publisherOf(listing, w.Export)); err != nil {
		return err
	}
	desk := server.Admission{Export: w.Export, Table: &m.tenants, Scheme: m.scheme, Log: m.log.WithValues("webhook", w.Name)}
	if w.Default != nil {
		m.local.GetWebhookServer().Register(listing.DefaultPath(), server.Defaulter(desk, func(ctx context.Context, t *tenant.Tenant, obj T) error {
			return w.Default(ctx, newRequest(m, w.Name, t, obj))
		}))
	}
	if w.Validate != nil {
		m.local.GetWebhookServer().Register(listing.ValidatePath(), server.Validator(desk, func(ctx context.Context, t *tenant.Tenant, obj, old T) error {
			return w.Validate(ctx, newRequest(m, w.Name, t, obj), old)
		}))
	}
	return nil
}

// publisherOf is periodic, so that it follows a new authority and repairs drift.
func (m *Manager) publisherOf(listing server.WebhookConfig, export string) runnable.Task {
	return runnable.Task{
		Name: "bindery.dev/webhook/" + listing.Name, Every: time.Minute, Timeout: m.config.Timeout, AffectsReadiness: true,
		Run: func(ctx context.Context) error {
			if listing.URL == "" {
				return nil
			}
			live, err := m.exports.GetLive(ctx, export)
			if err != nil {
				return err
			}
			return listing.Publish(ctx, tenantclient.NewLive(m.provider), live)
		},
	}
}

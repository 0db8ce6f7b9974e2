package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/runnable"
	"github.com/bindery-kcp/bindery/runtime/internal/server"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// webhookPublishPeriod is how often a webhook's configurations are published again. That picks up a new CA,
// and undoes changes that others have made.
const webhookPublishPeriod = time.Minute

var errNoWebhookServer = errors.New("the manager has no webhook server; set Config.Webhooks, or pass --webhook-cert-dir and --webhook-url")

// A Webhook is an admission webhook for one kind of an export. It runs on every replica, when a tenant creates
// or updates an object. It is not called for an update that changes only finalizers.
//
// To refuse an object, return a StalledError, whose Message the tenant sees. Any other error refuses it too,
// and the tenant sees only a reference to the provider's log. Default and Validate should not write anything.
type Webhook[T client.Object] struct {
	// Name must be unique within the provider workspace. It has lower-case letters, digits and dashes. Required.
	Name string
	// Export is the name of the APIExport. RegisterWebhook starts serving it. Required.
	Export string
	// Kind is required if T is unstructured.
	Kind schema.GroupVersionKind
	// Resource is the kind's plural name. Default: its lower-case English plural.
	Resource string

	// Default, if set, is the mutating webhook. It modifies the request's Object.
	Default func(context.Context, Request[T]) error
	// Validate, if set, is the validating webhook. old is the stored object, or nil for a new one.
	Validate func(ctx context.Context, req Request[T], old T) error
}

// RegisterWebhook adds a webhook to a manager, before or after Start. The leader publishes its webhook
// configurations in the provider workspace, under the name "bindery-<Name>".
func RegisterWebhook[T client.Object](m *Manager, w Webhook[T]) error {
	if err := w.register(m); err != nil {
		return fmt.Errorf("webhook %q: %w", w.Name, err)
	}
	return nil
}

func (w Webhook[T]) validate(m *Manager) error {
	hasFunc := w.Default != nil || w.Validate != nil
	switch {
	case m == nil:
		return errors.New("it needs a manager; make one with NewManager")
	case !isDNSLabel(w.Name) || !hasFunc:
		return errors.New("it needs Default or Validate, and a Name of lower-case letters, digits and dashes")
	case m.config.Webhooks == nil:
		return errNoWebhookServer
	default:
		return nil
	}
}

func (w Webhook[T]) register(m *Manager) error {
	if err := w.validate(m); err != nil {
		return err
	}
	m.schemeMu.RLock()
	_, kind, err := kindOf[T](m.scheme, w.Kind)
	m.schemeMu.RUnlock()
	if err != nil {
		return err
	}
	if err := m.Serve(w.Export); err != nil {
		return err
	}

	// If the guess is wrong, Publish finds that the export has no such resource, and says so.
	resource, _ := meta.UnsafeGuessKindToResource(kind.GroupVersionKind)
	resource.Resource = cmp.Or(w.Resource, resource.Resource)
	config := server.WebhookConfig{
		Name:       w.Name,
		Resource:   resource,
		URL:        m.config.Webhooks.URL,
		CertDir:    m.config.Webhooks.CertDir,
		Mutating:   w.Default != nil,
		Validating: w.Validate != nil,
	}
	err = m.tasks.Add(runnable.Task{
		Name:             "bindery.dev/webhook/" + w.Name,
		Every:            webhookPublishPeriod,
		Timeout:          m.config.Timeout,
		AffectsReadiness: true,
		Run:              func(ctx context.Context) error { return m.publishWebhook(ctx, config, w.Export) },
	})
	if err != nil {
		return err
	}
	w.addHandlers(m, config)
	return nil
}

func (w Webhook[T]) addHandlers(m *Manager, config server.WebhookConfig) {
	webhookServer := m.local.GetWebhookServer()
	common := server.Admission{Export: w.Export, Table: &m.tenants, Scheme: m.scheme, Log: m.log.WithValues("webhook", w.Name)}
	if w.Default != nil {
		setDefaults := func(ctx context.Context, t *tenant.Tenant, obj T) error {
			return w.Default(ctx, newRequest(m, w.Name, t, obj))
		}
		webhookServer.Register(config.MutatingPath(), server.Defaulter(common, setDefaults))
	}
	if w.Validate != nil {
		validate := func(ctx context.Context, t *tenant.Tenant, obj, old T) error {
			return w.Validate(ctx, newRequest(m, w.Name, t, obj), old)
		}
		webhookServer.Register(config.ValidatingPath(), server.Validator(common, validate))
	}
}

func (m *Manager) publishWebhook(ctx context.Context, config server.WebhookConfig, exportName string) error {
	if config.URL == "" {
		return nil
	}
	export, err := m.exports.GetLive(ctx, exportName)
	if err != nil {
		return err
	}
	return config.Publish(ctx, tenantclient.NewLive(m.provider), export)
}

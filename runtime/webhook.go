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

// A Webhook is an admission webhook for one kind of an export. It runs on every replica, when a tenant creates,
// updates or deletes an object. It is not called for an update that changes only finalizers.
//
// To refuse a request, return a StalledError, whose Message the tenant sees. The tenant also sees an error that you make with
// apierrors.NewInvalid, NewForbidden, NewBadRequest or NewConflict, unless you wrap it. Any other error refuses the request too,
// and the tenant sees only a reference to the provider's log. The functions should not write anything.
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
	// ValidateDelete, if set, can refuse a deletion. The request's Object is the stored one. It is also called when kcp
	// deletes the object with its namespace, binding or workspace, and a refusal holds that up.
	ValidateDelete func(context.Context, Request[T]) error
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
	hasFunc := w.Default != nil || w.Validate != nil || w.ValidateDelete != nil
	switch {
	case m == nil:
		return errors.New("it needs a manager; make one with NewManager")
	case !isDNSLabel(w.Name) || !hasFunc:
		return errors.New("it needs Default, Validate or ValidateDelete, and a Name of lower-case letters, digits and dashes")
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
		Name:               w.Name,
		Resource:           resource,
		URL:                m.config.Webhooks.URL,
		CertDir:            m.config.Webhooks.CertDir,
		Mutating:           w.Default != nil,
		Validating:         w.Validate != nil,
		ValidatesDeletions: w.ValidateDelete != nil,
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
			return w.Default(ctx, w.newRequest(ctx, m, t, obj))
		}
		webhookServer.Register(config.MutatingPath(), server.Defaulter(common, setDefaults))
	}
	if w.Validate == nil && w.ValidateDelete == nil {
		return
	}
	// For a moment after an upgrade, kcp can still call for an operation whose function is gone.
	validate := func(ctx context.Context, t *tenant.Tenant, obj, old T) error {
		isDeletion := server.CallFrom(ctx).IsDeletion
		switch {
		case isDeletion && w.ValidateDelete != nil:
			return w.ValidateDelete(ctx, w.newRequest(ctx, m, t, old))
		case !isDeletion && w.Validate != nil:
			return w.Validate(ctx, w.newRequest(ctx, m, t, obj), old)
		default:
			return nil
		}
	}
	webhookServer.Register(config.ValidatingPath(), server.Validator(common, validate))
}

func (w Webhook[T]) newRequest(ctx context.Context, m *Manager, t *tenant.Tenant, obj T) Request[T] {
	req := newRequest(m, w.Name, t, obj)
	req.webhookCall = server.CallFrom(ctx)
	req.Caller = &req.webhookCall.Caller
	return req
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

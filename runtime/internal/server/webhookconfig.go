package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/deletion"
)

// webhookLabel marks the webhook configurations that Bindery manages. Its value is the webhook's name.
const webhookLabel = "bindery.dev/webhook"

// A WebhookConfig describes one webhook to kcp. For a kind that is bound from an export, kcp uses the
// configurations in the export's workspace, so one pair of them serves all tenants.
type WebhookConfig struct {
	Name     string
	Resource schema.GroupVersionResource
	// URL is where kcp reaches the webhook server.
	URL string
	// CertDir may hold a ca.crt, which becomes the configurations' CA bundle.
	CertDir  string
	Mutating bool
	// Validating is for creates and updates. ValidatesDeletions shares its configuration and its path.
	Validating         bool
	ValidatesDeletions bool
}

// MutatingPath returns the URL path of the mutating webhook.
func (w WebhookConfig) MutatingPath() string { return "/default/" + w.Name }

// ValidatingPath returns the URL path of the validating webhook.
func (w WebhookConfig) ValidatingPath() string { return "/validate/" + w.Name }

// Publish creates or updates the webhook's configurations in the provider workspace. It deletes the mutating
// or validating one if the webhook no longer has that part.
func (w WebhookConfig) Publish(ctx context.Context, c client.Client, export *apisv1alpha1.APIExport) error {
	if resource := w.Resource.GroupResource(); !slices.Contains(kcpapi.ExportedResources(export), resource) {
		return fmt.Errorf("export %q has no resource %s; publish it, or set the webhook's Resource to the kind's plural",
			export.Name, resource)
	}
	caBundle, err := ReadCABundle(w.CertDir)
	if err != nil {
		return err
	}
	return errors.Join(w.publishMutating(ctx, c, caBundle), w.publishValidating(ctx, c, caBundle))
}

// ReadCABundle returns the ca.crt in a folder. If there is none, it returns nil, and kcp then verifies the
// webhook's certificate with its system's root CAs.
func ReadCABundle(certDir string) ([]byte, error) {
	caBundle, err := os.ReadFile(filepath.Join(certDir, "ca.crt"))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	return caBundle, err
}

// publishMutating and publishValidating set only the fields that Bindery needs. The others, such as the
// failure policy, keep the values that the server or the operator gave them.
func (w WebhookConfig) publishMutating(ctx context.Context, c client.Client, caBundle []byte) error {
	config := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: w.objectMeta()}
	if !w.Mutating {
		return w.deleteIfManaged(ctx, c, config)
	}
	return w.createOrUpdate(ctx, c, config, func() {
		config.Webhooks = exactlyOne(config.Webhooks)
		hook := &config.Webhooks[0]
		hook.Name = w.webhookName()
		hook.ClientConfig = w.clientConfig(w.MutatingPath(), caBundle)
		hook.Rules = w.rules(registrationv1.Create, registrationv1.Update)
		hook.AdmissionReviewVersions = []string{"v1"}
		hook.SideEffects = new(registrationv1.SideEffectClassNone)
	})
}

func (w WebhookConfig) publishValidating(ctx context.Context, c client.Client, caBundle []byte) error {
	config := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: w.objectMeta()}
	var operations []registrationv1.OperationType
	if w.Validating {
		operations = append(operations, registrationv1.Create, registrationv1.Update)
	}
	if w.ValidatesDeletions {
		operations = append(operations, registrationv1.Delete)
	}
	if len(operations) == 0 {
		return w.deleteIfManaged(ctx, c, config)
	}
	return w.createOrUpdate(ctx, c, config, func() {
		config.Webhooks = exactlyOne(config.Webhooks)
		hook := &config.Webhooks[0]
		hook.Name = w.webhookName()
		hook.ClientConfig = w.clientConfig(w.ValidatingPath(), caBundle)
		hook.Rules = w.rules(operations...)
		hook.AdmissionReviewVersions = []string{"v1"}
		hook.SideEffects = new(registrationv1.SideEffectClassNone)
	})
}

// exactlyOne returns a slice with only the first item, or with a zero item if there is none.
func exactlyOne[T any](items []T) []T {
	if len(items) == 0 {
		return make([]T, 1)
	}
	return items[:1]
}

func (w WebhookConfig) objectMeta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: "bindery-" + w.Name}
}

func (w WebhookConfig) webhookName() string { return w.Name + ".webhooks.bindery.dev" }

func (w WebhookConfig) clientConfig(path string, caBundle []byte) registrationv1.WebhookClientConfig {
	return registrationv1.WebhookClientConfig{URL: new(strings.TrimRight(w.URL, "/") + path), CABundle: caBundle}
}

func (w WebhookConfig) rules(operations ...registrationv1.OperationType) []registrationv1.RuleWithOperations {
	return []registrationv1.RuleWithOperations{{
		Operations: operations,
		Rule: registrationv1.Rule{
			APIGroups:   []string{w.Resource.Group},
			APIVersions: []string{w.Resource.Version},
			Resources:   []string{w.Resource.Resource},
			Scope:       new(registrationv1.AllScopes),
		},
	}}
}

func (w WebhookConfig) isManaged(config metav1.Object) bool {
	return config.GetLabels()[webhookLabel] == w.Name
}

func (w WebhookConfig) createOrUpdate(ctx context.Context, c client.Client, config client.Object, setFields func()) error {
	_, err := controllerutil.CreateOrUpdate(ctx, c, config, func() error {
		if isNew := config.GetResourceVersion() == ""; isNew {
			config.SetLabels(map[string]string{webhookLabel: w.Name})
		}
		if !w.isManaged(config) {
			return fmt.Errorf("the webhook configuration %q was not made by Bindery; remove it, or label it %s=%s to let Bindery manage it",
				config.GetName(), webhookLabel, w.Name)
		}
		setFields()
		return nil
	})
	return err
}

func (w WebhookConfig) deleteIfManaged(ctx context.Context, c client.Client, config client.Object) error {
	err := c.Get(ctx, client.ObjectKeyFromObject(config), config)
	// Credentials that may not read this kind of configuration cannot have created one.
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	}
	if err != nil || !w.isManaged(config) {
		return err
	}
	evidence := deletion.Evidence{Reason: "WebhookRemoved", Message: "the registered webhook no longer has this part"}
	return deletion.Delete(ctx, c, config, evidence)
}

package server

import (
	"cmp"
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
)

// webhookLabel marks the configurations that Bindery has made.
const webhookLabel = "bindery.dev/webhook"

// A Listing is how kcp finds one webhook. For a kind that is bound from an
// export, kcp takes the configurations in the export's workspace.
type WebhookConfig struct {
	Name                string
	Resource            schema.GroupVersionResource
	URL, CertDir        string
	Defaults, Validates bool
}

// DefaultPath is where the mutating webhook is served.
func (l WebhookConfig) DefaultPath() string { return "/default/" + l.Name }

// ValidatePath is where the validating webhook is served.
func (l WebhookConfig) ValidatePath() string { return "/validate/" + l.Name }

// Publish writes the configurations if they differ, and removes one whose function is gone.
func (l WebhookConfig) Publish(ctx context.Context, c client.Client, export *apisv1alpha1.APIExport) error {
	suffix := "." + l.Resource.Resource + "." + cmp.Or(l.Resource.Group, "core")
	if !slices.ContainsFunc(export.Spec.LatestResourceSchemas, func(name string) bool { return strings.HasSuffix(name, suffix) }) {
		return fmt.Errorf("export %q has no resource %s; publish it, or set the webhook's Resource to the kind's plural", export.Name, suffix[1:])
	}
	// Without ca.crt, kcp trusts its system's roots.
	authority, err := os.ReadFile(filepath.Join(l.CertDir, "ca.crt"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	at := func(path string) registrationv1.WebhookClientConfig {
		return registrationv1.WebhookClientConfig{URL: new(strings.TrimRight(l.URL, "/") + path), CABundle: authority}
	}
	name, versions, none := l.Name+".webhooks.bindery.dev", []string{"v1"}, new(registrationv1.SideEffectClassNone)
	rules := []registrationv1.RuleWithOperations{{
		Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
		Rule: registrationv1.Rule{
			APIGroups: []string{l.Resource.Group}, APIVersions: []string{l.Resource.Version}, Resources: []string{l.Resource.Resource}, Scope: new(registrationv1.AllScopes),
		},
	}}
	// Fields that are not set here keep what the server or the operator gave them.
	mutating, validating := &registrationv1.MutatingWebhookConfiguration{}, &registrationv1.ValidatingWebhookConfiguration{}
	return errors.Join(
		l.ensure(ctx, c, mutating, l.Defaults, func() {
			mutating.Webhooks = append(mutating.Webhooks, registrationv1.MutatingWebhook{})[:1]
			w := &mutating.Webhooks[0]
			w.Name, w.ClientConfig, w.Rules, w.AdmissionReviewVersions, w.SideEffects = name, at(l.DefaultPath()), rules, versions, none
		}),
		l.ensure(ctx, c, validating, l.Validates, func() {
			validating.Webhooks = append(validating.Webhooks, registrationv1.ValidatingWebhook{})[:1]
			w := &validating.Webhooks[0]
			w.Name, w.ClientConfig, w.Rules, w.AdmissionReviewVersions, w.SideEffects = name, at(l.ValidatePath()), rules, versions, none
		}),
	)
}

func (l WebhookConfig) ensure(ctx context.Context, c client.Client, obj client.Object, wanted bool, fill func()) error {
	obj.SetName("bindery-" + l.Name)
	ours := func(obj metav1.Object) bool { return obj.GetLabels()[webhookLabel] == l.Name }
	if !wanted {
		err := c.Get(ctx, client.ObjectKeyFromObject(obj), obj)
		if err == nil && ours(obj) {
			return c.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())})
		}
		if apierrors.IsForbidden(err) {
			return nil // Who may not read it has not made it.
		}
		return client.IgnoreNotFound(err)
	}
	_, err := controllerutil.CreateOrUpdate(ctx, c, obj, func() error {
		if obj.GetResourceVersion() == "" {
			obj.SetLabels(map[string]string{webhookLabel: l.Name})
		}
		if !ours(obj) {
			return fmt.Errorf("the webhook configuration %q was not made by Bindery; remove it, or label it %s=%s to hand it over", obj.GetName(), webhookLabel, l.Name)
		}
		fill()
		return nil
	})
	return err
}

package server

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

func TestPublish(t *testing.T) {
	managed := metav1.ObjectMeta{Name: "bindery-widgets", Labels: map[string]string{webhookLabel: "widgets"}}
	unmanaged := metav1.ObjectMeta{Name: "bindery-widgets"}
	for reason, c := range map[string]struct {
		existing     client.Object
		resource     string
		wantErr      string
		wantMutating int
	}{
		"nothing exists yet":            {},
		"the webhook no longer mutates": {existing: &registrationv1.MutatingWebhookConfiguration{ObjectMeta: managed}},
		"someone else's is not deleted": {
			existing:     &registrationv1.MutatingWebhookConfiguration{ObjectMeta: unmanaged},
			wantMutating: 1,
		},
		"someone else's is not overwritten": {
			existing: &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: unmanaged},
			wantErr:  "was not made by Bindery",
		},
		"the guessed plural is not exported": {resource: "widgetses", wantErr: "has no resource widgetses.example.com"},
	} {
		t.Run(reason, func(t *testing.T) {
			kcp := fake.NewClientBuilder().Build()
			if c.existing != nil {
				fakekcp.ExpectError(t, kcp.Create(t.Context(), c.existing), "")
			}
			config := newWebhookConfig(t)
			if c.resource != "" {
				config.Resource.Resource = c.resource
			}
			fakekcp.ExpectError(t, config.Publish(t.Context(), kcp, fakekcp.NewExport()), c.wantErr)

			var mutating registrationv1.MutatingWebhookConfigurationList
			if err := kcp.List(t.Context(), &mutating); err != nil || len(mutating.Items) != c.wantMutating {
				t.Errorf("got %d mutating configurations, %v", len(mutating.Items), err)
			}
		})
	}
}

func newWebhookConfig(t *testing.T) WebhookConfig {
	return WebhookConfig{
		Name:       "widgets",
		Resource:   fakekcp.WidgetKind.GroupVersion().WithResource("widgets"),
		URL:        "https://example.com/",
		CertDir:    t.TempDir(),
		Validating: true,
	}
}

func TestPublishFollowsTheCAAndKeepsTheOperatorsSettings(t *testing.T) {
	kcp, config := fake.NewClientBuilder().Build(), newWebhookConfig(t)
	stored := &registrationv1.ValidatingWebhookConfiguration{}
	publishAndGet := func() *registrationv1.ValidatingWebhook {
		t.Helper()
		fakekcp.ExpectError(t, config.Publish(t.Context(), kcp, fakekcp.NewExport()), "")
		if err := kcp.Get(t.Context(), client.ObjectKey{Name: "bindery-widgets"}, stored); err != nil {
			t.Fatal(err)
		}
		return &stored.Webhooks[0]
	}
	publishAndGet().TimeoutSeconds = new(int32(3))
	fakekcp.ExpectError(t, kcp.Update(t.Context(), stored), "")
	fakekcp.ExpectError(t, os.WriteFile(filepath.Join(config.CertDir, "ca.crt"), []byte("new CA"), 0o600), "")

	got := publishAndGet()
	want := registrationv1.WebhookClientConfig{URL: new("https://example.com/validate/widgets"), CABundle: []byte("new CA")}
	if diff := cmp.Diff(want, got.ClientConfig); diff != "" || ptr.Deref(got.TimeoutSeconds, 0) != 3 {
		t.Errorf("the timeout is %v; %s", got.TimeoutSeconds, diff)
	}
}

package release

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
	"github.com/bindery-kcp/bindery/internal/survey"
)

const (
	ours   = "widgets.finalizers.bindery.dev/a"
	hashed = "finalizers.bindery.dev/0123"
	others = "example.com/other"
)

// newServer returns an export that claims ConfigMaps, and a tenant with a Widget and a ConfigMap that have all finalizers.
func newServer() *kcpfake.Server {
	server := kcpfake.WithExport()
	server.Put(kcpfake.Provider, kcpfake.Patch(kcpfake.Export, "spec: {permissionClaims: [{resource: configmaps}]}"))
	server.AddTenant("a")
	widget := kcpfake.Patch(kcpfake.Widget, fmt.Sprintf("metadata: {finalizers: [%s, %s, %s]}", ours, hashed, others))
	server.Put("a", widget, kcpfake.Patch(widget, "{apiVersion: v1, kind: ConfigMap}"))
	return server
}

func find(t *testing.T, server *kcpfake.Server, extraFinalizers []string) ([]Target, error) {
	t.Helper()
	workspace, err := survey.Open(server.Config(kcpfake.Provider))
	if err != nil {
		t.Fatal(err)
	}
	export, err := workspace.Export(t.Context(), "widgets")
	if err != nil {
		t.Fatal(err)
	}
	return Find(t.Context(), export, extraFinalizers)
}

func TestFind(t *testing.T) {
	for reason, c := range map[string]struct {
		extra   []string
		denied  string
		want    map[string][]string
		wantErr bool
	}{
		"a hashed name counts only on the export's own kinds": {
			want: map[string][]string{"widgets": {ours, hashed}, "configmaps": {ours}},
		},
		"an extra finalizer counts on every kind": {
			extra: []string{others}, want: map[string][]string{"widgets": {ours, hashed, others}, "configmaps": {ours, others}},
		},
		"a claim need not allow list": {denied: "list configmaps", want: map[string][]string{"widgets": {ours, hashed}}},
		"the export's own kinds must be listed": {
			denied: "list widgets", want: map[string][]string{"configmaps": {ours}}, wantErr: true,
		},
	} {
		t.Run(reason, func(t *testing.T) {
			server := newServer()
			server.Intercept = kcpfake.Deny(c.denied)
			targets, err := find(t, server, c.extra)
			if (err != nil) != c.wantErr {
				t.Errorf("got the error %v", err)
			}
			got := map[string][]string{}
			for _, target := range targets {
				got[target.Resource.Resource] = target.Finalizers
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func TestRemoveKeepsAFinalizerThatIsAddedMeanwhile(t *testing.T) {
	server := newServer()
	targets, err := find(t, server, nil)
	if err != nil {
		t.Fatal(err)
	}
	server.Delete("a", "ConfigMap", "w")
	server.Intercept = func(r kcpfake.Request) error {
		if r.Verb == "patch" {
			server.Intercept = nil
			server.Put("a", kcpfake.Patch(kcpfake.Widget, "metadata: {finalizers: ["+ours+", example.com/late]}"))
		}
		return nil
	}

	for _, target := range targets {
		if err := target.Remove(t.Context()); err != nil {
			t.Errorf("%s: %v", target, err)
		}
	}
	if diff := cmp.Diff([]string{"example.com/late"}, server.Get("a", "Widget", "w").GetFinalizers()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestA404AloneDoesNotCountAsReleased(t *testing.T) {
	for reason, verbs := range map[string][]string{
		"kcp is starting":               {"get", "patch", "list"},
		"it is up in time for the list": {"patch"},
	} {
		server := newServer()
		targets, err := find(t, server, nil)
		if err != nil {
			t.Fatal(err)
		}
		server.Intercept = func(r kcpfake.Request) error {
			if slices.Contains(verbs, r.Verb) {
				return apierrors.NewNotFound(r.Resource.GroupResource(), r.Name)
			}
			return nil
		}
		if targets[0].Remove(t.Context()) == nil {
			t.Errorf("%s: got no error", reason)
		}
	}
}

func TestExemptFinalizersChangesOnlyBinderysWebhooksForTheTargets(t *testing.T) {
	targets, err := find(t, newServer(), nil)
	if err != nil {
		t.Fatal(err)
	}
	for reason, c := range map[string]struct {
		label, resource string
		wantConditions  int
	}{
		"Bindery's webhook gets one condition": {label: webhookLabel, resource: "widgets", wantConditions: 1},
		"a webhook for another resource":       {label: webhookLabel, resource: "gadgets"},
		"somebody else's webhook":              {label: "other", resource: "widgets"},
	} {
		rule := registrationv1.Rule{APIGroups: []string{"example.com"}, Resources: []string{c.resource}}
		config := &registrationv1.ValidatingWebhookConfiguration{
			ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{c.label: "a"}},
			Webhooks:   []registrationv1.ValidatingWebhook{{Rules: []registrationv1.RuleWithOperations{{Rule: rule}}}},
		}
		provider := fake.NewClientBuilder().WithObjects(config).Build()
		for range 2 {
			if _, err := ExemptFinalizers(t.Context(), provider, targets); err != nil {
				t.Fatal(err)
			}
		}
		err := provider.Get(t.Context(), client.ObjectKeyFromObject(config), config)
		if got := config.Webhooks[0].MatchConditions; len(got) != c.wantConditions || err != nil {
			t.Errorf("%s: got %v, %v", reason, got, err)
		}
	}
}

package e2e

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	apisv1alpha2 "github.com/kcp-dev/sdk/apis/apis/v1alpha2"
	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

// withChild is a controller that gives each Widget a ConfigMap with its value.
var withChild = widgetController{
	Owns: []client.Object{&corev1.ConfigMap{}},
	Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
		child := &corev1.ConfigMap{ObjectMeta: inDefault(req.Object.Name), Data: map[string]string{"value": req.Object.Spec.Value}}
		return reconcile.Result{}, req.Apply(ctx, child)
	},
}

// addWebhook has kcp call handler for each new ConfigMap in the workspace, except for dry runs, which are denied.
// It returns once that is in force.
func (u *user) addWebhook(handler func(*http.Request)) client.Object {
	u.t.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(req.Body).Decode(&review) != nil {
			return
		}
		if !*review.Request.DryRun {
			handler(req)
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Result: &metav1.Status{Message: "not on a Friday"}}
		_ = json.NewEncoder(w).Encode(review) // If this fails, the call fails, which refuses the write too.
	}))
	u.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})

	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	configuration := &admissionregistrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "mine"},
		Webhooks: []admissionregistrationv1.ValidatingWebhook{{
			Name:                    "mine.example.com",
			ClientConfig:            admissionregistrationv1.WebhookClientConfig{URL: &server.URL, CABundle: ca},
			SideEffects:             new(admissionregistrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
			TimeoutSeconds:          new(int32(30)),
			Rules: []admissionregistrationv1.RuleWithOperations{{
				Operations: []admissionregistrationv1.OperationType{admissionregistrationv1.Create},
				Rule:       admissionregistrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			}},
		}},
	}
	u.create(configuration)
	kcptest.Eventually(u.t, func() error {
		return mentions(u.Create(u.t.Context(), &corev1.ConfigMap{ObjectMeta: inDefault("probe")}, client.DryRunAll), "Friday")
	})
	return configuration
}

func TestATenantIsToldWhatItsOwnWorkspaceRefuses(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(configMaps))
	u := userOf(t, export.Tenant(t))
	r := startRig(t, export.Credentials(t))
	r.register(t, withChild)

	webhook := u.addWebhook(func(*http.Request) {})
	denied := u.widget("denied", "v")
	must(t, contains(u.awaitReady(denied, "AdmissionDenied").Message, "mine.example.com", "not on a Friday"))
	u.remove(webhook)
	u.awaitReady(denied, "Reconciled")

	quota := &corev1.ResourceQuota{ObjectMeta: inDefault("none")}
	quota.Spec.Hard = corev1.ResourceList{"count/configmaps": resource.MustParse("0")}
	u.create(quota)
	kcptest.Eventually(t, func() error {
		return mentions(u.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: inDefault("probe")}, client.DryRunAll), "exceeded quota")
	})
	must(t, contains(u.awaitReady(u.widget("surplus", "v"), "QuotaExceeded").Message, "count/configmaps"))
	must(t, same(len(r.logs.containing("Reconciler error")), 0))

	t.Log("a kind without a claim does not read as a missing object")
	u.create(&corev1.Secret{ObjectMeta: inDefault("there")})
	c, err := r.TenantClient(runtime.Tenant{Export: "widgets", Cluster: u.Cluster})
	must(t, err)
	err = c.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "there"}, &corev1.Secret{})
	must(t, mentions(err, "permission claim"))
	must(t, same(apierrors.IsNotFound(err), false))

	hasVerbs, err := kcpclient.HasV1alpha2(u)
	must(t, err)
	if !hasVerbs {
		return
	}
	t.Log("a verb that the tenant withholds is named")
	binding := &apisv1alpha2.APIBinding{ObjectMeta: metav1.ObjectMeta{Name: "widgets"}}
	u.await(binding, func() error {
		binding.Spec.PermissionClaims[0].Verbs = []string{"get", "list", "watch"}
		return u.Update(t.Context(), binding)
	})
	must(t, contains(u.awaitReady(u.widget("unwritable", "v"), "ClaimNotAccepted").Message, "needs to create configmaps"))
}

func TestTenantsWhoseWebhooksHangLeaveAWorkerFree(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(configMaps))
	r := startRig(t, export.Credentials(t))
	r.register(t, withChild)
	quiet := userOf(t, export.Tenant(t))

	var noisy []*user
	var calls atomic.Int32
	for range 3 {
		u := userOf(t, export.Tenant(t))
		u.addWebhook(func(req *http.Request) {
			calls.Add(1)
			<-req.Context().Done()
		})
		noisy = append(noisy, u)
	}
	for _, u := range noisy {
		before := calls.Load()
		for i := range 8 {
			u.widget(fmt.Sprint("w", i), "v")
		}
		kcptest.Eventually(t, func() error { return same(calls.Load() > before, true) })
	}

	quiet.awaitReady(quiet.widget("w", "v"), "Reconciled")
	// A write that has run into its timeout leaves a condition. One that has yielded its worker leaves none.
	for _, u := range noisy {
		var widgets api.WidgetList
		must(t, u.List(t.Context(), &widgets))
		for _, w := range widgets.Items {
			must(t, same(w.Status.Conditions, nil))
		}
	}
}

func TestATenantIsToldWhoKeepsUndoingAChild(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(configMaps))
	u := userOf(t, export.Tenant(t))
	r := startRig(t, export.Credentials(t))
	r.register(t, withChild)
	w := u.widget("w", "ours")

	child := u.awaitData("w", map[string]string{"value": "ours"})
	kcptest.Eventually(t, func() error {
		undo := client.RawPatch(types.MergePatchType, []byte(`{"data":{"value":"theirs"}}`))
		must(t, u.Patch(t.Context(), child, undo, client.FieldOwner("rival")))
		must(t, u.refresh(w))
		return contains(fmt.Sprint(w.Status.Conditions), "Contested", `"rival"`)
	})
	must(t, same(r.logs.await(t, "keeps undoing a write")["otherWriter"], "rival"))
	u.awaitReady(w, "Reconciled")
	u.awaitData("w", map[string]string{"value": "ours"})
}

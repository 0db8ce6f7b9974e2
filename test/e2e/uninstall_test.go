package e2e

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// A conversionWebhook converts objects by changing only their apiVersion.
type conversionWebhook struct{ *httptest.Server }

func newConversionWebhook(t *testing.T) conversionWebhook {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		// An error here fails the request to kcp that has caused it.
		var review apiextensionsv1.ConversionReview
		if json.NewDecoder(req.Body).Decode(&review) != nil {
			return
		}
		review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID}
		review.Response.Result.Status = metav1.StatusSuccess
		for _, raw := range review.Request.Objects {
			obj := &unstructured.Unstructured{}
			if obj.UnmarshalJSON(raw.Raw) != nil {
				return
			}
			obj.SetAPIVersion(review.Request.DesiredAPIVersion)
			review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, kruntime.RawExtension{Object: obj})
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	t.Cleanup(server.Close)
	return conversionWebhook{server}
}

// addTo makes an export's first CRD use the webhook.
func (c conversionWebhook) addTo(export publish.Export) publish.Export {
	caBundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate().Raw})
	export.CRDs[0].Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook: &apiextensionsv1.WebhookConversion{
			ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: &c.URL, CABundle: caBundle},
			ConversionReviewVersions: []string{"v1"},
		},
	}
	return export
}

// serveWidgets runs a service that finalizes Widgets, has admission webhooks for them, and records its tenants.
func serveWidgets(t *testing.T, provider *kcptest.Workspace) (stop func()) {
	t.Helper()
	r := newRig(t, provider.Config, func(c *runtime.Config) {
		c.Webhooks = kcptest.Webhooks(t)
		c.LeaderElection = &runtime.LeaderElection{}
	})
	r.register(t, widgetController{Reconcile: echo, Finalize: echo})
	must(t, runtime.RegisterWebhook(r.Manager, runtime.Webhook[*api.Widget]{
		Name:     "widgets",
		Export:   "widgets",
		Default:  func(context.Context, widgetRequest) error { return nil },
		Validate: func(context.Context, widgetRequest, *api.Widget) error { return nil },
	}))
	left := func(context.Context, runtime.Tenant) error { return nil }
	must(t, r.AddTenantHook(runtime.TenantHook{Name: "left", Export: "widgets", Left: left}))
	stop = kcptest.Run(t, r.Manager)
	kcptest.Eventually(t, r.Ready)
	return stop
}

// finalizedWidget creates a Widget, and waits until the service has reconciled it.
func (u *user) finalizedWidget(name string) *api.Widget {
	u.t.Helper()
	w := u.widget(name, "kept")
	u.awaitEcho(w)
	must(u.t, same(len(w.Finalizers), 1))
	return w
}

// uninstallSteps returns a function that runs each block of commands in the manual's section on uninstalling.
func uninstallSteps(t *testing.T, provider *kcptest.Workspace) []func() {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(program.Checkout(t), "docs", "operations.md"))
	must(t, err)
	_, section, _ := strings.Cut(string(page), "\n## Uninstalling\n")
	section, _, _ = strings.Cut(section, "\n## ")

	path := []string{
		filepath.Dir(program.Command(t.Context(), t, "version").Path),
		filepath.Dir(program.Tool(t, "kubectl")),
		os.Getenv("PATH"),
	}
	env := append(os.Environ(),
		"PATH="+strings.Join(path, string(filepath.ListSeparator)),
		"KUBECONFIG="+kcptest.Kubeconfig(t, provider.Config),
		"KUBECACHEDIR="+t.TempDir(),
		"KUBERC=off",
		"EXPORT=widgets",
	)

	var steps []func()
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
		steps = append(steps, func() {
			cmd := exec.CommandContext(t.Context(), "bash", "-euxo", "pipefail", "-c", block[1])
			cmd.Env = env
			must(t, program.Finish(t, cmd).Is(0))
		})
	}
	return steps
}

func TestUninstallingWorksAsTheManualSays(t *testing.T) {
	provider := newProvider(t)
	steps := uninstallSteps(t, provider)
	must(t, same(len(steps), 4))
	migrate, release, deleteObjects, deleteIdentity := steps[0], steps[1], steps[2], steps[3]

	export := provider.Publish(t, widgets())
	admin, tenant := userOf(t, provider), userOf(t, export.Tenant(t))
	stop := serveWidgets(t, provider)
	tenant.finalizedWidget("stored-in-v1")
	conversion := newConversionWebhook(t)
	provider.Publish(t, conversion.addTo(inVersions(widgets(), "v2", "v1")))
	tenant.finalizedWidget("stored-in-v2")

	migrate()
	stop()
	conversion.Close()
	must(t, program.RunAs(t, provider.Config, "release", "--export=widgets", "--dry-run").Is(0, "an unbind can hang"))
	release()
	must(t, program.RunAs(t, provider.Config, "release", "--export=widgets").Is(0, "Released 0 of 0"))
	must(t, contains(fmt.Sprint(admin.rawExport("widgets").Object["spec"]), "released-"))
	tenant.unbind("widgets")
	deleteObjects()
	deleteIdentity()

	var records corev1.ConfigMapList
	var validating registrationv1.ValidatingWebhookConfigurationList
	must(t, admin.List(t.Context(), &records, client.HasLabels{"bindery.dev/record"}))
	must(t, admin.List(t.Context(), &validating))
	must(t, same(len(records.Items)+len(validating.Items)+len(admin.schemas()), 0))
	admin.awaitGone(&coordinationv1.Lease{ObjectMeta: inDefault("bindery")})

	t.Log("nothing is left that would refuse a new installation")
	provider.Publish(t, widgets())
}

func TestReleaseGetsPastWebhooksThatAreDown(t *testing.T) {
	provider := newProvider(t)
	export := provider.Publish(t, widgets())
	a, b := userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	release := func(flags ...string) program.Outcome {
		return program.RunAs(t, provider.Config, append([]string{"release", "--export=widgets"}, flags...)...)
	}
	stop := serveWidgets(t, provider)
	inA := a.finalizedWidget("w")
	b.finalizedWidget("w")
	stop()

	t.Log("the admission webhooks are skipped for finalizers, and for nothing else")
	must(t, release("--tenant", a.Path.String()).Is(0, "now skip changes of finalizers: widgets", "Released 1 of 1"))
	must(t, errors.Join(a.refresh(inA), same(len(inA.Finalizers), 0)))
	changed, labelled := inA.DeepCopy(), inA.DeepCopy()
	changed.Spec.Value = "unchecked"
	labelled.Labels = map[string]string{"a": "unchecked"}
	must(t, mentions(a.Update(t.Context(), changed), "failed calling webhook"))
	must(t, mentions(a.Update(t.Context(), labelled), "failed calling webhook"))

	t.Log("an object that was never migrated needs --drop-conversion")
	conversion := newConversionWebhook(t)
	provider.Publish(t, conversion.addTo(inVersions(widgets(), "v2", "v1")))
	conversion.Close()
	must(t, release().Is(1, "migrate --export widgets", "--drop-conversion"))
	must(t, release("--drop-conversion").Is(0, "Dropped the conversion webhook of widgets.test.bindery.dev", "Released 1 of 1"))
	inB := &api.Widget{ObjectMeta: inDefault("w")}
	must(t, errors.Join(b.refresh(inB), same(inB.Spec.Value, "kept")))
	b.unbind("widgets")
}

func TestARemovedResourceBlocksNoTenant(t *testing.T) {
	provider := newProvider(t)
	tenant := userOf(t, provider.Publish(t, widgets()).Tenant(t))
	r := newRig(t, provider.Config)
	r.register(t, widgetController{Reconcile: echo, Finalize: echo})
	stop := kcptest.Run(t, r.Manager)
	widget := tenant.finalizedWidget("w")
	stop()

	withoutWidgets := gadgets()
	withoutWidgets.Name = "widgets"
	must(t, runPublish(t, provider, withoutWidgets, "--allow-breaking").Is(0, "remove the resource widgets"))
	remaining := &api.Widget{ObjectMeta: inDefault(widget.Name)}
	must(t, errors.Join(tenant.refresh(remaining), same(remaining.Finalizers, nil)))
	tenant.unbind("widgets")
}

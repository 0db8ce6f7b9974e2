package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
	apiv2 "github.com/bindery-kcp/bindery/test/e2e/api/v2"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// releaseVariable makes the test binary the program of secondRelease.
const releaseVariable = "E2E_SECOND_RELEASE"

// widgetsInTwoVersions adds the version v2, and gives spec.period a default.
func widgetsInTwoVersions() publish.Export {
	export := widgets()
	crd := &export.CRDs[0].Spec
	v2 := *crd.Versions[0].DeepCopy()
	v2.Name = "v2"
	v2.Storage = false
	v2.Schema.OpenAPIV3Schema.Properties["spec"] = apiextensionsv1.JSONSchemaProps{
		Type:       "object",
		Properties: map[string]apiextensionsv1.JSONSchemaProps{"text": {Type: "string"}},
	}
	withDefault := apiextensionsv1.JSONSchemaProps{Type: "string", Default: &apiextensionsv1.JSON{Raw: []byte(`"7s"`)}}
	crd.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["period"] = withDefault
	crd.Versions = append(crd.Versions, v2)
	return export
}

// secondRelease serves widgetsInTwoVersions, and prints the period with which it reconciles each Widget.
func secondRelease() provider.Provider {
	printPeriod := func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
		fmt.Printf("reconciled with the period %v\n", req.Object.Spec.Period)
		return echo(ctx, req)
	}
	return provider.Provider{
		Name:        "widgets",
		Exports:     []publish.Export{widgetsInTwoVersions()},
		AddToScheme: []func(*kruntime.Scheme) error{api.AddToScheme, apiv2.AddToScheme},
		Setup: func(_ context.Context, m *runtime.Manager) error {
			_, err := runtime.Register(m, widgetController{Name: "widgets", Export: "widgets", Reconcile: printPeriod})
			return errors.Join(err, runtime.RegisterConversion(m, &api.Widget{}))
		},
	}
}

// awaitText waits until a Widget can be read in v2.
func (u *user) awaitText(name, want string) {
	u.t.Helper()
	w := rawWidget(name)
	w.SetAPIVersion(api.GroupVersion.Group + "/v2")
	u.await(w, func() error { return contains(fmt.Sprint(w.Object["spec"]), "text:"+want) })
}

func TestServeUpgradesToASecondVersionAndFollowsItsCA(t *testing.T) {
	firstRelease := widgets()
	delete(firstRelease.CRDs[0].Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties, "period")
	export := newProvider(t).Publish(t, firstRelease)
	tenant := userOf(t, export.Tenant(t))
	w := tenant.widget("w", "stored")

	self, err := os.Executable()
	must(t, err)
	webhooks := kcptest.Webhooks(t)
	cmd := exec.CommandContext(t.Context(), self, "serve", "--kubeconfig", kcptest.Kubeconfig(t, export.Provider.Config),
		"--metrics-bind-address=0", "--health-probe-bind-address=0",
		"--webhook-bind-address", webhooks.BindAddress, "--webhook-cert-dir", webhooks.CertDir, "--webhook-url", webhooks.URL)
	cmd.Env = append(os.Environ(), releaseVariable+"=true")
	daemon := program.StartCommand(t, cmd)

	t.Log("the new default is there from the first reconcile on")
	tenant.awaitEcho(w)
	daemon.AwaitOutput(t, "with the period &Duration{Duration:7s,}")
	tenant.awaitText("w", "stored")

	t.Log("the program's own publish keeps the conversion webhook")
	republish := exec.CommandContext(t.Context(), self, "publish", "--dry-run", "--kubeconfig", kcptest.Kubeconfig(t, export.Provider.Config))
	republish.Env = cmd.Env
	must(t, program.Finish(t, republish).Is(0, "is up to date"))

	t.Log("the certificate is replaced by one from another CA")
	must(t, launcher.WriteCertificate(webhooks.CertDir))
	ca, err := os.ReadFile(filepath.Join(webhooks.CertDir, "ca.crt"))
	must(t, err)
	admin := userOf(t, export.Provider)
	live := &apisv1alpha1.APIExport{ObjectMeta: metav1.ObjectMeta{Name: export.Name}}
	admin.await(live, func() error {
		schema := &apisv1alpha1.APIResourceSchema{ObjectMeta: metav1.ObjectMeta{Name: live.Spec.LatestResourceSchemas[0]}}
		if err := admin.refresh(schema); err != nil {
			return err
		}
		return same(string(schema.Spec.Conversion.Webhook.ClientConfig.CABundle), string(ca))
	})
	tenant.setValue(w, "rotated")
	tenant.awaitEcho(w)
	tenant.awaitText("w", "rotated")
	if strings.Contains(daemon.Output(), "with the period nil") {
		t.Errorf("a Widget was reconciled through the old schema:\n%s", daemon.Output())
	}
}

func TestConversionInATest(t *testing.T) {
	workspace := newProvider(t)
	m := kcptest.Manager(t, runtime.Config{
		Rest:        workspace.Config,
		AddToScheme: []func(*kruntime.Scheme) error{api.AddToScheme, apiv2.AddToScheme},
	})
	must(t, runtime.RegisterConversion(m, &api.Widget{}))
	tenant := userOf(t, workspace.PublishFor(t, m, widgetsInTwoVersions()).Tenant(t))
	tenant.widget("w", "stored")
	tenant.awaitText("w", "stored")
}

func TestTenantsThatAreStuckOnAnOldSchemaHideNoFieldOfOthers(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	stuck, moved := userOf(t, export.Tenant(t), apiextensionsv1.AddToScheme), userOf(t, export.Tenant(t))
	own := gadgets().CRDs[0]
	own.Spec.Names.ShortNames = []string{"wg"}
	stuck.create(own)
	stuck.await(own, func() error { return same(own.Status.AcceptedNames.ShortNames, []string{"wg"}) })

	r := startRig(t, export.Credentials(t))
	var colours journal
	_, err := runtime.Register(r.Manager, runtime.Controller[*unstructured.Unstructured]{
		Name: "widgets", Export: "widgets", Kind: api.GroupVersion.WithKind("Widget"),
		Reconcile: func(_ context.Context, req runtime.Request[*unstructured.Unstructured]) (reconcile.Result, error) {
			colour, _, _ := unstructured.NestedString(req.Object.Object, "spec", "colour")
			colours.add(req.Object.GetName() + " " + colour)
			return reconcile.Result{}, nil
		},
	})
	must(t, err)
	old := stuck.widget("old", "")
	stuck.awaitReady(old, "Reconciled")

	next := widgetsWithColour()
	next.CRDs[0].Spec.Names.ShortNames = []string{"wg"}
	export.Provider.Publish(t, next)
	stuck.awaitReady(old, "SchemaOutdated")
	r.logs.await(t, "stuck on old schemas")

	w := rawWidget("new")
	kcptest.Eventually(t, func() error {
		w.Object["spec"] = map[string]any{"colour": "red"}
		try := w.DeepCopy()
		return errors.Join(moved.Create(t.Context(), try, client.DryRunAll), contains(fmt.Sprint(try.Object["spec"]), "red"))
	})
	moved.create(w)
	for i := range 5 {
		moved.merge(w, `{"spec":{"colour":"shade %d"}}`, i)
		colours.await(t, fmt.Sprint("new shade ", i), 1)
	}
	must(t, same(colours.count("new "), 0))
}

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/pflag"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func widgetProvider(setup func(*runtime.Manager) error) provider.Provider {
	return provider.Provider{
		Name:        "widgets",
		Exports:     []publish.Export{widgets()},
		AddToScheme: []func(*kruntime.Scheme) error{api.AddToScheme},
		Setup:       func(_ context.Context, m *runtime.Manager) error { return setup(m) },
	}
}

func TestServeRunsAProviderWithTheLeastRBAC(t *testing.T) {
	var calls journal
	var region string
	p := widgetProvider(func(m *runtime.Manager) error {
		return m.AddTask(runtime.Task{Name: "check", When: runtime.BeforeStart, Run: func(ctx context.Context) error {
			calls.add(region)
			return m.ProviderReader().List(ctx, &corev1.ConfigMapList{}, client.InNamespace(m.Namespace()))
		}})
	})
	p.NamespaceRBAC = provider.RecordRules()
	p.Flags = func(flags *pflag.FlagSet) { flags.StringVar(&region, "widgets-region", "", "") }
	var requests record[string]
	p.Configure = func(config *runtime.Config) error {
		config.Rest.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(req *http.Request) (*http.Response, error) {
				requests.add(req.URL.Path)
				return next.RoundTrip(req)
			})
		})
		return nil
	}

	service := newProvider(t).Serve(t, p, "--widgets-region=east")
	must(t, same(calls.all(), []string{"east"}))
	err := service.Manager.ProviderReader().List(t.Context(), &corev1.ConfigMapList{})
	must(t, same(apierrors.IsForbidden(err), true))
	must(t, service.Tenant(t).Client(t).List(t.Context(), &api.WidgetList{}))
	kcptest.Eventually(t, func() error { return contains(strings.Join(requests.all(), " "), "/services/apiexport/") })
}

type warningRecord struct{ record[string] }

func (w *warningRecord) HandleWarningHeader(_ int, _, text string) { w.add(text) }

func TestWebhooksSeeDeletionsAndCallers(t *testing.T) {
	p := widgetProvider(func(m *runtime.Manager) error {
		return runtime.RegisterWebhook(m, runtime.Webhook[*api.Widget]{
			Name:   "widgets",
			Export: "widgets",
			Default: func(_ context.Context, req widgetRequest) error {
				if req.Object.Spec.Value == "bad" {
					return apierrors.NewBadRequest("that value is bad")
				}
				return nil
			},
			Validate: func(ctx context.Context, req widgetRequest, _ *api.Widget) error {
				req.Warnf("Hello,\n%s", req.Caller.Username)
				switch req.Object.Spec.Value {
				case "invalid":
					errs := field.ErrorList{field.Invalid(field.NewPath("spec", "value"), "invalid", "choose another")}
					return apierrors.NewInvalid(api.GroupVersion.WithKind("Widget").GroupKind(), req.Object.Name, errs)
				case "wrapped":
					return runtime.RetryError{Err: apierrors.NewBadRequest("hunter2")}
				case "leaks":
					return m.ProviderReader().Get(ctx, client.ObjectKey{Namespace: "default", Name: "hunter2"}, &corev1.Secret{})
				}
				return nil
			},
			ValidateDelete: func(_ context.Context, req widgetRequest) error {
				if req.Object.Spec.Value == "protected" {
					return runtime.StalledError{Message: "It is protected from " + req.Caller.Username + "."}
				}
				return nil
			},
		})
	})
	p.RBAC = provider.WebhookRules()
	tenant := newProvider(t).Serve(t, p).Tenant(t)
	var warnings warningRecord
	tenant.Config = rest.CopyConfig(tenant.Config)
	tenant.Config.WarningHandler = &warnings
	u := userOf(t, tenant)
	try := func(value string) error {
		return u.Create(t.Context(), &api.Widget{ObjectMeta: inDefault("try"), Spec: api.Spec{Value: value}}, client.DryRunAll)
	}

	kcptest.Eventually(t, func() error {
		return errors.Join(mentions(try("invalid"), "spec.value", "choose another"), mentions(try("bad"), "that value is bad"))
	})
	must(t, errors.Join(same(apierrors.IsInvalid(try("invalid")), true), contains(strings.Join(warnings.all(), ";"), "Hello, admin")))
	for _, failure := range []error{try("leaks"), try("wrapped")} {
		must(t, errors.Join(mentions(failure, "reference"), same(strings.Contains(fmt.Sprint(failure), "hunter2"), false)))
	}

	w := u.widget("w", "protected")
	must(t, mentions(u.Delete(t.Context(), w), "It is protected from admin."))
	u.setValue(w, "free")
	kcptest.Eventually(t, func() error { return u.Delete(t.Context(), w) })
	u.widget("other", "free")
	u.unbind("widgets")
}

func TestALeaseInTheHostingClusterIsSharedWithAnOldReplica(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	hosting := kcptest.Backend(t)
	name := "widgets-" + export.Provider.Cluster.String()
	old, err := manager.New(hosting, manager.Options{
		LeaderElection:                true,
		LeaderElectionID:              name,
		LeaderElectionNamespace:       "default",
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 new(time.Hour),
		RenewDeadline:                 new(time.Minute),
		Metrics:                       metricsserver.Options{BindAddress: "0"},
	})
	must(t, err)
	oldCtx, stopOld := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = old.Start(oldCtx) }) // It reports the end of its own election as an error.
	t.Cleanup(running.Wait)
	<-old.Elected()

	var leaseReads requestRecord
	leaseConfig := rest.CopyConfig(hosting)
	leaseConfig.Wrap(leaseReads.wrap)
	// These credentials may not use Leases in kcp.
	r := startRig(t, export.Provider.ServiceAccount(t, rbac.Exports("widgets")...), func(c *runtime.Config) {
		c.LeaderElection = &runtime.LeaderElection{Name: name, Rest: leaseConfig, LeaseDuration: time.Hour, RenewDeadline: time.Minute}
	})
	r.register(t, widgetController{Reconcile: echo})
	u := userOf(t, export.Tenant(t))
	w := u.widget("w", "a")
	r.awaitTenants(t, "widgets", 1)
	kcptest.Eventually(t, r.Ready)
	reads := len(leaseReads.all())
	kcptest.Eventually(t, func() error { return same(len(leaseReads.all()) > reads+1, true) })
	must(t, errors.Join(u.refresh(w), same(w.Status.Echo, "")))

	stopOld()
	u.awaitEcho(w)
	must(t, same(apierrors.IsNotFound(userOf(t, export.Provider).refresh(&coordinationv1.Lease{ObjectMeta: inDefault(name)})), true))

	flags := []string{"--leader-elect", "--leader-elect-name", name, "--leader-elect-kubeconfig", kcptest.Kubeconfig(t, hosting)}
	must(t, program.RunAs(t, export.Provider.Config, append([]string{"doctor", "--export=widgets"}, flags...)...).Is(0, "ok    leader"))
	printed := program.Run(t, append([]string{"rbac"}, flags...)...)
	must(t, errors.Join(printed.Is(0, "also allow get, create and update on Leases"), same(strings.Contains(printed.Stdout, "leases"), false)))
}

func TestAProgramPublishesItsOwnAPIs(t *testing.T) {
	provider := newProvider(t)
	run := func(flags ...string) program.Outcome {
		return program.RunAs(t, provider.Config, append([]string{"publish"}, flags...)...)
	}
	for range 2 {
		must(t, run("--dry-run").Is(0, "Plan: create the export", "passwords would be published"))
	}
	must(t, run("--allow-bind=group:teams").Is(0, "passwords is published"))
	must(t, run("--export=passwords").Is(0, "is up to date"))
	must(t, run("--against=../../docs/examples/passwords/v1alpha1").Is(0, "no breaking change"))
	must(t, run("--against", crdFile(t, widgets())).Is(1, "widgets.test.bindery.dev"))
}

func TestAnExportLimitsClaimsAndPermissions(t *testing.T) {
	provider := newProvider(t)
	admin := userOf(t, provider)
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "widgets"}}
	export := widgets(publish.Claim{Resource: "configmaps", DefaultSelector: selector})
	export.MaximalPermissionPolicy = true
	result, err := publish.Apply(t.Context(), provider.Config, export)
	must(t, err)
	again, err := publish.Apply(t.Context(), provider.Config, export)
	must(t, errors.Join(err, same(again.Steps, nil)))

	tenant := (&kcptest.Export{Name: "widgets", Provider: provider}).Tenant(t)
	hasSelectors, err := kcpclient.HasV1alpha2(admin)
	must(t, err)
	if hasSelectors {
		binding := &unstructured.Unstructured{}
		binding.SetAPIVersion("apis.kcp.io/v1alpha2")
		binding.SetKind("APIBinding")
		binding.SetName("widgets")
		must(t, userOf(t, tenant).refresh(binding))
		must(t, contains(fmt.Sprint(binding.Object["spec"]), "selector:map[matchLabels:map[app:widgets]]"))
	} else {
		must(t, contains(strings.Join(result.Warnings, "\n"), "has no selectors"))
	}

	t.Log("a tenant's user may do only what the provider workspace allows too")
	rule := func(verb string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{api.GroupVersion.Group}, Resources: []string{"widgets"}, Verbs: []string{verb}}
	}
	alice, err := kcpclient.New(tenant.User(t, "alice", rule("*")), admin.Scheme())
	must(t, err)
	admin.create(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "readers"}, Rules: []rbacv1.PolicyRule{rule("list")}})
	admin.create(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "readers"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "readers"},
		Subjects:   []rbacv1.Subject{{Kind: "Group", Name: "apis.kcp.io:binding:system:authenticated"}},
	})
	kcptest.Eventually(t, func() error { return alice.List(t.Context(), &api.WidgetList{}) })
	must(t, same(apierrors.IsForbidden(alice.Create(t.Context(), &api.Widget{ObjectMeta: inDefault("w")})), true))
}

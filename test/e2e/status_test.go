package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"github.com/bindery-kcp/bindery/docs/examples/passwords/v1alpha1"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/manifest"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func TestStatusListsTenantsWithTheProvidersCredentials(t *testing.T) {
	provider := newProvider(t)
	export := provider.Publish(t, widgets(configMaps))
	provider.Publish(t, gadgets())
	good, bare := userOf(t, export.Tenant(t)), bindByHand(t, export, map[string]string{"kcp.io/path": ""})
	startRig(t, export.Credentials(t)).register(t, widgetController{Reconcile: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
		return reconcile.Result{}, map[string]error{"failing": runtime.StalledError{}}[req.Object.Name]
	}})
	good.awaitReady(good.widget("fine", ""), "Reconciled")
	good.awaitReady(good.widget("failing", ""), "ReconcileFailed")

	least := export.Credentials(t)
	must(t, program.RunAs(t, least, "status").Is(1, "may not list", "--export"))
	must(t, program.RunAs(t, provider.Credentials(t), "status", "--export=widgts").Is(1, `the nearest is "widgets"`))
	table := program.RunAs(t, provider.Credentials(t), "status")
	table.Stdout = strings.Join(strings.Fields(table.Stdout), " ")
	host := kcpapi.HostOf(provider.Config.Host)
	must(t, table.Is(0, "gadgets", fmt.Sprint(good.Path, " ", good.Cluster, " ", host, " Bound - 2 1"), "Bound configmaps 0 0"))

	for _, output := range []string{"json", "yaml"} {
		var report survey.Report
		got := program.RunAs(t, least, "status", "--export=widgets", "--tenant", bare.Path.String(), "-o", output)
		must(t, errors.Join(got.Is(0), yaml.UnmarshalStrict([]byte(got.Stdout), &report)))
		must(t, same(report.Exports[0].Tenants, []survey.TenantReport{{
			Path: bare.Path.String(), Cluster: bare.Cluster.String(), Endpoint: report.Exports[0].Endpoints[0].URL, Binding: "Bound", ClaimsNotAccepted: []string{"configmaps"},
		}}))
	}

	d := program.Start(t, "status", "--watch", "--export=widgets", "-o=yaml", "--kubeconfig", kcptest.Kubeconfig(t, least))
	d.AwaitOutput(t, "objects: 2")
	good.widget("third", "")
	d.AwaitOutput(t, "objects: 3")
	must(t, same(d.Signal(t, syscall.SIGINT), 0))
}

func TestReleaseRemovesOnlyBinderysFinalizers(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(configMaps))
	a, b := userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	const ours, others = "widgets.finalizers.bindery.dev/widgets", "gadgets.finalizers.bindery.dev/gadgets"
	held := func(finalizers ...string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: "default", Name: "held", Finalizers: finalizers}
	}
	first, claimed, second := &api.Widget{ObjectMeta: held(ours, "example.com/own")}, &corev1.ConfigMap{ObjectMeta: held(ours, others)}, &api.Widget{ObjectMeta: held(ours)}
	a.create(first)
	a.create(claimed)
	b.create(second)
	b.remove(second)
	least := export.Credentials(t)
	release := func(flags ...string) program.Outcome {
		return program.RunAs(t, least, append([]string{"release", "--export=widgets"}, flags...)...)
	}

	kcptest.Eventually(t, func() error {
		return release("--dry-run").Is(0, "Would release 3 of 3", "default/held in "+b.Path.String())
	})
	must(t, release("--tenant=root:nobody").Is(1, "is not a tenant"))
	must(t, release("--tenant=").Is(2, "is empty"))
	must(t, release("--tenant", a.Path.String()).Is(0, "Released 2 of 2"))
	must(t, errors.Join(a.refresh(first), a.refresh(claimed), b.refresh(second)))
	must(t, same([][]string{first.Finalizers, claimed.Finalizers}, [][]string{{"example.com/own"}, {others}}))
	must(t, release("--finalizer=example.com/own").Is(0, "Released 2 of 2"))
	a.unbind("widgets")
	b.unbind("widgets")
}

func TestServeRunsWithExactlyTheRulesThatRBACPrints(t *testing.T) {
	provider := newProvider(t)
	admin, cfg, mode := userOf(t, provider), kcptest.Shared(t).Workspace(t).User(t, "server"), []string{"--providers=passwords", "--replica-count=1", "--leader-elect-name=mine"}
	cfg.Host = provider.Config.Host
	printed := program.Run(t, append([]string{"rbac", "--user=server"}, mode...)...)
	objects, err := manifest.Read("rbac", strings.NewReader(printed.Stdout))
	must(t, errors.Join(printed.Is(0, "mine-bucket-15"), err, same(strings.Contains(printed.Stdout, "*"), false)))
	for _, obj := range objects {
		admin.create(obj.Unstructured)
	}
	kcptest.Eventually(t, func() error {
		return program.RunAs(t, cfg, append([]string{"doctor", "--publish"}, mode...)...).Is(1, "ok    RBAC")
	})

	d := program.Start(t, append([]string{"serve", "--kubeconfig", kcptest.Kubeconfig(t, cfg), "--metrics-bind-address=0", "--health-probe-bind-address=0"}, mode...)...)
	d.AwaitOutput(t, "Published the export")
	tenant := userOf(t, (&kcptest.Export{Name: "passwords", Provider: provider}).Tenant(t), v1alpha1.AddToScheme)
	tenant.create(&v1alpha1.Password{ObjectMeta: inDefault("db")})
	tenant.awaitPassword("db", 32)
	must(t, program.RunAs(t, cfg, "status").Is(0, tenant.Path.String()))
	kcptest.Eventually(t, func() error {
		return program.RunAs(t, cfg, append([]string{"doctor"}, mode...)...).Is(0, "ok    leader")
	})
	must(t, errors.Join(same(d.Signal(t, syscall.SIGTERM), 0), same(strings.Contains(d.Output(), "forbidden"), false)))
}

func TestEveryCommandHasExamplesAndCompletes(t *testing.T) {
	export := newProvider(t).Publish(t, claimsOnly("completed"))
	for _, name := range []string{"dev", "serve", "publish", "bind", "status", "doctor", "migrate", "release", "rbac", "version"} {
		must(t, program.Run(t, name, "--help").Is(0, "Examples:\n  bindery "+name))
	}
	must(t, program.Run(t, "completion", "bash").Is(0, "__complete"))
	must(t, program.Run(t, "__complete", "serve", "--providers", "").Is(0, "passwords\n"))
	must(t, program.Run(t, "BINDERY_KUBECONFIG="+kcptest.Kubeconfig(t, export.Provider.Config), "__complete", "status", "--export", "").Is(0, "completed\n"))
}

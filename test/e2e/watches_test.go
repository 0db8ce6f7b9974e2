package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

func TestWatchesWakeWhatTheyConcern(t *testing.T) {
	provider := newProvider(t)
	w, g := provider.Publish(t, widgets(configMaps)), provider.Publish(t, gadgets())
	a, b, admin := userOf(t, w.Tenant(t)), userOf(t, w.Tenant(t)), userOf(t, provider)
	a.Bind(t, g)
	r := startRig(t, provider.ServiceAccount(t, append(rbac.Serve("widgets", "gadgets"), may("configmaps", "list", "watch"))...))

	// A reconcile reports the stage of the test, so each stage shows whom its change has woken.
	var stage atomic.Value
	stage.Store("start")
	var woken journal
	dir, wake := t.TempDir(), make(chan runtime.Target)
	mount := func(version string) { // As the kubelet does.
		must(t, os.Mkdir(filepath.Join(dir, version), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, version, "file"), []byte("same"), 0o600))
		must(t, os.Symlink(version, filepath.Join(dir, "..next")))
		must(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
	}
	mount("..1")
	file := filepath.Join(dir, "file")
	must(t, os.Symlink("..data/file", file))
	byName := func(_ context.Context, req runtime.Request[client.Object]) ([]runtime.Target, error) {
		return []runtime.Target{{Namespace: "default", Name: req.Object.GetName()}}, nil
	}
	r.register(t, widgetController{
		SkipReady: true, Predicates: []predicate.Predicate{predicate.GenerationChangedPredicate{}},
		Watches: []runtime.Watch{
			{Object: &corev1.ConfigMap{}, Map: byName},
			{Object: &api.Gadget{}, Export: "gadgets", Map: byName},
			{Object: &corev1.ConfigMap{}, ProviderWorkspace: true, Predicates: []predicate.Predicate{predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.GetName() == "limits" })}},
			{File: file, Map: func(context.Context, runtime.Request[client.Object]) ([]runtime.Target, error) {
				return []runtime.Target{{Namespace: "default", Name: "file"}}, nil
			}},
			{Channel: wake},
		},
		Reconcile: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
			woken.add(fmt.Sprint(stage.Load(), " ", req.Tenant.Path, " ", req.Object.Name))
			return reconcile.Result{}, nil
		},
	})
	expect := func(u *user, name string) {
		t.Helper()
		woken.await(t, fmt.Sprint(stage.Load(), " ", u.Path, " ", name), 1)
	}
	x := a.widget("x", "")
	for u, names := range map[*user][]string{a: {"y", "file"}, b: {"x", "y"}} {
		for _, name := range names {
			u.widget(name, "")
			expect(u, name)
		}
	}
	kcptest.Eventually(t, r.Ready)

	stage.Store("tenant")
	a.merge(x, `{"metadata":{"labels":{"no":"generation"}}}`)
	admin.create(&corev1.ConfigMap{ObjectMeta: inDefault("unrelated")})
	a.create(&corev1.ConfigMap{ObjectMeta: inDefault("y")})
	expect(a, "y")
	stage.Store("export")
	a.create(&api.Gadget{ObjectMeta: metav1.ObjectMeta{Name: "y"}})
	expect(a, "y")
	stage.Store("channel")
	wake <- runtime.Target{Cluster: b.Cluster, Namespace: "default", Name: "y"}
	expect(b, "y")
	stage.Store("swap")
	mount("..2")
	expect(a, "file")
	stage.Store("rename")
	must(t, errors.Join(os.WriteFile(file+".new", []byte("same"), 0o600), os.Rename(file+".new", file)))
	expect(a, "file")
	must(t, same(woken.where(func(e string) bool { return strings.HasSuffix(e, " x") && !strings.HasPrefix(e, "start") }), []string{}))

	stage.Store("provider")
	admin.create(&corev1.ConfigMap{ObjectMeta: inDefault("limits")})
	expect(a, "x")
	expect(b, "x")
}

func TestControllerOfTheProviderWorkspace(t *testing.T) {
	provider := newProvider(t)
	for range 2 {
		must(t, publish.Install(t.Context(), provider.Config, widgets().CRDs...))
	}
	admin := userOf(t, provider)
	r := startRig(t, provider.ServiceAccount(t, may("configmaps", "get", "list", "watch", "create", "patch"),
		rbacv1.PolicyRule{APIGroups: []string{api.GroupVersion.Group}, Resources: []string{"widgets", "widgets/status"}, Verbs: []string{"list", "watch", "patch"}}))
	var finalized journal
	_, err := runtime.Register(r.Manager, widgetController{
		Name: "own", ProviderWorkspace: true, Owns: []client.Object{&corev1.ConfigMap{}},
		Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
			return reconcile.Result{}, req.Apply(ctx, &corev1.ConfigMap{ObjectMeta: inDefault("child"), Data: map[string]string{"at": fmt.Sprint(req.Tenant.Path, " ", req.Tenant.Cluster)}})
		},
		Finalize: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
			finalized.add(req.Object.Finalizers[0])
			return reconcile.Result{}, nil
		},
	})
	must(t, err)
	w, want := admin.widget("w", ""), map[string]string{"at": fmt.Sprint(provider.Path, " ", provider.Cluster)}
	admin.remove(admin.awaitData("child", want))
	admin.awaitData("child", want)
	admin.awaitReady(w, "Reconciled")
	kcptest.Eventually(t, r.Ready)
	admin.remove(w)
	admin.awaitGone(w)
	finalized.await(t, "finalizers.bindery.dev/own", 1)
}

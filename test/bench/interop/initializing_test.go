// Package interop proves that other projects' providers and reconcilers run under Bindery.
// It is in the benchmark's module, so that importers of Bindery do not inherit what those need.
package interop

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/kcp-dev/multicluster-provider/initializingworkspaces"
	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcbuilder "sigs.k8s.io/multicluster-runtime/pkg/builder"
	mccontroller "sigs.k8s.io/multicluster-runtime/pkg/controller"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestInitializingWorkspacesRunBesideAnExport(t *testing.T) {
	t.Parallel()
	provider := kcptest.Shared(t).Workspace(t)
	export, admin := provider.Publish(t, publish.Export{Name: "notes", Claims: []publish.Claim{{Resource: "configmaps"}}}), provider.Client(t)
	must(t, admin.Create(t.Context(), &tenancyv1alpha1.WorkspaceType{ObjectMeta: metav1.ObjectMeta{Name: "team"}, Spec: tenancyv1alpha1.WorkspaceTypeSpec{
		Initializer: true, Extend: tenancyv1alpha1.WorkspaceTypeExtension{With: []tenancyv1alpha1.WorkspaceTypeReference{{Name: "universal", Path: "root"}}},
	}}))

	m := kcptest.Manager(t, runtime.Config{Rest: provider.Config})
	must(t, m.Serve(export.Name))
	must(t, m.AddClusterProvider("teams", func() (multicluster.Provider, error) {
		return initializingworkspaces.New(provider.Config, "team", initializingworkspaces.Options{Scheme: admin.Scheme()})
	}))
	must(t, mcbuilder.ControllerManagedBy(m.Multicluster()).
		For(&corev1alpha1.LogicalCluster{}, mcbuilder.WithClusterFilter(runtime.OnlyExports("teams"))).
		WithOptions(mccontroller.Options{SkipNameValidation: new(true)}).
		Complete(mcreconcile.Func(func(ctx context.Context, req mcreconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, initialize(ctx, m, req)
		})))

	ws := &tenancyv1alpha1.Workspace{ObjectMeta: metav1.ObjectMeta{Name: "new"}}
	ws.Spec.Type = &tenancyv1alpha1.WorkspaceTypeReference{Name: "team", Path: provider.Path.String()}
	kcptest.Eventually(t, func() error { return admin.Create(t.Context(), ws) })
	team := provider.Child(t, "new")
	must(t, team.Client(t).Get(t.Context(), client.ObjectKey{Name: "welcome"}, &corev1.Namespace{}))

	team.Bind(t, export)
	kcptest.Eventually(t, func() error {
		if _, ok := m.TenantByPath(export.Name, team.Path); !ok {
			return errors.New("the new workspace is not a tenant")
		}
		return m.Ready()
	})
}

func initialize(ctx context.Context, m *runtime.Manager, req mcreconcile.Request) error {
	cl, err := m.Multicluster().GetCluster(ctx, req.ClusterName)
	if err != nil {
		return err
	}
	var cluster corev1alpha1.LogicalCluster
	if err := cl.GetClient().Get(ctx, req.NamespacedName, &cluster); err != nil {
		return client.IgnoreNotFound(err)
	}
	if err := cl.GetClient().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "welcome"}}); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	patch := client.MergeFrom(cluster.DeepCopy())
	cluster.Status.Initializers = slices.DeleteFunc(cluster.Status.Initializers, func(name corev1alpha1.LogicalClusterInitializer) bool {
		return strings.HasSuffix(string(name), ":team")
	})
	return cl.GetClient().Status().Patch(ctx, &cluster, patch)
}

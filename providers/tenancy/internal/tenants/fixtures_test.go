package tenants

import (
	"context"
	"crypto/rand"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/kcp-dev/logicalcluster/v3"
	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

var bindingKind = schema.GroupVersionKind{Group: "apis.kcp.io", Version: "v1alpha1", Kind: "APIBinding"}

// A fakeWorkspace is a fake client that gives each object a UID, issues tokens, and can deny all reads.
type fakeWorkspace struct {
	client.Client
	forbidden bool
	// listsForbidden denies only lists.
	listsForbidden bool
}

func newFakeWorkspace(t *testing.T) *fakeWorkspace {
	t.Helper()
	scheme := kruntime.NewScheme()
	builder := kruntime.NewSchemeBuilder(
		corev1.AddToScheme, rbacv1.AddToScheme, tenancyv1alpha1.AddToScheme, corev1alpha1.AddToScheme, v1alpha1.AddToScheme)
	must(t, builder.AddToScheme(scheme))
	funcs := interceptor.Funcs{SubResourceCreate: issueFakeToken}
	return &fakeWorkspace{Client: fake.NewClientBuilder().WithScheme(scheme).WithInterceptorFuncs(funcs).Build()}
}

func issueFakeToken(
	_ context.Context, _ client.Client, _ string, _, body client.Object, _ ...client.SubResourceCreateOption,
) error {
	request, _ := body.(*authenticationv1.TokenRequest)
	lifetime := time.Duration(*request.Spec.ExpirationSeconds) * time.Second
	request.Status.Token = rand.Text()
	request.Status.ExpirationTimestamp = metav1.NewTime(time.Now().Add(lifetime))
	return nil
}

var errForbidden = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("denied"))

func (w *fakeWorkspace) Create(ctx context.Context, obj client.Object, options ...client.CreateOption) error {
	obj.SetUID(uuid.NewUUID())
	return w.Client.Create(ctx, obj, options...)
}

func (w *fakeWorkspace) Get(ctx context.Context, key client.ObjectKey, obj client.Object, options ...client.GetOption) error {
	if w.forbidden {
		return errForbidden
	}
	return w.Client.Get(ctx, key, obj, options...)
}

func (w *fakeWorkspace) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if w.forbidden || w.listsForbidden {
		return errForbidden
	}
	return w.Client.List(ctx, list, options...)
}

// A fakeOwner has access to one child workspace.
type fakeOwner struct{ child client.Client }

func (o fakeOwner) Client(string) (client.Client, error)                            { return o.child, nil }
func (fakeOwner) BindingKind() schema.GroupVersionKind                              { return bindingKind }
func (fakeOwner) VerifyToken(context.Context, string, string) error                 { return nil }
func (fakeOwner) VerifyTokenAt(context.Context, clientcmdapi.Cluster, string) error { return nil }
func (fakeOwner) Server() (clientcmdapi.Cluster, error) {
	return clientcmdapi.Cluster{Server: "https://kcp.example.com"}, nil
}

// A fixture is the Tenant "acme" with an empty Plan, an attached record, and a Workspace that has just become ready.
type fixture struct {
	t                       *testing.T
	controller              *Controller
	provider, parent, child *fakeWorkspace

	tenant    *v1alpha1.Tenant
	plan      *v1alpha1.Plan
	workspace *tenancyv1alpha1.Workspace
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{t: t, provider: newFakeWorkspace(t), parent: newFakeWorkspace(t), child: newFakeWorkspace(t)}
	f.controller = &Controller{
		Settings:       Settings{SecretNamespace: "default", TokenLifetime: time.Hour, RepairPeriod: time.Minute},
		providerClient: f.provider,
		providerReader: f.provider,
	}
	f.controller.cachedProviderPath.Store(new(path("root:provider")))
	f.controller.confirmedPaths.Store(logicalcluster.Name("parent"), path("root:teams"))

	f.plan = &v1alpha1.Plan{ObjectMeta: metav1.ObjectMeta{Name: "standard"}}
	f.tenant = &v1alpha1.Tenant{ObjectMeta: metav1.ObjectMeta{Name: "acme"}, Spec: v1alpha1.TenantSpec{Plan: "standard"}}
	must(t, f.provider.Create(t.Context(), f.plan))
	must(t, f.parent.Create(t.Context(), f.tenant))

	r := f.reconciliation()
	r.plan = &f.plan.Spec
	record := r.newRecord()
	must(t, f.provider.Create(t.Context(), record))

	f.workspace = &tenancyv1alpha1.Workspace{
		ObjectMeta: metav1.ObjectMeta{Name: "acme", Annotations: map[string]string{v1alpha1.NonceAnnotation: record.Spec.Nonce}},
		Spec:       tenancyv1alpha1.WorkspaceSpec{Cluster: "child"},
		Status:     tenancyv1alpha1.WorkspaceStatus{Phase: corev1alpha1.LogicalClusterPhaseReady},
	}
	must(t, f.parent.Create(t.Context(), f.workspace))
	must(t, f.child.Create(t.Context(), &corev1alpha1.LogicalCluster{
		ObjectMeta: metav1.ObjectMeta{Name: corev1alpha1.LogicalClusterName},
		Spec:       corev1alpha1.LogicalClusterSpec{Owner: &corev1alpha1.LogicalClusterOwner{UID: f.workspace.UID}},
	}))
	return f
}

// reconciliation returns one that is connected to the fake parent already.
func (f *fixture) reconciliation() *reconciliation {
	r := f.controller.newReconciliation(request{
		Object:    f.tenant,
		Tenant:    runtime.Tenant{Cluster: "parent", Path: path("root:teams")},
		Client:    f.parent,
		APIReader: f.parent,
	})
	r.owner = fakeOwner{child: f.child}
	r.parent = f.parent
	return r
}

// reconcile reconciles the Tenant, and checks the reason of the result, which is empty for success.
func (f *fixture) reconcile(wantReason string) {
	f.t.Helper()
	checkEqual(f.t, "reason", wantReason, reasonOf(f.reconciliation().run(f.t.Context())))
}

func (f *fixture) setPlan(spec v1alpha1.PlanSpec) {
	f.t.Helper()
	f.plan.Spec = spec
	must(f.t, f.provider.Update(f.t.Context(), f.plan))
}

// recordState returns the state of the record, or "" if there is none.
func (f *fixture) recordState() v1alpha1.RecordState {
	f.t.Helper()
	record := &v1alpha1.WorkspaceRecord{}
	must(f.t, client.IgnoreNotFound(f.provider.Get(f.t.Context(), client.ObjectKey{Name: "parent.acme"}, record)))
	return record.Status.State
}

// kubeconfig returns the content of the Tenant's Secret, or "" if there is none.
func (f *fixture) kubeconfig() string {
	f.t.Helper()
	secret := &corev1.Secret{}
	key := client.ObjectKey{Namespace: "default", Name: "acme-kubeconfig"}
	must(f.t, client.IgnoreNotFound(f.parent.Get(f.t.Context(), key, secret)))
	return string(secret.Data[kubeconfigKey])
}

// subjects returns the names of the subjects of a ClusterRoleBinding in the child.
func (f *fixture) subjects(name string) []string {
	f.t.Helper()
	binding := &rbacv1.ClusterRoleBinding{}
	must(f.t, client.IgnoreNotFound(f.child.Client.Get(f.t.Context(), client.ObjectKey{Name: name}, binding)))
	var names []string
	for _, subject := range binding.Subjects {
		names = append(names, subject.Name)
	}
	return names
}

func reasonOf(err error) string {
	if err == nil {
		return ""
	}
	if notReady, ok := errors.AsType[notReadyError](err); ok {
		return notReady.reason
	}
	return err.Error()
}

func path(text string) logicalcluster.Path {
	return logicalcluster.NewPath(text)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkEqual(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

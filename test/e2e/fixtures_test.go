package e2e

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

type (
	widgetRequest    = runtime.Request[*api.Widget]
	widgetController = runtime.Controller[*api.Widget]
)

func widgets(claims ...publish.Claim) publish.Export {
	return publish.Export{Name: "widgets", CRDs: publish.MustReadCRDs(api.CRDs)[1:], Claims: claims}
}

var configMaps, secrets = publish.Claim{Resource: "configmaps"}, publish.Claim{Resource: "secrets"}

// may is a rule for the core group.
func may(resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{resource}, Verbs: verbs}
}

// widgetsWithColour has a schema with one more field in the spec.
func widgetsWithColour() publish.Export {
	export := widgets()
	export.CRDs[0].Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["colour"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	return export
}

func gadgets() publish.Export {
	return publish.Export{Name: "gadgets", CRDs: publish.MustReadCRDs(api.CRDs)[:1]}
}

// newProvider returns an empty workspace, and makes the test a parallel one.
func newProvider(t *testing.T) *kcptest.Workspace {
	t.Helper()
	t.Parallel()
	return kcptest.Shared(t).Workspace(t)
}

// A rig is a manager with its logs and requests on record.
type rig struct {
	*runtime.Manager
	logs     *logRecord
	requests *requestRecord
}

// newRig does not start the manager.
func newRig(t *testing.T, cfg *rest.Config, options ...func(*runtime.Config)) *rig {
	t.Helper()
	r := &rig{logs: &logRecord{}, requests: &requestRecord{}}
	config := runtime.Config{
		Rest: rest.CopyConfig(cfg), AddToScheme: []func(*kruntime.Scheme) error{api.AddToScheme},
		Log: slog.New(slog.NewMultiHandler(slog.NewJSONHandler(r.logs, nil), slog.NewTextHandler(t.Output(), nil))),
	}
	config.GracePeriod = -1
	config.Rest.Wrap(r.requests.wrap)
	for _, option := range options {
		option(&config)
	}
	var err error
	r.Manager, err = runtime.NewManager(config)
	must(t, err)
	return r
}

func startRig(t *testing.T, cfg *rest.Config, options ...func(*runtime.Config)) *rig {
	t.Helper()
	r := newRig(t, cfg, options...)
	kcptest.Run(t, r.Manager)
	return r
}

// register fills in the name and export that most tests use.
func (r *rig) register(t *testing.T, c widgetController) *runtime.Registration {
	t.Helper()
	if c.Name == "" {
		c.Name = "widgets"
	}
	if c.Export == "" {
		c.Export = "widgets"
	}
	registration, err := runtime.Register(r.Manager, c)
	must(t, err)
	return registration
}

// capture registers a controller that does nothing, and returns its first request.
func (r *rig) capture(t *testing.T) widgetRequest {
	t.Helper()
	var requests record[widgetRequest]
	r.register(t, widgetController{Name: "capture", SkipReady: true, Reconcile: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
		requests.add(req)
		return reconcile.Result{}, nil
	}})
	kcptest.Eventually(t, func() error { return same(len(requests.all()) > 0, true) })
	return requests.all()[0]
}

func (r *rig) awaitNotReady(t *testing.T, parts ...string) {
	t.Helper()
	kcptest.Eventually(t, func() error { return mentions(r.Ready(), parts...) })
}

func (r *rig) awaitTenants(t *testing.T, export string, n int) {
	t.Helper()
	kcptest.Eventually(t, func() error { return same(len(r.Tenants(export)), n) })
}

// echo writes the value and the tenant's path into the status.
func echo(_ context.Context, req widgetRequest) (reconcile.Result, error) {
	req.Object.Status.Echo = req.Object.Spec.Value + "@" + req.Tenant.Path.String()
	return reconcile.Result{}, nil
}

// A user acts in a tenant's workspace.
type user struct {
	*kcptest.Workspace
	client.WithWatch
	t *testing.T
}

func userOf(t *testing.T, w *kcptest.Workspace, addToScheme ...func(*kruntime.Scheme) error) *user {
	t.Helper()
	return &user{w, w.Client(t, append(addToScheme, api.AddToScheme)...), t}
}

func inDefault(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}
}

// rawWidget can hold what the Go type cannot.
func rawWidget(name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(api.GroupVersion.WithKind("Widget"))
	obj.SetNamespace(metav1.NamespaceDefault)
	obj.SetName(name)
	return obj
}

func (u *user) create(obj client.Object) {
	u.t.Helper()
	must(u.t, u.Create(u.t.Context(), obj))
}

func (u *user) remove(obj client.Object) {
	u.t.Helper()
	must(u.t, u.Delete(u.t.Context(), obj))
}

func (u *user) refresh(obj client.Object) error {
	return u.Get(u.t.Context(), client.ObjectKeyFromObject(obj), obj)
}

func (u *user) merge(obj client.Object, format string, args ...any) {
	u.t.Helper()
	must(u.t, u.Patch(u.t.Context(), obj, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))))
}

func (u *user) widget(name, value string) *api.Widget {
	u.t.Helper()
	w := &api.Widget{ObjectMeta: inDefault(name), Spec: api.Spec{Value: value}}
	u.create(w)
	return w
}

func (u *user) setValue(obj client.Object, value string) {
	u.t.Helper()
	u.merge(obj, `{"spec":{"value":%q}}`, value)
}

// await reads obj again until check passes.
func (u *user) await(obj client.Object, check func() error) {
	u.t.Helper()
	kcptest.Eventually(u.t, func() error {
		if err := u.refresh(obj); err != nil {
			return err
		}
		return check()
	})
}

func (u *user) awaitEcho(w *api.Widget) {
	u.t.Helper()
	u.await(w, func() error { return same(w.Status.Echo, w.Spec.Value+"@"+u.Path.String()) })
}

// awaitReady returns the Ready condition of the current generation once it has the reason.
func (u *user) awaitReady(w *api.Widget, reason string) (ready metav1.Condition) {
	u.t.Helper()
	u.await(w, func() error {
		found := meta.FindStatusCondition(w.Status.Conditions, "Ready")
		if found == nil || found.Reason != reason || found.ObservedGeneration != w.Generation {
			return fmt.Errorf("%s: want Ready with reason %s at generation %d, have %+v", w.Name, reason, w.Generation, found)
		}
		ready = *found
		return nil
	})
	return ready
}

func (u *user) awaitGone(obj client.Object) {
	u.t.Helper()
	kcptest.Eventually(u.t, func() error {
		if err := u.refresh(obj); !apierrors.IsNotFound(err) {
			return errors.Join(fmt.Errorf("%T %s is still there, with the finalizers %v", obj, obj.GetName(), obj.GetFinalizers()), err)
		}
		return nil
	})
}

// rawExport is in the newest version that the server has. An export that was written in that cannot be written in an older one.
func (u *user) rawExport(name string) *unstructured.Unstructured {
	u.t.Helper()
	newer, err := kcpclient.HasV1alpha2(u)
	export := &unstructured.Unstructured{}
	export.SetGroupVersionKind(schema.GroupVersionKind{Group: "apis.kcp.io", Version: map[bool]string{true: "v1alpha2", false: "v1alpha1"}[newer], Kind: "APIExport"})
	export.SetName(name)
	must(u.t, errors.Join(err, u.refresh(export)))
	return export
}

// answerClaims sets the state of every claim in a binding.
func (u *user) answerClaims(export string, state apisv1alpha1.AcceptablePermissionClaimState) {
	u.t.Helper()
	binding := &apisv1alpha1.APIBinding{ObjectMeta: metav1.ObjectMeta{Name: export}}
	u.await(binding, func() error {
		for i := range binding.Spec.PermissionClaims {
			binding.Spec.PermissionClaims[i].State = state
		}
		return u.Update(u.t.Context(), binding)
	})
}

func (u *user) awaitData(name string, want map[string]string) *corev1.ConfigMap {
	u.t.Helper()
	found := &corev1.ConfigMap{ObjectMeta: inDefault(name)}
	kcptest.Eventually(u.t, func() error {
		found.Data = nil // A read would add to it.
		return errors.Join(u.refresh(found), same(found.Data, want))
	})
	return found
}

func (u *user) unbind(export string) {
	u.t.Helper()
	binding := &apisv1alpha1.APIBinding{ObjectMeta: metav1.ObjectMeta{Name: export}}
	u.remove(binding)
	u.awaitGone(binding)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// same makes no difference between nil and empty.
func same[T any](got, want T) error {
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		return fmt.Errorf("-want +got:\n%s", diff)
	}
	return nil
}

func mentions(err error, parts ...string) error {
	if err == nil {
		return fmt.Errorf("want an error with %q, have none", parts)
	}
	return contains(err.Error(), parts...)
}

var contains = program.Contains

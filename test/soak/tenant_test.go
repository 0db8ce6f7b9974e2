package soak

import (
	"fmt"
	"maps"
	"slices"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apisv1alpha2 "github.com/kcp-dev/sdk/apis/apis/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

// taken is the name of a Widget and of a ConfigMap that its tenant has made itself.
const taken = "taken"

// A tenant is a workspace, and what should be in it.
type tenant struct {
	*soak
	*kcptest.Workspace
	client client.Client
	// settled is set for one that never unbinds.
	settled bool
	// widgets is nil while it is not bound.
	widgets map[string]*widget
	own     corev1.ConfigMap
	// unbound has each time from an unbinding until the next binding, and removed each Widget that it has deleted.
	unbound []span
	removed sets.Set[types.UID]
}

type widget struct {
	*api.Widget
	// token is what its child was first seen with.
	token string
}

func inDefault(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}
}

func (s *soak) newTenant(settled bool) *tenant {
	w := s.server.Workspace(s)
	t := &tenant{soak: s, Workspace: w, client: w.Client(s, api.AddToScheme), settled: settled, removed: sets.New[types.UID]()}
	t.own = corev1.ConfigMap{ObjectMeta: inDefault(taken), Data: map[string]string{"echo": "mine"}}
	t.persist(func() error { return t.client.Create(t.Context(), &t.own) })
	t.bind()
	return t
}

// persist repeats a request that kcp refuses for a moment, as it does after a restart or a change of schema.
func (t *tenant) persist(request func() error) {
	t.Helper()
	kcptest.Eventually(t, request)
}

func (t *tenant) binding() *apisv1alpha1.APIBinding {
	return &apisv1alpha1.APIBinding{ObjectMeta: metav1.ObjectMeta{Name: t.export.Name}}
}

func (t *tenant) bind() {
	t.Bind(t, t.export)
	if len(t.unbound) > 0 {
		t.unbound[len(t.unbound)-1].to = time.Now()
	}
	t.widgets = map[string]*widget{}
	t.create(taken)
}

func (t *tenant) create(name string) {
	w := &api.Widget{ObjectMeta: inDefault(name), Spec: api.Spec{Value: "new"}}
	t.persist(func() error { return t.client.Create(t.Context(), w) })
	t.widgets[name] = &widget{Widget: w}
}

func (t *tenant) merge(obj client.Object, format string, args ...any) {
	t.Helper()
	t.persist(func() error {
		return t.client.Patch(t.Context(), obj, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...)))
	})
}

func (t *tenant) unbind() {
	for _, w := range t.widgets {
		t.removed.Insert(w.UID)
	}
	t.unbound, t.widgets = append(t.unbound, span{from: time.Now()}), nil
	t.persist(func() error { return t.client.Delete(t.Context(), t.binding()) })
}

// churn does not wait for any replica, so that changes pile up during a fault.
func (s *soak) churn(changes int) {
	for range changes {
		// Each change takes as many random numbers as any other, so that timing does not shift the later ones.
		pick(s, s.tenants).change(s.random.IntN(100), s.random.IntN(1_000_000))
	}
	s.changeVaults()
}

func (t *tenant) change(dice, n int) {
	if t.widgets == nil {
		if err := t.client.Get(t.Context(), client.ObjectKey{Name: t.export.Name}, t.binding()); dice < 40 && apierrors.IsNotFound(err) {
			t.bind()
		}
		return
	}
	names := slices.Sorted(maps.Keys(t.widgets))
	w := t.widgets[names[n%len(names)]]
	switch {
	case dice < 5 && !t.settled:
		t.unbind()
	case dice < 40 && len(names) < 6:
		t.create(fmt.Sprint("w-", n, "-", len(t.removed)))
	case dice < 55 && w.Name != taken:
		t.removed.Insert(w.UID)
		delete(t.widgets, w.Name)
		t.persist(func() error { return t.client.Delete(t.Context(), w.Widget) })
	case dice < 65:
		t.persist(func() error {
			return t.client.Status().Patch(t.Context(), w.Widget, client.RawPatch(types.MergePatchType, []byte(`{"status":{"echo":"forged","conditions":null}}`)))
		})
	default:
		t.merge(w.Widget, `{"spec":{"value":"%d"}}`, n)
	}
	if w.token == "" && w.Name != taken {
		var child corev1.ConfigMap
		if t.client.Get(t.Context(), client.ObjectKeyFromObject(w), &child) == nil {
			w.token = child.Data["token"]
		}
	}
}

func (t *tenant) answerClaims(state apisv1alpha1.AcceptablePermissionClaimState) {
	t.persist(func() error {
		binding := t.binding()
		if err := t.client.Get(t.Context(), client.ObjectKeyFromObject(binding), binding); err != nil {
			return err
		}
		binding.Spec.PermissionClaims[0].State = state
		return t.client.Update(t.Context(), binding)
	})
}

// narrowClaim limits the claim with a label selector that matches nothing, until widen is called. A selector cannot
// be changed, so the claim is taken away in between. A kcp without selectors can only have the claim rejected.
func (t *tenant) narrowClaim() (widen func()) {
	hasSelectors, err := kcpclient.HasV1alpha2(t.client)
	t.must(err)
	if !hasSelectors {
		t.answerClaims(apisv1alpha1.ClaimRejected)
		return func() { t.answerClaims(apisv1alpha1.ClaimAccepted) }
	}

	binding := &apisv1alpha2.APIBinding{ObjectMeta: metav1.ObjectMeta{Name: t.export.Name}}
	setSelector := func(selector string) {
		t.merge(binding, `{"spec":{"permissionClaims":null}}`)
		t.merge(binding, `{"spec":{"permissionClaims":[{"resource":"configmaps","verbs":["*"],"state":"Accepted","selector":%s}]}}`, selector)
	}
	setSelector(`{"matchLabels":{"shared":"true"}}`)
	return func() { setSelector(`{"matchAll":true}`) }
}

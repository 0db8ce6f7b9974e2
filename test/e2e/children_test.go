package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime"
)

// pairs reads "a=1,b=2".
func pairs(text string) map[string]string {
	found := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		if key, value, ok := strings.Cut(pair, "="); ok {
			found[key] = value
		}
	}
	return found
}

func TestApplyMakesAChildMatchAndKeepsOthersFields(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(configMaps, secrets))
	tenant := userOf(t, export.Tenant(t))
	r := startRig(t, export.Credentials(t))
	var calls journal
	r.register(t, widgetController{Owns: []client.Object{&corev1.ConfigMap{}}, Reconcile: spin(&calls, func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
		named, data := metav1.ObjectMeta{Name: req.Object.Name}, pairs(req.Object.Spec.Value)
		return reconcile.Result{}, errors.Join(
			req.Apply(ctx, &corev1.ConfigMap{ObjectMeta: named, Data: data}),
			req.Apply(ctx, &corev1.Secret{ObjectMeta: named, StringData: data}),
		)
	})})
	w := tenant.widget("w", "a=hunter2,b=2")
	child := tenant.awaitData("w", map[string]string{"a": "hunter2", "b": "2"})
	must(t, same(metav1.IsControlledBy(child, w), true))

	tenant.merge(child, `{"data":{"a":"drift","theirs":"x"},"metadata":{"labels":{"theirs":"y"}}}`)
	tenant.awaitData("w", map[string]string{"a": "hunter2", "b": "2", "theirs": "x"})
	tenant.setValue(w, "a=hunter3,c=3")
	child = tenant.awaitData("w", map[string]string{"a": "hunter3", "c": "3", "theirs": "x"})
	must(t, errors.Join(same(child.Labels["theirs"], "y"), contains(fmt.Sprint(child.ManagedFields), "bindery/widgets")))

	tenant.awaitReady(w, "Reconciled")
	secret := &corev1.Secret{ObjectMeta: inDefault("w")}
	must(t, errors.Join(tenant.refresh(secret), same(secret.Data, map[string][]byte{"a": []byte("hunter3"), "c": []byte("3")})))
	if notes := fmt.Sprint(secret.Annotations); strings.Contains(notes, "hunter") || strings.Contains(notes, "aHVudGVy") {
		t.Errorf("the annotations have the value: %s", notes)
	}
	calls.await(t, "w", calls.count("w")+2)
	writes := len(r.requests.writes(""))
	calls.await(t, "w", calls.count("w")+10)
	must(t, same(len(r.requests.writes("")), writes))

	tenant.setValue(w, "")
	tenant.awaitData("w", map[string]string{"theirs": "x"})

	t.Log("what the tenant has made is not taken over")
	tenant.create(&corev1.ConfigMap{ObjectMeta: inDefault("taken"), Data: map[string]string{"a": "mine"}})
	must(t, contains(tenant.awaitReady(tenant.widget("taken", "a=1"), "NameTaken").Message, `ConfigMap "taken"`))
	tenant.awaitData("taken", map[string]string{"a": "mine"})
}

func TestPruningFollowsOnlyASuccess(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(configMaps))
	tenant := userOf(t, export.Tenant(t))
	r := startRig(t, export.Credentials(t))
	owns := []client.Object{&corev1.ConfigMap{}}
	r.register(t, widgetController{Owns: owns, Prune: true, Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
		for name := range strings.FieldsSeq(req.Object.Spec.Value) {
			if name == "fail" {
				return reconcile.Result{}, errors.New("half way")
			}
			if err := req.Apply(ctx, &corev1.ConfigMap{ObjectMeta: inDefault(name)}); err != nil {
				return reconcile.Result{}, err
			}
		}
		return reconcile.Result{}, nil
	}})
	r.register(t, widgetController{Name: "other", SkipReady: true, Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
		return reconcile.Result{}, req.Apply(ctx, &corev1.ConfigMap{ObjectMeta: inDefault("others")})
	}})
	w := tenant.widget("w", "a b")
	b, others := tenant.awaitData("b", nil), tenant.awaitData("others", nil)
	tenant.setValue(w, "a fail")
	tenant.awaitReady(w, "ReconcileFailed")
	must(t, tenant.refresh(b))
	tenant.setValue(w, "a")
	tenant.awaitGone(b)
	tenant.awaitReady(w, "Reconciled")
	tenant.awaitData("a", nil)
	must(t, same(len(r.requests.writes("/configmaps/"+others.Name)), 0))
}

func TestRejectedClaimIsNoDeletion(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(configMaps))
	tenant := userOf(t, export.Tenant(t))
	r := startRig(t, export.Credentials(t))
	var calls, deleted journal
	r.register(t, widgetController{Owns: []client.Object{&corev1.ConfigMap{}}, Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
		calls.add(req.Object.Name)
		var stored corev1.ConfigMap
		if err := req.Client.Get(ctx, client.ObjectKeyFromObject(req.Object), &stored); apierrors.IsNotFound(err) {
			stored.Data = map[string]string{"generated": time.Now().String()}
		} else if err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{}, req.Apply(ctx, &corev1.ConfigMap{ObjectMeta: inDefault(req.Object.Name), Data: stored.Data})
	}})
	type request = runtime.Request[*corev1.ConfigMap]
	_, err := runtime.Register(r.Manager, runtime.Controller[*corev1.ConfigMap]{
		Name: "configmaps", Export: "widgets",
		Reconcile: func(_ context.Context, req request) (reconcile.Result, error) {
			calls.add("saw " + req.Object.Name)
			return reconcile.Result{}, nil
		},
		Deleted: func(_ context.Context, req request) error {
			if deleted.add(req.Object.Name); deleted.count(req.Object.Name) == 1 {
				return runtime.StalledError{Message: "It is retried all the same."}
			}
			return nil
		},
	})
	must(t, err)
	w, child := tenant.widget("w", ""), &corev1.ConfigMap{ObjectMeta: inDefault("w")}
	tenant.awaitReady(w, "Reconciled")
	must(t, tenant.refresh(child))
	doomed := &corev1.ConfigMap{ObjectMeta: inDefault("doomed")}
	tenant.create(doomed)
	calls.await(t, "saw doomed", 1)

	tenant.answerClaims("widgets", apisv1alpha1.ClaimRejected)
	must(t, contains(tenant.awaitReady(w, "ClaimNotAccepted").Message, "configmaps"))
	tenant.remove(doomed)
	before := calls.count("w")
	tenant.awaitReady(tenant.widget("barrier", ""), "ClaimNotAccepted")
	if extra := calls.count("w") - before; extra > 3 {
		t.Errorf("%d reconciles while nothing changed", extra)
	}
	must(t, errors.Join(same(len(deleted.all()), 0), r.Ready()))

	tenant.answerClaims("widgets", apisv1alpha1.ClaimAccepted)
	tenant.awaitReady(w, "Reconciled")
	deleted.await(t, "doomed", 2)
	tenant.awaitData("w", child.Data)
	must(t, same(deleted.all(), []string{"doomed", "doomed"}))
}

package e2e

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

func TestListAcrossTenantsWithIndexes(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(configMaps))
	a, b := userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	r := startRig(t, export.Credentials(t))
	must(t, r.Serve("widgets"))
	must(t, r.IndexField(&api.Widget{}, "value", func(obj client.Object) []string {
		w, _ := obj.(*api.Widget)
		return []string{w.Spec.Value}
	}))
	must(t, r.IndexField(&corev1.ConfigMap{}, "value", func(obj client.Object) []string {
		c, _ := obj.(*corev1.ConfigMap)
		return []string{c.Data["value"]}
	}))
	a.widget("first", "x")
	changing := a.widget("second", "y")
	b.widget("first", "x")
	b.create(&corev1.ConfigMap{ObjectMeta: inDefault("note"), Data: map[string]string{"value": "x"}})
	finds := func(list client.ObjectList, want ...string) {
		t.Helper()
		kcptest.Eventually(t, func() error {
			owners, err := r.List(t.Context(), "widgets", list, client.MatchingFields{"value": "x"})
			items, _ := meta.ExtractList(list)
			got := sets.New[string]()
			for i, owner := range owners {
				obj, _ := items[i].(client.Object)
				got.Insert(owner.Path.Join(obj.GetName()).String())
			}
			return errors.Join(err, same(got, sets.New(want...)))
		})
	}
	at := func(u *user, name string) string { return u.Path.Join(name).String() }
	finds(&api.WidgetList{}, at(a, "first"), at(b, "first"))
	finds(&corev1.ConfigMapList{}, at(b, "note"))
	a.setValue(changing, "x")
	b.unbind("widgets")
	finds(&api.WidgetList{}, at(a, "first"), at(a, "second"))
	finds(&corev1.ConfigMapList{})

	c, err := r.TenantClient(r.Tenants("widgets")[0])
	var own api.WidgetList
	must(t, errors.Join(err, c.List(t.Context(), &own, client.MatchingFields{"value": "x"}), same(len(own.Items), 2)))
	_, err = r.List(t.Context(), "widgets", &corev1.SecretList{})
	must(t, mentions(err, "is not cached"))
}

func TestCacheRulesAndDeadlines(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(configMaps, secrets, publish.Claim{Resource: "serviceaccounts"}, publish.Claim{Group: "coordination.k8s.io", Resource: "leases"}))
	tenant := userOf(t, export.Tenant(t))
	tenant.widget("w", "")
	tenant.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "other"}})
	labelled := map[string]string{"cached": "yes"}
	for _, at := range []metav1.ObjectMeta{{Namespace: "default", Name: "in", Labels: labelled}, {Namespace: "default", Name: "plain"}, {Namespace: "other", Name: "in", Labels: labelled}} {
		tenant.create(&corev1.ConfigMap{ObjectMeta: at})
	}
	tenant.create(&corev1.Secret{ObjectMeta: inDefault("s")})
	r := startRig(t, export.Credentials(t), func(c *runtime.Config) {
		c.Cache = []runtime.CacheRule{
			{Kind: schema.GroupKind{Kind: "ConfigMap"}, Labels: labels.SelectorFromSet(labelled), Namespaces: []string{"default"}},
			{Kind: api.GroupVersion.WithKind("Widget").GroupKind(), Never: true},
		}
	})
	c := r.capture(t).Client
	var cached corev1.ConfigMapList
	kcptest.Eventually(t, func() error { return errors.Join(c.List(t.Context(), &cached), same(len(cached.Items), 1)) })
	for obj, wantAsked := range map[client.Object]int{
		&corev1.ConfigMap{ObjectMeta: inDefault("in")}:                                   0,
		&corev1.ConfigMap{ObjectMeta: inDefault("plain")}:                                1,
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "other", Name: "in"}}: 1,
		&corev1.Secret{ObjectMeta: inDefault("s")}:                                       1,
		&api.Widget{ObjectMeta: inDefault("w")}:                                          1,
	} {
		asked := func() int {
			return len(r.requests.where(func(s string) bool { return strings.Contains(s, tenant.Cluster.String()) }))
		}
		before := asked()
		must(t, errors.Join(c.Get(t.Context(), client.ObjectKeyFromObject(obj), obj), same(asked()-before, wantAsked)))
	}
	must(t, same(r.requests.where(func(s string) bool { return strings.HasSuffix(s, "/secrets") }), []string{}))

	t.Log("neither a list nor a discovery that never answers outlasts a read's deadline")
	r.requests.refuse.Store(new(func(req *http.Request) error {
		<-req.Context().Done()
		return req.Context().Err()
	}))
	for _, read := range []func(context.Context) error{
		func(ctx context.Context) error { return c.List(ctx, &corev1.ServiceAccountList{}) },
		func(ctx context.Context) error {
			return c.Delete(ctx, &coordinationv1.Lease{ObjectMeta: inDefault("l")})
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(50*time.Millisecond, cancel)
		must(t, same(errors.Is(read(ctx), context.Canceled), true))
	}
}

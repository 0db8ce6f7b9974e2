package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/runtime"
)

// recordQueries records the query of each request that lists or watches all tenants' Secrets.
func recordQueries(queries *record[url.Values]) func(*runtime.Config) {
	return func(c *runtime.Config) {
		c.Rest.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(req *http.Request) (*http.Response, error) {
				if strings.HasSuffix(req.URL.Path, "/clusters/*/api/v1/secrets") {
					queries.add(req.URL.Query())
				}
				return next.RoundTrip(req)
			})
		})
	}
}

func TestAChildLabelOnARealServer(t *testing.T) {
	const label = "test.bindery.dev/child"
	export := newProvider(t).Publish(t, widgets(secrets))
	tenant := userOf(t, export.Tenant(t))
	unrelated := &corev1.Secret{ObjectMeta: inDefault("unrelated"), StringData: map[string]string{"value": "the tenant's"}}
	tenant.create(unrelated)
	unrelatedKey := client.ObjectKeyFromObject(unrelated)
	w := tenant.widget("w", "v")

	var queries record[url.Values]
	r := startRig(t, export.Credentials(t), recordQueries(&queries))
	r.register(t, widgetController{
		Owns:       []client.Object{&corev1.Secret{}},
		ChildLabel: label,
		Prune:      true,
		Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
			read := &corev1.Secret{}
			if err := req.Client.Get(ctx, unrelatedKey, read); err != nil {
				return reconcile.Result{}, err
			}
			return reconcile.Result{}, req.Apply(ctx, &corev1.Secret{ObjectMeta: inDefault(req.Object.Spec.Value), Data: read.Data})
		},
	})
	child := &corev1.Secret{ObjectMeta: inDefault("v")}
	isLabelled := func() error { return same(child.Labels[label], "true") }
	tenant.await(child, isLabelled)
	uid := child.UID

	child.Labels = nil // The patch would decode its answer into this map.
	tenant.merge(child, `{"metadata":{"labels":{%q:null}}}`, label)
	tenant.await(child, isLabelled)
	must(t, errors.Join(same(child.UID, uid), same(string(child.Data["value"]), "the tenant's")))

	tenant.setValue(w, "renamed")
	tenant.awaitGone(child)
	must(t, tenant.refresh(unrelated))
	must(t, same(len(queries.all()) > 0, true))
	for _, query := range queries.all() {
		must(t, same(query.Get("labelSelector"), label))
	}
}

func TestATenantWithMoreThanAPageAndMoreThanTheCacheLimit(t *testing.T) {
	const count = 101 // A page has at most 100 Secrets.
	export := newProvider(t).Publish(t, widgets(secrets))
	tenant := userOf(t, export.Tenant(t))
	content := strings.Repeat("x", 1_000)
	bulk := client.MatchingLabels{"bulk": "true"}
	for i := range count {
		tenant.create(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprint("bulk-", i), Labels: bulk},
			StringData: map[string]string{"content": content},
		})
	}
	w := tenant.widget("w", "v")

	var queries record[url.Values]
	r := startRig(t, export.Credentials(t), recordQueries(&queries), func(c *runtime.Config) { c.TenantCacheLimit = 50_000 })
	r.register(t, widgetController{
		Owns: []client.Object{&corev1.Secret{}},
		Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
			var list corev1.SecretList
			err := req.Client.List(ctx, &list, bulk)
			total := 0
			for _, secret := range list.Items {
				total += len(secret.Data["content"])
			}
			req.Object.Status.Echo = fmt.Sprint(total)
			return reconcile.Result{}, err
		},
	})
	tenant.await(w, func() error { return same(w.Status.Echo, fmt.Sprint(count*len(content))) })
	kcptest.Eventually(t, r.Ready)
	isLaterPage := func(query url.Values) bool { return query.Has("continue") }
	must(t, same(slices.ContainsFunc(queries.all(), isLaterPage), true))
}

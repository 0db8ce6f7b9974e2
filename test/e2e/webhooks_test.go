package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

func TestWebhooksKnowTheirTenant(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	a, b := userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	legacy := &api.Widget{ObjectMeta: inDefault("legacy"), Spec: api.Spec{Value: "forbidden"}}
	legacy.Finalizers = []string{"example.com/keep"}
	a.create(legacy)
	r := startRig(t, export.Credentials(t, rbac.Webhooks()...), func(c *runtime.Config) { c.Webhooks = kcptest.Webhooks(t) })
	must(t, runtime.RegisterWebhook(r.Manager, runtime.Webhook[*api.Widget]{
		Name: "widgets", Export: "widgets",
		Default: func(_ context.Context, req widgetRequest) error {
			req.Object.Spec.Value = cmp.Or(req.Object.Spec.Value, req.Tenant.Path.String())
			return nil
		},
		Validate: func(_ context.Context, req widgetRequest, old *api.Widget) error {
			switch {
			case req.Object.Spec.Value == "forbidden":
				return runtime.StalledError{Message: "Not in " + req.Tenant.Path.String() + "."}
			case req.Object.Spec.Value == "panic":
				panic("hunter2")
			case old != nil && old.Spec.Value == "fixed":
				return runtime.StalledError{Message: "It is fixed."}
			}
			return nil
		},
	}))
	kcptest.Eventually(t, r.Ready)
	try := func(u *user, value string) (*api.Widget, error) {
		// A forged annotation does not choose the tenant.
		w := &api.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "try", Annotations: map[string]string{"kcp.io/cluster": b.Cluster.String()}}, Spec: api.Spec{Value: value}}
		return w, u.Create(t.Context(), w, client.DryRunAll)
	}
	for _, u := range []*user{a, b} {
		kcptest.Eventually(t, func() error {
			w, err := try(u, "")
			_, refusal := try(u, "forbidden")
			return errors.Join(err, same(w.Spec.Value, u.Path.String()), mentions(refusal, "denied the request", "Not in "+u.Path.String()))
		})
	}
	_, err := try(a, "panic")
	must(t, errors.Join(mentions(err, "reference"), same(strings.Contains(err.Error(), "hunter2"), false)))
	must(t, contains(fmt.Sprint(r.logs.await(t, regexp.MustCompile(`reference \w+`).FindString(err.Error()))), "hunter2", "workspace:"+a.Path.String()))

	fixed := a.widget("fixed", "fixed")
	fixed.Spec.Value = "other"
	must(t, mentions(a.Update(t.Context(), fixed), "It is fixed."))
	a.remove(legacy)
	a.merge(legacy, `{"metadata":{"finalizers":null}}`)
	a.awaitGone(legacy)
}

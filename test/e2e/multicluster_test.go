package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcbuilder "sigs.k8s.io/multicluster-runtime/pkg/builder"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

// plain starts a builder under a name of its own, since multicluster-runtime's names are unique per process.
func (r *rig) plain() *mcbuilder.Builder {
	return mcbuilder.ControllerManagedBy(r.Multicluster()).Named(rand.Text())
}

func noting(seen *journal) mcreconcile.Func {
	return func(_ context.Context, req mcreconcile.Request) (reconcile.Result, error) {
		seen.add(req.ClusterName.String() + " " + req.Name)
		return reconcile.Result{}, nil
	}
}

func (u *user) as(export, name string) string { return export + "#" + u.Cluster.String() + " " + name }

func TestUnchangedControllerWorksThroughTheRouter(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(publish.Claim{Resource: "configmaps"}, publish.Claim{Resource: "events"}))
	a, b := userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	r := newRig(t, export.Credentials(t))
	mgr := r.Multicluster()
	must(t, r.Serve("widgets"))
	must(t, mgr.GetFieldIndexer().IndexField(t.Context(), &api.Widget{}, "value", func(obj client.Object) []string {
		w, _ := obj.(*api.Widget)
		return []string{w.Spec.Value}
	}))
	must(t, r.plain().For(&api.Widget{}).Owns(&corev1.ConfigMap{}).Complete(mcreconcile.Func(func(ctx context.Context, req mcreconcile.Request) (reconcile.Result, error) {
		cl, err := mgr.GetCluster(ctx, req.ClusterName)
		if err != nil {
			return reconcile.Result{}, err
		}
		var w api.Widget
		var alike api.WidgetList
		if err := cl.GetClient().Get(ctx, req.NamespacedName, &w); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		if err := cl.GetClient().List(ctx, &alike, client.MatchingFields{"value": w.Spec.Value}); err != nil {
			return reconcile.Result{}, err
		}
		logr.FromContextOrDiscard(ctx).Info("counted " + w.Name)
		cl.GetEventRecorder("test").Eventf(&w, nil, corev1.EventTypeNormal, "Counted", "Count", "counted them")
		child := &corev1.ConfigMap{ObjectMeta: inDefault(w.Name)}
		_, err = controllerutil.CreateOrUpdate(ctx, cl.GetClient(), child, func() error {
			child.Data = map[string]string{"alike": fmt.Sprint(len(alike.Items))}
			return controllerutil.SetControllerReference(&w, child, cl.GetScheme(), controllerutil.WithBlockOwnerDeletion(false))
		})
		return reconcile.Result{}, err
	})))
	a.widget("unlike", "y")
	a.widget("twin", "x")
	a.widget("w", "x")
	b.widget("w", "x")
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- mgr.Start(ctx) }()
	defer func() { cancel(); must(t, <-ended) }()

	child := &corev1.ConfigMap{ObjectMeta: inDefault("w")}
	a.await(child, func() error { return same(child.Data["alike"], "2") })
	b.await(child, func() error { return same(child.Data["alike"], "1") })
	b.merge(child, `{"data":{"alike":"drift"}}`)
	b.await(child, func() error { return same(child.Data["alike"], "1") })
	must(t, contains(fmt.Sprint(r.logs.await(t, "counted twin")), "export:widgets", "workspace:"+a.Path.String(), "cluster:"+a.Cluster.String(), "namespace:default", "name:twin"))
	must(t, same(len(r.logs.containing("EventSource")), 0))
	awaitEvent(t, r, b, "Counted")
}

// awaitEvent looks for an event where this server can have it: in the workspace, or else in the log.
func awaitEvent(t *testing.T, r *rig, u *user, reason string) {
	t.Helper()
	claimable, err := kcpclient.HasV1alpha2(u)
	must(t, err)
	if !claimable {
		r.logs.await(t, "reason:"+reason)
		return
	}
	kcptest.Eventually(t, func() error {
		var events corev1.EventList
		return errors.Join(u.List(t.Context(), &events), contains(fmt.Sprint(events.Items), reason))
	})
}

func TestLateControllerMeetsEveryExportsTenants(t *testing.T) {
	provider := newProvider(t)
	a, b := userOf(t, provider.Publish(t, widgets()).Tenant(t)), userOf(t, provider.Publish(t, claimsOnly("other")).Tenant(t))
	a.widget("w", "")
	r := startRig(t, provider.Credentials(t, "widgets", "other"))
	must(t, errors.Join(r.Serve("widgets"), r.Serve("other")))
	r.awaitTenants(t, "", 2)

	var all, filtered journal
	must(t, r.plain().For(&api.Widget{}).Complete(noting(&all)))
	must(t, r.plain().For(&api.Widget{}, mcbuilder.WithClusterFilter(runtime.OnlyExports("widgets"))).Complete(noting(&filtered)))
	all.await(t, a.as("widgets", "w"), 1)

	// The other export does not serve Widgets: its watch is empty and synced, and nothing is wrong.
	cl, err := r.Multicluster().GetCluster(t.Context(), r.Tenants("other")[0].ClusterName())
	must(t, err)
	informer, err := cl.GetCache().GetInformer(t.Context(), &api.Widget{})
	must(t, err)
	kcptest.Eventually(t, func() error { return errors.Join(same(informer.HasSynced(), true), r.Ready()) })
	var none api.WidgetList
	must(t, errors.Join(cl.GetClient().List(t.Context(), &none), same(len(none.Items), 0)))

	other := widgets()
	other.Name = "other"
	provider.Publish(t, other)
	kcptest.Eventually(t, func() error { return b.Create(t.Context(), &api.Widget{ObjectMeta: inDefault("new")}) })
	all.await(t, b.as("other", "new"), 1)
	a.widget("barrier", "")
	filtered.await(t, a.as("widgets", "barrier"), 1)
	must(t, same(filtered.count(b.as("other", "new")), 0))
}

type awareFunc func(context.Context, multicluster.ClusterName) error

func (awareFunc) Start(context.Context) error { return nil }

func (f awareFunc) Engage(ctx context.Context, name multicluster.ClusterName, _ cluster.Cluster) error {
	return f(ctx, name)
}

// unregistered is a type that is not in the scheme.
type unregistered struct{ metav1.PartialObjectMetadata }

func TestFailedEngagementAffectsNoOtherAndIsRetried(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	tenant := userOf(t, export.Tenant(t))
	tenant.widget("w", "")
	r := newRig(t, export.Credentials(t))
	must(t, r.Serve("widgets"))
	var seen journal
	var attempts atomic.Int32
	must(t, r.Multicluster().Add(awareFunc(func(ctx context.Context, _ multicluster.ClusterName) error {
		<-ctx.Done()
		return ctx.Err()
	})))
	must(t, r.Multicluster().Add(awareFunc(func(ctx context.Context, _ multicluster.ClusterName) error {
		if attempts.Add(1) < 3 {
			return errors.New("not now")
		}
		seen.add("engaged")
		context.AfterFunc(ctx, func() { seen.add("released") })
		return nil
	})))
	must(t, r.plain().Watches(&unregistered{}, mchandler.EnqueueRequestForObject).Complete(noting(&seen)))
	must(t, r.plain().For(&api.Widget{}).Complete(noting(&seen)))
	kcptest.Run(t, r.Manager)

	seen.await(t, tenant.as("widgets", "w"), 1)
	seen.await(t, "engaged", 1)
	r.logs.await(t, "not in the scheme")
	tenant.unbind("widgets")
	seen.await(t, "released", 1)
	_, err := r.Multicluster().GetCluster(t.Context(), multicluster.ClusterName("widgets#"+tenant.Cluster))
	must(t, same(errors.Is(err, multicluster.ErrClusterNotFound), true))
}

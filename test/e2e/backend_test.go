package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

func deployment(name, value string) *appsv1.Deployment {
	app := map[string]string{"app": name}
	container := corev1.Container{Name: "app", Image: "example.com/app", Env: []corev1.EnvVar{
		{Name: "POD", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}},
	}}
	if value == "probed" {
		container.LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}}}
	}
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: app},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: app}, Spec: corev1.PodSpec{Containers: []corev1.Container{container}}},
	}}
}

func deploy(ctx context.Context, req widgetRequest) error {
	name, value := req.Object.Name, req.Object.Spec.Value
	if value == "cluster-scoped" {
		return req.ApplyIn(ctx, "compute", &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	d := deployment(name, value)
	err := req.ApplyIn(ctx, "compute", d)
	if err == nil && value == "probed" {
		err = req.ApplyIn(ctx, "compute", &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}})
	}
	req.Object.Status.Echo = fmt.Sprint(req.Backends["compute"].Namespace, " ", d.Status.ReadyReplicas)
	return err
}

func TestChildrenInABackend(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	a, b := userOf(t, export.Tenant(t)), userOf(t, export.Tenant(t))
	cluster, sent, through := userOf(t, &kcptest.Workspace{Config: kcptest.Backend(t)}), &requestRecord{}, kcptest.Backend(t)
	through.Wrap(sent.wrap)
	var calls journal
	start := func() (*rig, func()) {
		r := newRig(t, export.Credentials(t, rbac.Records()...), func(c *runtime.Config) {
			c.Backends = map[string]*rest.Config{"compute": through}
			c.OrphanRetention = -1 // What the default does is tested with a restore of kcp.
		})
		r.register(t, widgetController{
			OwnsIn: map[string][]client.Object{"compute": {&appsv1.Deployment{}, &corev1.Service{}}}, Prune: true,
			Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
				defer calls.add(req.Object.Name)
				return reconcile.Result{}, deploy(ctx, req)
			},
		})
		return r, kcptest.Run(t, r.Manager)
	}
	childOf := func(u *user, w *api.Widget) *appsv1.Deployment {
		u.awaitReady(w, "Reconciled")
		d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: strings.Fields(w.Status.Echo)[0], Name: w.Name}}
		must(t, cluster.refresh(d))
		return d
	}
	_, stop := start()
	a.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "second"}})
	w, twin, stripped := a.widget("app", "probed"), b.widget("app", ""), &api.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "second", Name: "app"}}
	a.create(stripped)
	d, twinChild, orphan := childOf(a, w), childOf(b, twin), childOf(a, stripped)
	must(t, same(sets.New(d.Namespace, twinChild.Namespace, orphan.Namespace).Len(), 3))

	t.Log("a change of a child wakes its owner, and others' items in its lists stay")
	must(t, cluster.Status().Patch(t.Context(), d, client.RawPatch(types.MergePatchType, []byte(`{"status":{"replicas":1,"readyReplicas":1}}`))))
	a.await(w, func() error { return contains(w.Status.Echo, " 1") })
	must(t, cluster.Patch(t.Context(), d, client.RawPatch(types.StrategicMergePatchType, []byte(`{"spec":{"template":{"spec":{"containers":[{"name":"sidecar","image":"example.com/sidecar"}]}}}}`))))

	t.Log("a restart writes nothing, but removes what has lost its owner meanwhile")
	stop()
	a.merge(stripped, `{"metadata":{"finalizers":null}}`)
	a.remove(stripped)
	writes, reconciles := len(sent.writes("")), calls.count("app")
	r, _ := start()
	cluster.awaitGone(orphan)
	calls.await(t, "app", reconciles+2)
	must(t, same(sent.writes("")[writes:], []string{"DELETE /apis/apps/v1/namespaces/" + orphan.Namespace + "/deployments/app"}))

	t.Log("a struct goes with its defaults, and a child that is not applied is pruned")
	a.setValue(w, "")
	cluster.awaitGone(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: "app"}})
	containers := childOf(a, w).Spec.Template.Spec.Containers
	if len(containers) != 2 || slices.ContainsFunc(containers, func(c corev1.Container) bool { return c.LivenessProbe != nil }) {
		t.Errorf("the containers are %+v", containers)
	}

	t.Log("what is not ours, or has no namespace, is refused")
	foreign := deployment("foreign", "")
	foreign.Namespace = d.Namespace
	cluster.create(foreign)
	clash := a.widget("foreign", "")
	a.awaitReady(clash, "NameTaken")
	a.remove(clash)
	a.awaitGone(clash)
	a.awaitReady(a.widget("wide", "cluster-scoped"), "ReconcileFailed")
	r.logs.await(t, "cannot be cluster-scoped")

	t.Log("children go with their owner, and namespaces with their tenant")
	a.remove(w)
	a.awaitGone(w)
	must(t, errors.Join(mentions(cluster.refresh(d), "not found"), cluster.refresh(foreign), cluster.refresh(twinChild)))
	b.unbind("widgets")
	left, stays := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: twinChild.Namespace}}, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: d.Namespace}}
	cluster.await(left, func() error { return same(left.Status.Phase, corev1.NamespaceTerminating) })
	must(t, errors.Join(cluster.refresh(stays), same(stays.Status.Phase, corev1.NamespaceActive), same(stays.Annotations["bindery.dev/workspace"], a.Path.String())))
}

func TestControllersOfOneKindKeepToTheirOwnInABackend(t *testing.T) {
	export := newProvider(t).Publish(t, widgets())
	tenant, cluster := userOf(t, export.Tenant(t)), userOf(t, &kcptest.Workspace{Config: kcptest.Backend(t)})
	r := startRig(t, export.Credentials(t, rbac.Records()...), func(c *runtime.Config) { c.Backends = map[string]*rest.Config{"compute": cluster.Config} })
	var requests record[widgetRequest]
	for _, name := range []string{"quick", "slow"} {
		r.register(t, widgetController{
			Name: name, SkipReady: true, OwnsIn: map[string][]client.Object{"compute": {&corev1.ConfigMap{}}},
			Reconcile: func(ctx context.Context, req widgetRequest) (reconcile.Result, error) {
				requests.add(req)
				return reconcile.Result{}, req.ApplyIn(ctx, "compute", &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}})
			},
			Finalize: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
				return reconcile.Result{RequeueAfter: map[bool]time.Duration{true: time.Hour}[name == "slow" && req.Object.Spec.Value == ""]}, nil
			},
		})
	}
	w := tenant.widget("w", "")
	tenant.await(w, func() error { return same(len(w.Finalizers) == 2 && len(requests.all()) > 0, true) })
	backend := requests.all()[0].Backends["compute"]
	must(t, mentions(backend.Client.List(t.Context(), &corev1.NamespaceList{}), "cluster-scoped"))
	quick, slow := &corev1.ConfigMap{}, &corev1.ConfigMap{}
	quick.Namespace, quick.Name, slow.Namespace, slow.Name = backend.Namespace, "quick", backend.Namespace, "slow"
	kcptest.Eventually(t, func() error { return errors.Join(cluster.refresh(quick), cluster.refresh(slow)) })

	tenant.remove(w)
	tenant.await(w, func() error { return same(len(w.Finalizers), 1) })
	must(t, errors.Join(mentions(cluster.refresh(quick), "not found"), cluster.refresh(slow)))
	tenant.setValue(w, "done")
	cluster.awaitGone(slow)
}

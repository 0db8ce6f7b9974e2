package controller

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
	"github.com/bindery-kcp/bindery/runtime/internal/test/faketenant"
)

const testFinalizer = "example.com/test"

var (
	widgets    = cache.Kind{GroupVersionKind: fakekcp.WidgetKind}
	configMaps = cache.Kind{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ConfigMap")}
)

// A fixture runs a controller of Widgets for the tenant "a". By default its functions only write to calls.
type fixture struct {
	*faketenant.Env
	t     *testing.T
	spec  Spec
	calls *fakekcp.Journal
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Env: faketenant.New(t), t: t, calls: &fakekcp.Journal{}}
	f.spec = Spec{
		Name:         "test",
		Table:        f.Table,
		Export:       fakekcp.Export,
		Kind:         widgets,
		Status:       status.AccessorFor(&fakekcp.Widget{}, fakekcp.WidgetKind),
		ManageReady:  true,
		Finalizer:    testFinalizer,
		Workers:      4,
		Timeout:      time.Minute,
		ResyncPeriod: time.Hour,
		Reconcile:    f.journalFunc("reconcile", nil),
	}
	f.Engage("a")
	return f
}

// journalFunc returns a Func that writes "<verb> <cluster>/<name>" to calls, and returns err.
func (f *fixture) journalFunc(verb string, err error) Func {
	return func(_ context.Context, call Call) (reconcile.Result, error) {
		f.calls.Addf("%s %s/%s", verb, call.Tenant.Cluster, call.Object.GetName())
		return reconcile.Result{}, err
	}
}

// ignoreStatusWrites makes each change of a Widget cause exactly one call.
func (f *fixture) ignoreStatusWrites() {
	f.spec.Predicates = []predicate.Predicate{predicate.GenerationChangedPredicate{}}
}

func (f *fixture) start() {
	var running sync.WaitGroup
	running.Go(func() { fakekcp.ExpectError(f.t, Run(f.t.Context(), f.spec, f.Log.Logger()), "") })
	f.t.Cleanup(running.Wait)
	synctest.Wait()
}

// put stores an object in the tenant "a", and waits for what follows.
func (f *fixture) put(obj client.Object) {
	f.Server.Put("a", obj)
	synctest.Wait()
}

func (f *fixture) delete(name string) {
	f.Server.Delete("a", fakekcp.NewWidget(name, ""))
	synctest.Wait()
}

// stored returns a Widget of the tenant "a", or nil.
func (f *fixture) stored(name string) *fakekcp.Widget {
	widget := fakekcp.NewWidget(name, "")
	if !f.Server.Get("a", widget) {
		return nil
	}
	return widget
}

func (f *fixture) expectReason(name, want string) {
	f.t.Helper()
	ready := meta.FindStatusCondition(f.stored(name).Status.Conditions, "Ready")
	if ready == nil || ready.Reason != want {
		f.t.Errorf("the Ready condition is %+v, want the reason %s", ready, want)
	}
}

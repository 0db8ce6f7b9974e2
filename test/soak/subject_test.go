package soak

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
)

// journalVariable makes the test binary a replica, and names the file for what it does.
const journalVariable = "SOAK_JOURNAL"

// An entry is one line of a journal.
type entry struct {
	What    string
	Cluster logicalcluster.Name
	UID     types.UID `json:",omitempty"`
	At      time.Time
}

const entered, exited, deleted, left = "entered", "exited", "deleted", "left"

// subject gives each Widget a ConfigMap with its value, and with a token that is generated once.
func subject(path string) provider.Provider {
	journal, err := os.Create(path)
	if err != nil {
		panic(err)
	}
	note := func(what string, t runtime.Tenant, uid types.UID) error {
		return json.NewEncoder(journal).Encode(entry{what, t.Cluster, uid, time.Now()})
	}
	type request = runtime.Request[*api.Widget]
	noted := func(f func(context.Context, request) error) func(context.Context, request) (reconcile.Result, error) {
		return func(ctx context.Context, req request) (reconcile.Result, error) {
			// Coming back soon keeps every tenant busy, so that an overlap would show.
			err := errors.Join(note(entered, req.Tenant, ""), f(ctx, req), note(exited, req.Tenant, ""))
			if err != nil || req.Object.DeletionTimestamp != nil {
				return reconcile.Result{}, err
			}
			return reconcile.Result{RequeueAfter: time.Second}, nil
		}
	}
	return provider.Provider{
		Name: "soak", Exports: []publish.Export{widgets(0)}, AddToScheme: []func(*kruntime.Scheme) error{api.AddToScheme},
		Setup: func(_ context.Context, m *runtime.Manager) error {
			_, err := runtime.Register(m, runtime.Controller[*api.Widget]{
				Name: "widgets", Export: "widgets", Owns: []client.Object{&corev1.ConfigMap{}}, Prune: true,
				Reconcile: noted(reconcileWidget), Finalize: noted(func(context.Context, request) error { return nil }),
				Deleted: func(_ context.Context, req request) error { return note(deleted, req.Tenant, req.Object.UID) },
			})
			return errors.Join(err, m.AddTenantHook(runtime.TenantHook{
				Name: "soak", Export: "widgets", Left: func(_ context.Context, t runtime.Tenant) error { return note(left, t, "") },
			}))
		},
	}
}

func reconcileWidget(ctx context.Context, req runtime.Request[*api.Widget]) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(50 * time.Millisecond):
	}
	var stored corev1.ConfigMap
	if err := req.Client.Get(ctx, client.ObjectKeyFromObject(req.Object), &stored); client.IgnoreNotFound(err) != nil {
		return err
	}
	echo := req.Object.Spec.Value + "@" + req.Tenant.Path.String()
	err := req.Apply(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: req.Object.Name}, Data: map[string]string{"echo": echo, "token": cmp.Or(stored.Data["token"], rand.Text())},
	})
	req.Object.Status.Echo = echo
	return err
}

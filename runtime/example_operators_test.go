package runtime_test

import (
	"context"
	"fmt"
	"log"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/docs/examples/passwords/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

// PasswordReconciler stands for a reconciler that kubebuilder has scaffolded.
type PasswordReconciler struct {
	client.Client
	Recorder events.EventRecorder
}

func (r *PasswordReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	return reconcile.Result{}, client.IgnoreNotFound(r.Get(ctx, req.NamespacedName, &v1alpha1.Password{}))
}

func ExampleRegister_ordinaryReconciler() {
	controller := runtime.Controller[*v1alpha1.Password]{
		Name:   "passwords",
		Export: "passwords",
		Owns:   []client.Object{&corev1.Secret{}},
		NewReconciler: func(_ runtime.Tenant, c cluster.Cluster) reconcile.Reconciler {
			return &PasswordReconciler{Client: c.GetClient(), Recorder: c.GetEventRecorder("passwords")}
		},
	}
	_, err := runtime.Register(exampleManager(), controller)
	fmt.Println(err)

	controller.Finalize = succeed
	_, err = runtime.Register(exampleManager(), controller)
	fmt.Println(err)
	// Output:
	// <nil>
	// controller "passwords": with NewReconciler, the reconciler does all the writing; leave Finalize out
}

func ExampleWatchReferences() {
	secretOf := func(p *v1alpha1.Password) []string { return []string{p.Status.SecretName} }
	_, err := runtime.Register(exampleManager(), runtime.Controller[*v1alpha1.Password]{
		Name:      "passwords",
		Export:    "passwords",
		Watches:   []runtime.Watch{runtime.WatchReferences(&corev1.Secret{}, secretOf)},
		Reconcile: succeed,
	})
	fmt.Println(err)
	// Output: <nil>
}

func ExampleRegistration_Enqueue() {
	registration, err := runtime.Register(exampleManager(), runtime.Controller[*v1alpha1.Password]{
		Name:      "passwords",
		Export:    "passwords",
		Reconcile: succeed,
	})
	if err != nil {
		log.Fatal(err)
	}
	// An external system has reported a change that concerns one object.
	registration.Enqueue(runtime.Target{Cluster: "2wqmxtmr259j7677", Namespace: "default", Name: "db"})
	fmt.Println(registration.Stop(context.Background()))
	// Output: <nil>
}

func ExampleManager_RemoveTask() {
	m := exampleManager()
	task := runtime.Task{Name: "billing", Every: time.Hour, Run: func(context.Context) error { return nil }}
	fmt.Println(m.AddTask(task), m.RemoveTask(context.Background(), "billing"), m.AddTask(task))
	// Output: <nil> <nil> <nil>
}

func ExampleManager_RemoveTenantHook() {
	m := exampleManager()
	hook := runtime.TenantHook{Name: "accounts", Export: "passwords", Left: func(context.Context, runtime.Tenant) error { return nil }}
	fmt.Println(m.AddTenantHook(hook), m.RemoveTenantHook(context.Background(), "passwords", "accounts"), m.AddTenantHook(hook))
	// Output: <nil> <nil> <nil>
}

func ExampleRequest_Warnf() {
	webhook := runtime.Webhook[*v1alpha1.Password]{
		Name:   "passwords",
		Export: "passwords",
		ValidateDelete: func(_ context.Context, req request) error {
			if req.Caller.Username == "intern" {
				return apierrors.NewBadRequest("ask your team lead")
			}
			req.Warnf("The Secret %s is deleted too.", req.Object.Status.SecretName)
			return nil
		},
	}
	// runtime.RegisterWebhook would serve it. A unit test can call it.
	fmt.Println(webhook.ValidateDelete(context.Background(), request{Caller: &authenticationv1.UserInfo{Username: "intern"}}))
	// Output: ask your team lead
}

func ExampleConfig_tracing() {
	// Give this an exporter with sdktrace.WithBatcher.
	traces := sdktrace.NewTracerProvider()
	_, err := runtime.NewManager(runtime.Config{
		Rest:           &rest.Config{Host: "https://kcp.example.com/clusters/root:provider"},
		TracerProvider: traces,
	})
	fmt.Println(err)
	// Output: <nil>
}

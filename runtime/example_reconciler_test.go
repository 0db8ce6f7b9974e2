package runtime_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/docs/examples/passwords/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

func setup(_ context.Context, m *runtime.Manager) error {
	_, err := runtime.Register(m, runtime.Controller[*v1alpha1.Password]{
		Name:      "passwords",
		Export:    "passwords",
		Owns:      []client.Object{&corev1.Secret{}},
		Reconcile: reconcilePassword,
	})
	return err
}

func reconcilePassword(ctx context.Context, req runtime.Request[*v1alpha1.Password]) (reconcile.Result, error) {
	// req.Client reaches only the workspace that this Password is in.
	var stored corev1.Secret
	err := req.Client.Get(ctx, client.ObjectKeyFromObject(req.Object), &stored)
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	value := cmp.Or(string(stored.Data["password"]), rand.Text())

	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: req.Object.Name},
		StringData: map[string]string{"password": value},
	}
	if err := req.Apply(ctx, secret); err != nil {
		return reconcile.Result{}, err
	}
	req.Object.Status.SecretName = secret.Name // Bindery stores the status, with a Ready condition.
	return reconcile.Result{}, nil
}

// This controller gives each Password a Secret with a random value, which later reconciles keep.
func Example() {
	ctx := context.Background()
	m := exampleManager()
	if err := setup(ctx, m); err != nil {
		log.Fatal(err)
	}

	// m.Start(ctx) would now call the reconciler for every tenant. Here it is called by hand, as in a unit test.
	req := runtime.Request[*v1alpha1.Password]{
		Client: fake.NewClientBuilder().WithScheme(m.ProviderClient().Scheme()).Build(),
		Object: &v1alpha1.Password{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "db", UID: "1"}},
	}
	for range 2 {
		if _, err := reconcilePassword(ctx, req); err != nil {
			log.Fatal(err)
		}
		var secret corev1.Secret
		if err := req.Client.Get(ctx, client.ObjectKeyFromObject(req.Object), &secret); err != nil {
			log.Fatal(err)
		}
		fmt.Println("Secret", req.Object.Status.SecretName, "is at version", secret.ResourceVersion)
	}
	// Output:
	// Secret db is at version 1
	// Secret db is at version 1
}

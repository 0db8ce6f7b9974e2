// Package passwords is the provider that the tutorial builds. A tenant creates a
// Password and gets a Secret that is rotated on time, repaired when changed, and
// removed with it.
package passwords

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/docs/examples/passwords/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
)

const export = "passwords"

// Provider returns the service, for cli.Main.
func Provider() provider.Provider {
	return provider.Provider{
		Name:        "passwords",
		Exports:     []publish.Export{{Name: export, CRDs: publish.MustReadCRDs(v1alpha1.CRDs), Claims: []publish.Claim{{Resource: "secrets"}}}},
		AddToScheme: []func(*kruntime.Scheme) error{v1alpha1.AddToScheme},
		Setup:       setup,
		Samples: provider.Samples{InTenant: []client.Object{&v1alpha1.Password{
			ObjectMeta: metav1.ObjectMeta{Name: "database"},
			Spec:       v1alpha1.PasswordSpec{Length: 24, RotationPeriod: &metav1.Duration{Duration: 30 * time.Second}},
		}}},
	}
}

func setup(_ context.Context, m *runtime.Manager) error {
	_, err := runtime.Register(m, runtime.Controller[*v1alpha1.Password]{
		Name:      "passwords",
		Export:    export,
		Owns:      []client.Object{&corev1.Secret{}},
		Reconcile: reconcilePassword,
	})
	return err
}

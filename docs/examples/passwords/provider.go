// Package passwords is the provider that the tutorial builds. A tenant creates a Password and gets a Secret
// with a random value. The provider rotates the value on schedule, and restores it if somebody changes it.
// The Secret is deleted together with its Password.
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

const exportName = "passwords"

// Provider describes the service. Pass it to cli.Main.
func Provider() provider.Provider {
	// The "dev" command creates this in each of its tenants.
	sample := &v1alpha1.Password{
		ObjectMeta: metav1.ObjectMeta{Name: "database"},
		Spec: v1alpha1.PasswordSpec{
			Length:         24,
			RotationPeriod: &metav1.Duration{Duration: 30 * time.Second},
		},
	}

	return provider.Provider{
		Name: "passwords",
		// The program's Lease and roles get this name.
		ProgramName: "passwords",
		Exports: []publish.Export{{
			Name: exportName,
			CRDs: publish.MustReadCRDs(v1alpha1.CRDs),
			// The provider can write Secrets only in the workspaces of tenants that accept this claim.
			Claims: []publish.Claim{{Resource: "secrets"}},
		}},
		AddToScheme: []func(*kruntime.Scheme) error{v1alpha1.AddToScheme},
		Setup:       setup,
		Samples:     provider.Samples{InTenant: []client.Object{sample}},
	}
}

func setup(_ context.Context, m *runtime.Manager) error {
	_, err := runtime.Register(m, runtime.Controller[*v1alpha1.Password]{
		Name:      "passwords",
		Export:    exportName,
		Owns:      []client.Object{&corev1.Secret{}},
		Reconcile: reconcilePassword,
	})
	return err
}

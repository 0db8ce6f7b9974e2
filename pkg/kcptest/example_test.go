package kcptest_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/docs/examples/passwords"
	"github.com/bindery-kcp/bindery/docs/examples/passwords/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
)

// Serve needs a test, so this example only declares one. docs/examples/passwords runs the same.
func ExampleServe() {
	_ = func(t *testing.T) {
		tenant := kcptest.Serve(t, passwords.Provider()).Tenant(t).Client(t)
		password := &v1alpha1.Password{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "db"}}
		if err := tenant.Create(t.Context(), password); err != nil {
			t.Fatal(err)
		}
		kcptest.Eventually(t, func() error {
			return tenant.Get(t.Context(), client.ObjectKeyFromObject(password), &corev1.Secret{})
		})
	}
}

package passwords_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/docs/examples/passwords"
	"github.com/bindery-kcp/bindery/docs/examples/passwords/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
)

func TestPasswordGetsASecret(t *testing.T) {
	// As the provider, publish the export on a real kcp, and serve it with the least RBAC.
	service := kcptest.Serve(t, passwords.Provider())

	// As a tenant, bind the export, create a Password, and wait for its Secret.
	tenant := service.Tenant(t).Client(t)
	password := &v1alpha1.Password{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "db"}}
	if err := tenant.Create(t.Context(), password); err != nil {
		t.Fatal(err)
	}
	kcptest.Eventually(t, func() error {
		return tenant.Get(t.Context(), client.ObjectKeyFromObject(password), &corev1.Secret{})
	})
}

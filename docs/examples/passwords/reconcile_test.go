package passwords

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/bindery-kcp/bindery/docs/examples/passwords/v1alpha1"
	"github.com/bindery-kcp/bindery/runtime"
)

func TestReconcileAsksToBeCalledAtTheNextRotation(t *testing.T) {
	scheme, builder := kruntime.NewScheme(), kruntime.NewSchemeBuilder(corev1.AddToScheme, v1alpha1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	req := runtime.Request[*v1alpha1.Password]{
		Client: fake.NewClientBuilder().WithScheme(scheme).Build(),
		Object: &v1alpha1.Password{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "db", UID: "1"},
			Spec:       v1alpha1.PasswordSpec{Length: 12, RotationPeriod: &metav1.Duration{Duration: 24 * time.Hour}},
		},
	}
	result, err := reconcilePassword(t.Context(), req)
	if err != nil || result.RequeueAfter.Round(time.Hour) != 24*time.Hour {
		t.Fatalf("got %+v, %v", result, err)
	}
	var secret corev1.Secret
	if err := req.Client.Get(t.Context(), client.ObjectKeyFromObject(req.Object), &secret); err != nil || len(secret.Data["password"]) != 12 {
		t.Errorf("the password has %d characters, %v", len(secret.Data["password"]), err)
	}
}

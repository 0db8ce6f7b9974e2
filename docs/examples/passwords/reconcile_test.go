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

// A reconciler is a plain function, so a test can call it with a fake client and no server.
func TestReconcileRequeuesForTheNextRotation(t *testing.T) {
	scheme := kruntime.NewScheme()
	builder := kruntime.NewSchemeBuilder(corev1.AddToScheme, v1alpha1.AddToScheme)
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
	if err != nil {
		t.Fatal(err)
	}
	if got := result.RequeueAfter.Round(time.Hour); got != 24*time.Hour {
		t.Errorf("RequeueAfter is %s, want 24h", got)
	}

	var secret corev1.Secret
	if err := req.Client.Get(t.Context(), client.ObjectKeyFromObject(req.Object), &secret); err != nil {
		t.Fatal(err)
	}
	if got := len(secret.Data["password"]); got != 12 {
		t.Errorf("the password has %d characters, want 12", got)
	}
}

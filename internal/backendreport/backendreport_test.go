package backendreport

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

// storedSample is a report as releases store it. Never edit it. Its times are those at which a synctest bubble starts.
var storedSample = &corev1.ConfigMap{
	ObjectMeta: metav1.ObjectMeta{
		Namespace: "default",
		Name:      "bindery-backend-b04a12f6483e",
		Labels:    map[string]string{"bindery.dev/backend": "true"},
	},
	Data: map[string]string{
		"backend.json": `{"name":"compute","error":"refused","since":"2000-01-01T00:00:00Z","checkedAt":"2000-01-01T00:00:00Z"}`,
	},
}

func TestAStoredReportIsReadUntilItIsTooOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now := time.Now().UTC()
		report := Report{Name: "compute", Error: "refused", Since: now, CheckedAt: now}
		if diff := cmp.Diff(storedSample, report.ConfigMap("default")); diff != "" {
			t.Errorf("the stored form has changed (-want +got):\n%s", diff)
		}

		provider := fake.NewClientBuilder().WithObjects(storedSample.DeepCopy()).Build()
		for _, want := range [][]Report{{report}, nil} {
			got, err := List(t.Context(), provider, "default")
			if diff := cmp.Diff(want, got); diff != "" || err != nil {
				t.Errorf("after %s: error %v, -want +got:\n%s", time.Since(now), err, diff)
			}
			time.Sleep(maxAge + time.Second)
		}
	})
}

package instance

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
)

func TestAForgedLifecycleStatusHidesNoOtherField(t *testing.T) {
	status := map[string]any{
		"installedVersion":   "1.0.0",
		"health":             "Healthy",
		"lastRestart":        "a",
		"observedGeneration": int64(2),
		"restarts":           []any{map[string]any{"request": "a"}},
		"conditions":         []any{map[string]any{"type": "Ready"}},
	}
	instance := &unstructured.Unstructured{Object: map[string]any{"status": status}}
	want := decode[v1alpha1.InstanceStatus](instance, "status")

	status["lifecycle"] = "not an object"
	got := decode[v1alpha1.InstanceStatus](instance, "status")
	got.Lifecycle = nil
	if !equality.Semantic.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

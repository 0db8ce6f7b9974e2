package survey

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestASyncedObjectNeedsBothConditionsToBeReady(t *testing.T) {
	for _, c := range []struct {
		synced, ready string
		want          bool
	}{{"True", "", true}, {"True", "True", true}, {"True", "False", false}, {"False", "True", false}} {
		conditions := []any{map[string]any{"type": syncedCondition, "status": c.synced}}
		if c.ready != "" {
			conditions = append(conditions, map[string]any{"type": "Ready", "status": c.ready})
		}
		obj := Object{Unstructured: unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"conditions": conditions}}}}
		if got := isReady(readyCondition(obj), 0); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

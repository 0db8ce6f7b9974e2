package controller

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/runtime/internal/status"
)

func TestDiffersOnlyInMetadata(t *testing.T) {
	type object = *unstructured.Unstructured
	beDeleted := func(o object, generation int64) {
		o.SetDeletionTimestamp(new(metav1.Now()))
		o.SetGeneration(generation)
	}
	for name, tc := range map[string]struct {
		edit func(object)
		want bool
	}{
		"a label":               {func(o object) { o.SetLabels(map[string]string{"a": "b"}) }, true},
		"a deletion":            {func(o object) { beDeleted(o, 2) }, true},
		"a spec":                {func(o object) { o.SetGeneration(2) }, false},
		"a spec and a deletion": {func(o object) { beDeleted(o, 3) }, false},
		"a status":              {func(o object) { o.Object["status"] = map[string]any{"id": "other"} }, false},
		"a new object":          {func(o object) { o.SetUID("other") }, false},
	} {
		before := &unstructured.Unstructured{}
		before.SetGeneration(1)
		after := before.DeepCopy()
		tc.edit(after)
		if got := differsOnlyInMetadata(status.AccessorFor(before, schema.GroupVersionKind{}), before, after); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

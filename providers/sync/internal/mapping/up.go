package mapping

import (
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
)

// Up returns the status for a tenant's object, given its copy in the backend. It returns nil if that has no status.
func (m *Mapping) Up(object, backendObject *unstructured.Unstructured) map[string]any {
	visible := map[string]any{"status": kruntime.DeepCopyJSONValue(backendObject.Object["status"])}
	for _, field := range m.hidden {
		field.remove(visible)
	}
	status, _ := visible["status"].(map[string]any)

	t := translation{tenant: object.GetGeneration(), backend: backendObject.GetGeneration()}
	t.isCopyCurrent = backendObject.GetAnnotations()[generationAnnotation] == strconv.FormatInt(t.tenant, 10)
	t.translate(status)
	t.translateConditions(status)
	return status
}

// A translation turns the generations that an operator has observed into those of the tenant's object. The two objects
// count separately: the copy's generation starts over when it is recreated, and rises with each repair.
type translation struct {
	tenant  int64
	backend int64
	// isCopyCurrent is false while the backend refuses the tenant's latest spec.
	isCopyCurrent bool
}

// translate changes the observedGeneration of a status or a condition. All that clients ask of it is whether it is the
// current one, so any earlier one becomes the one before the current.
func (t translation) translate(fields map[string]any) {
	observed, isSet := fields["observedGeneration"]
	if !isSet {
		return
	}
	generation := t.tenant - 1
	if t.isCopyCurrent && fmt.Sprint(observed) == fmt.Sprint(t.backend) {
		generation = t.tenant
	}
	if _, isText := observed.(string); isText {
		fields["observedGeneration"] = strconv.FormatInt(generation, 10)
	} else {
		fields["observedGeneration"] = generation
	}
}

// translateConditions translates each condition at any depth, since a Gateway has them for each of its listeners.
func (t translation) translateConditions(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			t.translateConditions(item)
		}
	case map[string]any:
		conditions, _ := value["conditions"].([]any)
		for _, item := range conditions {
			condition, _ := item.(map[string]any)
			t.translate(condition)
		}
		for _, field := range value {
			t.translateConditions(field)
		}
	}
}

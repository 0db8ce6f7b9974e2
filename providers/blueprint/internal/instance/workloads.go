package instance

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
)

// beforeStopAnnotation has, as JSON, the value that a workload's stop field had before the instance was stopped.
// It is stored on workloads, so it must never change.
const beforeStopAnnotation = "blueprints.bindery.dev/before-stop"

// A workload describes a kind that runs Pods.
type workload struct {
	// stopField is the field of the spec that stops the Pods when it is set to stopValue.
	stopField string
	stopValue any
	// rollsOut is set if a change of the Pod template replaces the running Pods.
	rollsOut bool
}

var workloads = map[schema.GroupKind]workload{
	{Group: "apps", Kind: "Deployment"}:  {stopField: "replicas", stopValue: int64(0), rollsOut: true},
	{Group: "apps", Kind: "StatefulSet"}: {stopField: "replicas", stopValue: int64(0), rollsOut: true},
	{Group: "apps", Kind: "ReplicaSet"}:  {stopField: "replicas", stopValue: int64(0)},
	{Group: "batch", Kind: "CronJob"}:    {stopField: "suspend", stopValue: true},
	{Group: "batch", Kind: "Job"}:        {stopField: "suspend", stopValue: true},
}

func isWorkload(kind schema.GroupVersionKind) bool {
	_, ok := workloads[kind.GroupKind()]
	return ok
}

// workloadOf returns the zero workload for an object that does not run Pods.
func workloadOf(obj *unstructured.Unstructured) workload {
	return workloads[obj.GroupVersionKind().GroupKind()]
}

// stopFieldValue returns the current value of a workload's stop field, or nil if that is not set.
func stopFieldValue(obj *unstructured.Unstructured) any {
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", workloadOf(obj).stopField)
	return value
}

func (r *reconciliation) stopWorkload(ctx context.Context, child existingChild) error {
	current := stopFieldValue(child.Unstructured)
	stopValue := workloadOf(child.Unstructured).stopValue
	if current == stopValue {
		return nil
	}

	// If somebody scaled the workload up during the stop, keep the value that was saved first.
	saved := child.GetAnnotations()[beforeStopAnnotation]
	if saved == "" {
		encoded, err := json.Marshal(current)
		if err != nil {
			return err
		}
		saved = string(encoded)
	}
	return r.patchStopField(ctx, child, stopValue, &saved)
}

// startWorkload undoes stopWorkload for a child that has just been applied. If the template sets the stop field,
// the apply has already restored it. Otherwise the saved value is restored, which an autoscaler may have chosen.
func (r *reconciliation) startWorkload(ctx context.Context, child existingChild, rendered *unstructured.Unstructured) error {
	value := stopFieldValue(child.Unstructured)
	if stopFieldValue(rendered) == nil {
		saved := child.GetAnnotations()[beforeStopAnnotation]
		_ = json.Unmarshal([]byte(saved), &value) // If the annotation is not JSON, the current value stays.
	}
	return r.patchStopField(ctx, child, value, nil)
}

// patchStopField sets a workload's stop field and its beforeStopAnnotation in one write. A nil annotation removes it.
func (r *reconciliation) patchStopField(ctx context.Context, child existingChild, value any, annotation *string) error {
	patch := annotationPatch(beforeStopAnnotation, annotation)
	patch["spec"] = map[string]any{workloadOf(child.Unstructured).stopField: value}
	return mergePatch(ctx, r.clientOf(child), child.Unstructured, patch)
}

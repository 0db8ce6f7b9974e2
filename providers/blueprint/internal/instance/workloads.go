package instance

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
)

// These annotations are stored on workloads, so they must never change.
const (
	// stoppedKey has, as JSON, the value that a workload had before it was stopped.
	stoppedKey = "blueprints.bindery.dev/before-stop"
	restartKey = "blueprints.bindery.dev/restart"
)

// A workload is a kind that runs Pods.
type workload struct {
	// field of the spec stops it if it has the value off.
	field string
	off   any
	// rolls is set if a change of its Pod template replaces the Pods.
	rolls bool
}

var workloads = map[schema.GroupKind]workload{
	{Group: "apps", Kind: "Deployment"}:  {"replicas", int64(0), true},
	{Group: "apps", Kind: "StatefulSet"}: {"replicas", int64(0), true},
	{Group: "apps", Kind: "ReplicaSet"}:  {"replicas", int64(0), false},
	{Group: "batch", Kind: "CronJob"}:    {"suspend", true, false},
	{Group: "batch", Kind: "Job"}:        {"suspend", true, false},
}

func workloadOf(obj *unstructured.Unstructured) workload {
	return workloads[obj.GroupVersionKind().GroupKind()]
}

func (w workload) value(obj *unstructured.Unstructured) any {
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", w.field)
	return value
}

// isScaled reports whether a rendered child sets the field that stops it.
func isScaled(child *unstructured.Unstructured) bool { return workloadOf(child).value(child) != nil }

// stop renders nothing, so that it works whatever state the instance and its Blueprint are in.
func (p *reconciliation) stop(ctx context.Context) error {
	children, err := p.children(ctx, func(kind schema.GroupVersionKind) bool { return workloads[kind.GroupKind()].field != "" })
	if err != nil {
		return err
	}
	for _, child := range children {
		w := workloadOf(child.Unstructured)
		if w.value(child.Unstructured) == w.off {
			continue
		}
		before, err := json.Marshal(w.value(child.Unstructured))
		if err := cmp.Or(err, p.scale(ctx, child, w.off, new(cmp.Or(child.GetAnnotations()[stoppedKey], string(before))))); err != nil {
			return err
		}
	}
	p.finishRestart(v1alpha1.RestartFailed, "The instance was stopped.")
	p.status.Health = v1alpha1.HealthStopped
	return waiting("Stopped", "It is stopped, and keeps its data.")
}

// start gives a workload whose template does not set it the value from before the stop, which may be an autoscaler's.
func (p *reconciliation) start(ctx context.Context, backend string, child *unstructured.Unstructured, scaled bool) error {
	w := workloadOf(child)
	if w.field == "" || child.GetAnnotations()[stoppedKey] == "" {
		return nil
	}
	value := w.value(child)
	if !scaled {
		_ = json.Unmarshal([]byte(child.GetAnnotations()[stoppedKey]), &value) // If it is damaged, the value stays.
	}
	err := p.scale(ctx, stored{child, backend}, value, nil)
	if err == nil {
		p.Eventf(corev1.EventTypeNormal, "Started", "Started the %s %q.", child.GetKind(), child.GetName())
	}
	return err
}

func (p *reconciliation) scale(ctx context.Context, child stored, value any, before *string) error {
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]any{"resourceVersion": child.GetResourceVersion(), "annotations": map[string]*string{stoppedKey: before}},
		"spec":     map[string]any{workloadOf(child.Unstructured).field: value},
	})
	if err != nil {
		return err
	}
	c, _ := p.clientIn(child.backend)
	return c.Patch(ctx, child.Unstructured, client.RawPatch(types.MergePatchType, patch))
}

func (p *reconciliation) markRestart(child *unstructured.Unstructured) {
	if workloadOf(child).rolls && p.status.LastRestart != "" {
		// If the template has no such map, the server says so.
		_ = unstructured.SetNestedField(child.Object, fmt.Sprintf("%.63s", p.status.LastRestart), "spec", "template", "metadata", "annotations", restartKey)
	}
}

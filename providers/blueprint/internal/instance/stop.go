package instance

import (
	"context"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/internal/dropped"
)

// undoStopAnnotation has the merge patch that undoes a resource's stop.patch. It is stored on children, so it must
// never change.
const undoStopAnnotation = "blueprints.bindery.dev/undo-stop"

// unstoppableKinds are Kubernetes' own kinds that run Pods and have no field that stops them.
var unstoppableKinds = sets.New(
	schema.GroupKind{Kind: "Pod"}, schema.GroupKind{Kind: "ReplicationController"}, schema.GroupKind{Group: "apps", Kind: "DaemonSet"},
)

// A stopReport names an instance's children by how the attempt to stop them has gone.
type stopReport struct {
	stopped  []string
	stopping []string
	// running are known to run, and cannot be stopped.
	running []string
	// unknown are of custom kinds, and their resources do not say how to stop them. They may have nothing that runs.
	unknown []string
}

// stop stops all of the instance that can be stopped. It patches the existing children and renders nothing,
// so it also works for an instance that cannot be rendered.
func (r *reconciliation) stop(ctx context.Context) error {
	children, err := r.listChildren(ctx, r.mayRun)
	if err != nil {
		return err
	}
	var report stopReport
	for _, child := range children {
		if err := r.stopChild(ctx, child, &report); err != nil {
			return err
		}
	}
	r.finishRestart(v1alpha1.RestartFailed, "The instance was stopped.")

	health, reason, message := report.outcome()
	r.status.Health = health
	return waiting(reason, message)
}

// mayRun reports whether a child of a kind may have something that runs, or something to do when the instance stops.
func (r *reconciliation) mayRun(kind schema.GroupVersionKind) bool {
	hasStop := func(g *graph.Graph) bool {
		return slices.ContainsFunc(g.Resources, func(resource *graph.Resource) bool { return resource.Kind == kind && resource.Stop != nil })
	}
	return isWorkload(kind) || unstoppableKinds.Has(kind.GroupKind()) || !clientgoscheme.Scheme.Recognizes(kind) || r.catalog.anyVersion(hasStop)
}

// stopActionOf returns the stop of a child's resource, or nil. The version in service counts if the installed one has
// none, because a stopped instance is not upgraded.
func (r *reconciliation) stopActionOf(child existingChild) *graph.Action {
	for _, g := range []*graph.Graph{r.catalog.ByVersion[r.status.InstalledVersion], r.catalog.Latest} {
		if g == nil {
			continue
		}
		resource := g.Resource(child.GetLabels()[resourceLabel])
		if resource != nil && resource.Kind == child.GroupVersionKind() && resource.StopAction != nil {
			return resource.StopAction
		}
	}
	return nil
}

func (r *reconciliation) stopChild(ctx context.Context, child existingChild, report *stopReport) error {
	name := describe(child.Unstructured)
	kind := child.GroupVersionKind()
	action := r.stopActionOf(child)
	switch {
	case action != nil:
		if err := r.applyStopPatch(ctx, child, action); err != nil {
			return err
		}
		if action.IsDone(ctx, child.Unstructured, "") {
			report.stopped = append(report.stopped, name)
		} else {
			report.stopping = append(report.stopping, name)
		}
	case hasFinished(child.Unstructured):
	case isWorkload(kind):
		report.stopped = append(report.stopped, name)
		return r.stopWorkload(ctx, child)
	case unstoppableKinds.Has(kind.GroupKind()):
		report.running = append(report.running, name)
	case !clientgoscheme.Scheme.Recognizes(kind):
		report.unknown = append(report.unknown, name)
	}
	return nil
}

// hasFinished reports whether a child is a Job or a Pod that has run to its end.
func hasFinished(child *unstructured.Unstructured) bool {
	switch child.GroupVersionKind().GroupKind() {
	case graph.JobKind:
		return jobRecord{}.withOutcome(decode[batchv1.Job](child)).Outcome != ""
	case podKind:
		phase := decode[corev1.PodStatus](child, "status").Phase
		return phase == corev1.PodSucceeded || phase == corev1.PodFailed
	default:
		return false
	}
}

func (report stopReport) outcome() (health v1alpha1.Health, reason, message string) {
	leftAlone := slices.Concat(report.running, report.unknown)
	nothingWasStopped := len(report.stopped) == 0 && len(report.unknown) > 0
	switch {
	case len(report.stopping) > 0:
		return v1alpha1.HealthProgressing, "Stopping", fmt.Sprintf("The stop waits for %s.", joinSome(report.stopping, ", "))
	case len(report.running) > 0 || nothingWasStopped:
		return v1alpha1.HealthUnknown, "NotStopped",
			fmt.Sprintf("The provider offers no way to stop %s. Remove spec.lifecycle.stopped.", joinSome(leftAlone, ", "))
	case len(report.unknown) > 0:
		return v1alpha1.HealthStopped, "Stopped",
			fmt.Sprintf("The instance's workloads are stopped, and it keeps its data. Left as it is: %s.", joinSome(leftAlone, ", "))
	default:
		return v1alpha1.HealthStopped, "Stopped", "The instance is stopped, and keeps its data."
	}
}

// applyStopPatch applies a resource's stop.patch to a child, and stores in the same write how to undo it.
func (r *reconciliation) applyStopPatch(ctx context.Context, child existingChild, action *graph.Action) error {
	patch, err := action.Patch(ctx, "")
	if err != nil {
		return err
	}
	undo := undoOf(patch, child.Object)
	if len(undo) == 0 {
		return nil
	}
	// If somebody has changed the child during the stop, keep the values that were saved first.
	text, err := json.Marshal(merged(undo, savedUndo(child)))
	if err != nil {
		return err
	}
	patch = merged(patch, annotationPatch(undoStopAnnotation, new(string(text))))
	if err := mergePatch(ctx, r.clientOf(child), child.Unstructured, patch); err != nil {
		return err
	}
	if fields := dropped.Fields(&unstructured.Unstructured{Object: patch}, child.Unstructured); len(fields) > 0 {
		r.status.Health = v1alpha1.HealthUnknown
		return waiting("NotStopped", fmt.Sprintf("The %s has no field %s, with which the provider stops it.", describe(child.Unstructured), fields[0]))
	}
	return nil
}

func savedUndo(child existingChild) (undo map[string]any) {
	_ = json.Unmarshal([]byte(child.GetAnnotations()[undoStopAnnotation]), &undo) // What is not JSON undoes nothing.
	return undo
}

// startIfStopped undoes the stop of a child that has just been applied, which has restored the fields of its template.
func (r *reconciliation) startIfStopped(ctx context.Context, child existingChild, rendered *unstructured.Unstructured) error {
	annotations := child.GetAnnotations()
	var err error
	switch {
	case annotations[undoStopAnnotation] != "":
		patch := merged(without(savedUndo(child), rendered.Object), annotationPatch(undoStopAnnotation, nil))
		err = mergePatch(ctx, r.clientOf(child), child.Unstructured, patch)
	case annotations[beforeStopAnnotation] != "" && isWorkload(child.GroupVersionKind()):
		err = r.startWorkload(ctx, child, rendered)
	default:
		return nil
	}
	if err == nil {
		r.Eventf(corev1.EventTypeNormal, "Started", "Started the %s.", describe(child.Unstructured))
	}
	return err
}

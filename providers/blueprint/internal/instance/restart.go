package instance

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
)

const (
	// restartAnnotation has the last restart request. It is stored in Pod templates, so it must never change.
	restartAnnotation = "blueprints.bindery.dev/restart"

	defaultRestartTimeoutSeconds = 600
	defaultRestartsKept          = 3
)

// beginRestart records a new value of spec.lifecycle.restart in the status. setRestartRequest then rolls it out.
func (r *reconciliation) beginRestart() {
	request := r.lifecycle.Restart
	if request == "" || request == r.status.LastRestart {
		return
	}
	r.status.LastRestart = request
	if r.status.InstalledVersion == "" {
		return // An instance that is created with a value has nothing to restart yet.
	}

	r.finishRestart(v1alpha1.RestartFailed, "Another restart was asked for.")
	restart := v1alpha1.Restart{Request: request, State: v1alpha1.RestartInProgress, StartedAt: metav1.Now()}
	r.status.Restarts = slices.Insert(r.status.Restarts, 0, restart)
	r.Eventf(corev1.EventTypeNormal, "Restarting", "Restarting, as asked for by %q.", request)
}

// setRestartRequest puts the last restart request into a rendered child: as its resource's restart says, or else into
// a workload's Pod template. A new value there replaces the Pods, as "kubectl rollout restart" does.
func (r *reconciliation) setRestartRequest(ctx context.Context, resource *graph.Resource, child *unstructured.Unstructured) error {
	request := fmt.Sprintf("%.63s", r.status.LastRestart)
	switch {
	case request == "":
	case resource.RestartAction != nil:
		patch, err := resource.RestartAction.Patch(ctx, request)
		child.Object = merged(child.Object, patch)
		return err
	case workloadOf(child).rollsOut:
		// This fails only for a malformed template, which the API server then rejects with a better message.
		_ = unstructured.SetNestedField(child.Object, request, "spec", "template", "metadata", "annotations", restartAnnotation)
	}
	return nil
}

func (r *reconciliation) restartInProgress() bool {
	return len(r.status.Restarts) > 0 && r.status.Restarts[0].State == v1alpha1.RestartInProgress
}

// updateRestart finishes the restart in progress if the workloads are ready, have failed or have run out of time.
// It returns the time until the restart times out, or 0 if none is in progress any more.
func (r *reconciliation) updateRestart(ctx context.Context, children []observedChild, pending []string) time.Duration {
	if !r.restartInProgress() {
		return 0
	}

	var restarted []observedChild
	unfinished := slices.Clone(pending)
	for _, child := range children {
		action := child.Resource.RestartAction
		switch {
		case action != nil:
			if !action.IsDone(ctx, child.Unstructured, r.status.LastRestart) {
				unfinished = append(unfinished, describe(child.Unstructured)+" has not restarted yet")
			}
			restarted = append(restarted, child)
		case child.Resource.IsExternal():
		case workloadOf(child.Unstructured).rollsOut || isJobFor(child.Unstructured, r.status.LastRestart):
			// Without its Resource, only the status decides. A readyWhen may still be true because of the old Pods.
			restarted = append(restarted, observedChild{Child: graph.Child{Unstructured: child.Unstructured}})
		}
	}
	if len(restarted) == 0 && len(pending) == 0 {
		r.finishRestart(v1alpha1.RestartFailed, "The provider offers no way to restart this instance, so nothing was done.")
		return 0
	}
	health, message := aggregateHealth(restarted, unfinished)

	timeout := time.Duration(cmp.Or(r.graph.Spec.Restarts.TimeoutSeconds, defaultRestartTimeoutSeconds)) * time.Second
	remaining := timeout - time.Since(r.status.Restarts[0].StartedAt.Time)
	switch {
	case health == v1alpha1.HealthHealthy:
		r.finishRestart(v1alpha1.RestartSucceeded, "")
	case health == v1alpha1.HealthDegraded:
		r.finishRestart(v1alpha1.RestartFailed, message)
	case remaining <= 0:
		r.finishRestart(v1alpha1.RestartFailed, fmt.Sprintf("After %s, %s", timeout, message))
	default:
		return remaining
	}
	return 0
}

// isJobFor reports whether a child is a Job that runs anew for a restart request, which its Pod template has in an annotation.
func isJobFor(child *unstructured.Unstructured, request string) bool {
	annotations, _, _ := unstructured.NestedStringMap(child.Object, "spec", "template", "metadata", "annotations")
	return child.GetAPIVersion() == "batch/v1" && slices.Contains(slices.Collect(maps.Values(annotations)), request)
}

// finishRestart gives the restart in progress, if there is one, its final state.
func (r *reconciliation) finishRestart(state v1alpha1.RestartState, message string) {
	if !r.restartInProgress() {
		return
	}
	restart := &r.status.Restarts[0]
	restart.State = state
	restart.Message = fmt.Sprintf("%.1024s", message)
	restart.FinishedAt = new(metav1.Now())

	eventType := corev1.EventTypeNormal
	if state == v1alpha1.RestartFailed {
		eventType = corev1.EventTypeWarning
	}
	r.Eventf(eventType, "Restart"+string(state), "The restart %.63q has %s. %s",
		restart.Request, strings.ToLower(string(state)), message)

	// No version has been chosen for an instance that is being stopped.
	g := r.graph
	if g == nil {
		g = r.catalog.Latest
	}
	r.status.Restarts = trimRestarts(r.status.Restarts, g.Spec.Restarts)
}

// trimRestarts returns the newest finished restarts, as many of each state as the Blueprint keeps.
func trimRestarts(restarts []v1alpha1.Restart, settings v1alpha1.Restarts) []v1alpha1.Restart {
	remaining := map[v1alpha1.RestartState]int32{
		v1alpha1.RestartSucceeded: ptr.Deref(settings.KeepSuccessful, defaultRestartsKept),
		v1alpha1.RestartFailed:    ptr.Deref(settings.KeepFailed, defaultRestartsKept),
	}

	var kept []v1alpha1.Restart
	for _, restart := range restarts {
		if remaining[restart.State] > 0 {
			remaining[restart.State]--
			kept = append(kept, restart)
		}
	}
	return kept
}

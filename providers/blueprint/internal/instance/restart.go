package instance

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
)

// beginRestart takes up a new request. One that an instance is created with is no restart.
func (p *reconciliation) beginRestart() {
	request := p.lifecycle.Restart
	if request == "" || request == p.status.LastRestart {
		return
	}
	if p.status.LastRestart = request; p.status.InstalledVersion == "" {
		return
	}
	p.finishRestart(v1alpha1.RestartFailed, "Another restart was asked for.")
	p.status.Restarts = slices.Insert(p.status.Restarts, 0, v1alpha1.Restart{Request: request, State: v1alpha1.RestartInProgress, StartedAt: metav1.Now()})
	p.Eventf(corev1.EventTypeNormal, "Restarting", "Restarting, as asked for by %q.", request)
}

func (p *reconciliation) restarting() bool {
	return len(p.status.Restarts) > 0 && p.status.Restarts[0].State == v1alpha1.RestartInProgress
}

// followRestart returns the time that a restart in progress has left.
func (p *reconciliation) followRestart(render *graph.Renderer) time.Duration {
	if !p.restarting() {
		return 0
	}
	// It goes by kstatus alone: a readyWhen may well be true of the old Pods.
	var rolling []graph.Child
	for _, child := range render.Children {
		if workloadOf(child.Unstructured).rolls {
			rolling = append(rolling, graph.Child{Unstructured: child.Unstructured})
		}
	}
	timeout := time.Duration(cmp.Or(p.graph.Spec.Restarts.TimeoutSeconds, 600)) * time.Second
	left := timeout - time.Since(p.status.Restarts[0].StartedAt.Time)
	switch health, why := healthOf(rolling, render.Pending); {
	case health == v1alpha1.HealthHealthy:
		p.finishRestart(v1alpha1.RestartSucceeded, "")
	case health == v1alpha1.HealthDegraded:
		p.finishRestart(v1alpha1.RestartFailed, why)
	case left <= 0:
		p.finishRestart(v1alpha1.RestartFailed, fmt.Sprintf("After %s, %s", timeout, why))
	default:
		return left
	}
	return 0
}

func (p *reconciliation) finishRestart(state v1alpha1.RestartState, message string) {
	if !p.restarting() {
		return
	}
	last := &p.status.Restarts[0]
	last.State, last.Message, last.FinishedAt = state, fmt.Sprintf("%.1024s", message), new(metav1.Now())
	eventType := map[bool]string{true: corev1.EventTypeWarning, false: corev1.EventTypeNormal}[state == v1alpha1.RestartFailed]
	p.Eventf(eventType, "Restart"+string(state), "The restart %.63q has %s. %s", last.Request, strings.ToLower(string(state)), message)

	settings := cmp.Or(p.graph, p.catalog.Latest).Spec.Restarts
	room := map[v1alpha1.RestartState]int32{v1alpha1.RestartSucceeded: ptr.Deref(settings.KeepSuccessful, 3), v1alpha1.RestartFailed: ptr.Deref(settings.KeepFailed, 3)}
	var kept []v1alpha1.Restart
	for _, restart := range p.status.Restarts {
		if room[restart.State]--; room[restart.State] >= 0 {
			kept = append(kept, restart)
		}
	}
	p.status.Restarts = kept
}

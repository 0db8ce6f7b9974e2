package instance

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
)

// maxCauses is how many children, resources or fields a message names.
const maxCauses = 3

var podKind = schema.GroupKind{Kind: "Pod"}

// An observedChild has all that the health of a child is judged by.
type observedChild struct {
	graph.Child
	// awaitsStatus is set if the child has no status, although its kind has the status subresource.
	awaitsStatus bool
	// droppedFields are those of its template that its server has not stored.
	droppedFields []string
}

func (r *reconciliation) observe(children []graph.Child) ([]observedChild, error) {
	var all []observedChild
	for _, child := range children {
		observed := observedChild{Child: child, droppedFields: r.droppedFields[child.Unstructured]}
		status, _ := child.Object["status"].(map[string]any)
		isJudgedByStatus := len(child.Resource.ReadyWhen) == 0 && !child.Resource.IsExternal()
		if isJudgedByStatus && len(status) == 0 && !clientgoscheme.Scheme.Recognizes(child.Resource.Kind) {
			var err error
			observed.awaitsStatus, err = r.hasStatusSubresource(child.Resource)
			if err != nil {
				return nil, err
			}
		}
		all = append(all, observed)
	}
	return all, nil
}

func describe(obj *unstructured.Unstructured) string {
	return fmt.Sprintf("%s %q", obj.GetKind(), obj.GetName())
}

// joinSome joins the first maxCauses of the parts, and says how many more there are.
func joinSome(parts []string, separator string) string {
	if omitted := len(parts) - maxCauses; omitted > 0 {
		parts = append(slices.Clone(parts[:maxCauses]), fmt.Sprintf("and %d more", omitted))
	}
	return strings.Join(parts, separator)
}

// judgeStatus is kstatus, with corrections. kstatus tells whether an object has been acted on, and so reports Current
// for a running Job, a failed Pod, and an object without a status.
func judgeStatus(child observedChild) (kstatus.Status, string) {
	result, err := kstatus.Compute(child.Unstructured)
	if err != nil {
		return kstatus.InProgressStatus, "its status cannot be read"
	}
	kind := child.GroupVersionKind().GroupKind()
	switch {
	case child.awaitsStatus:
		return kstatus.InProgressStatus, "it has no status yet"
	case kind == graph.JobKind && !hasFinished(child.Unstructured):
		return kstatus.InProgressStatus, "it has not finished"
	case kind == podKind && decode[corev1.PodStatus](child.Unstructured, "status").Phase == corev1.PodFailed:
		return kstatus.FailedStatus, "its phase is Failed"
	case hasOutdatedReady(child.Unstructured):
		return kstatus.InProgressStatus, "its Ready condition is about an earlier spec"
	default:
		return result.Status, result.Message
	}
}

func hasOutdatedReady(obj *unstructured.Unstructured) bool {
	field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "status", "conditions")
	conditions, _ := field.([]any)
	for _, item := range conditions {
		condition, _ := item.(map[string]any)
		observed, _ := condition["observedGeneration"].(int64)
		if condition["type"] == "Ready" && observed > 0 && observed < obj.GetGeneration() {
			return true
		}
	}
	return false
}

// childHealth returns the health of one child and, unless that is Healthy, the cause.
// If the child's resource has readyWhen, that decides whether it is ready. Otherwise its status decides.
func childHealth(child observedChild) (v1alpha1.Health, string) {
	name := describe(child.Unstructured)
	resource := cmp.Or(child.Resource, &graph.Resource{})
	if len(child.droppedFields) > 0 {
		fields := joinSome(child.droppedFields, ", ")
		if resource.Sensitive {
			fields = "a field" // The keys of a map may come from a Secret.
		}
		return v1alpha1.HealthDegraded, fmt.Sprintf("%s lacks %.300s, which its server has dropped as unknown", name, fields)
	}

	status, message := judgeStatus(child)
	hasReadyWhen := len(resource.ReadyWhen) > 0
	ready := status == kstatus.CurrentStatus
	if hasReadyWhen || resource.IsExternal() {
		ready = !child.NotReady
	}
	switch {
	case ready:
		return v1alpha1.HealthHealthy, ""
	case status == kstatus.FailedStatus:
		return v1alpha1.HealthDegraded, fmt.Sprintf("%s has failed: %.200s", name, message)
	case hasReadyWhen:
		return v1alpha1.HealthProgressing, name + " is not ready"
	default:
		return v1alpha1.HealthProgressing, fmt.Sprintf("%s is not ready: %.200s", name, message)
	}
}

// aggregateHealth returns the health of an instance, given its children and its pending resources,
// and a message that names the worst causes first.
func aggregateHealth(children []observedChild, pending []string) (v1alpha1.Health, string) {
	var failed, notReady []string
	for _, child := range children {
		health, cause := childHealth(child)
		switch health {
		case v1alpha1.HealthDegraded:
			failed = append(failed, cause)
		case v1alpha1.HealthProgressing:
			notReady = append(notReady, cause)
		}
	}

	causes := slices.Concat(failed, notReady, pending)
	if len(causes) == 0 {
		return v1alpha1.HealthHealthy, "All children are ready."
	}
	message := joinSome(causes, "; ") + "."

	if len(failed) > 0 {
		return v1alpha1.HealthDegraded, message
	}
	return v1alpha1.HealthProgressing, message
}

// resourceStates returns status.lifecycle, or nil if every resource is Healthy. The worst child decides for its resource.
func resourceStates(g *graph.Graph, children []observedChild, pendingIDs []string) *v1alpha1.LifecycleStatus {
	byResource := map[*graph.Resource][]observedChild{}
	for _, child := range children {
		byResource[child.Resource] = append(byResource[child.Resource], child)
	}

	states := map[string]string{}
	for _, resource := range g.Resources {
		ofResource := byResource[resource]
		health, _ := aggregateHealth(ofResource, nil)
		switch {
		case slices.Contains(pendingIDs, resource.ID):
			states[resource.ID] = "Waiting"
		case len(ofResource) == 0:
			states[resource.ID] = "Absent"
		case health != v1alpha1.HealthHealthy:
			states[resource.ID] = string(health)
		}
	}
	if len(states) == 0 {
		return nil
	}
	return &v1alpha1.LifecycleStatus{Resources: states}
}

// setHealthFromExisting sets the health of an instance that could not be rendered, from the children that exist.
// It never reports Healthy, because it does not know whether a child is missing.
func (r *reconciliation) setHealthFromExisting(ctx context.Context) {
	existing, err := r.listChildren(ctx, anyKind)
	var children []observedChild
	for _, child := range existing {
		children = append(children, observedChild{Child: graph.Child{Unstructured: child.Unstructured}})
	}
	health, _ := aggregateHealth(children, nil)

	switch {
	case r.status.InstalledVersion == "":
		r.status.Health = v1alpha1.HealthProgressing
	case err != nil || health == v1alpha1.HealthHealthy:
		r.status.Health = v1alpha1.HealthUnknown
	default:
		r.status.Health = health
	}
}

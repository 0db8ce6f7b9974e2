package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
)

// maxCauses is how many unhealthy children and pending resources a message names.
const maxCauses = 3

// childHealth returns the health of one child and, unless that is Healthy, the cause.
// If the child's resource has readyWhen, that decides whether it is ready. Otherwise kstatus decides.
func childHealth(child graph.Child) (v1alpha1.Health, string) {
	result, err := kstatus.Compute(child.Unstructured)
	if err != nil {
		result = &kstatus.Result{Status: kstatus.InProgressStatus, Message: "its status cannot be read"}
	}

	ready := result.Status == kstatus.CurrentStatus
	hasReadyWhen := child.Resource != nil && len(child.Resource.ReadyWhen) > 0
	if hasReadyWhen {
		ready = !child.NotReady
	}
	if ready {
		return v1alpha1.HealthHealthy, ""
	}

	name := fmt.Sprintf("%s %q", child.GetKind(), child.GetName())
	switch {
	case result.Status == kstatus.FailedStatus:
		return v1alpha1.HealthDegraded, fmt.Sprintf("%s has failed: %.200s", name, result.Message)
	case hasReadyWhen:
		return v1alpha1.HealthProgressing, name + " is not ready"
	default:
		return v1alpha1.HealthProgressing, fmt.Sprintf("%s is not ready: %.200s", name, result.Message)
	}
}

// aggregateHealth returns the health of an instance, given its children and its pending resources,
// and a message that names the worst causes first.
func aggregateHealth(children []graph.Child, pending []string) (v1alpha1.Health, string) {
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
	if omitted := len(causes) - maxCauses; omitted > 0 {
		causes = append(causes[:maxCauses], fmt.Sprintf("and %d more", omitted))
	}
	message := strings.Join(causes, "; ") + "."

	if len(failed) > 0 {
		return v1alpha1.HealthDegraded, message
	}
	return v1alpha1.HealthProgressing, message
}

// setHealthFromExisting sets the health of an instance that could not be rendered, from the children that exist.
// It never reports Healthy, because it does not know whether a child is missing.
func (r *reconciliation) setHealthFromExisting(ctx context.Context) {
	existing, err := r.listChildren(ctx, anyKind)
	var children []graph.Child
	for _, child := range existing {
		children = append(children, graph.Child{Unstructured: child.Unstructured})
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

// MarkUnknown sets the health of one tenant's instances to Unknown, if the Blueprint has spec.unknownOnShutdown.
// It is called when this replica shuts down and no other replica takes the tenant over.
func (s *Service) MarkUnknown(ctx context.Context, c client.Client) error {
	catalog := s.Catalog()
	if catalog == nil || !catalog.Latest.Spec.UnknownOnShutdown {
		return nil
	}

	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(catalog.Latest.Kind)
	errs := []error{c.List(ctx, list)}
	for _, instance := range list.Items {
		errs = append(errs, markInstanceUnknown(ctx, c, &instance))
	}
	return errors.Join(errs...)
}

func markInstanceUnknown(ctx context.Context, c client.Client, instance *unstructured.Unstructured) error {
	status := decode[v1alpha1.InstanceStatus](instance, "status")
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type:               "Ready",
		Status:             metav1.ConditionUnknown,
		Reason:             "ProviderStopped",
		Message:            "The provider is not running.",
		ObservedGeneration: status.ObservedGeneration,
	})

	patch, err := json.Marshal(map[string]v1alpha1.InstanceStatus{
		"status": {Health: v1alpha1.HealthUnknown, Conditions: status.Conditions},
	})
	if err != nil {
		return err
	}
	err = c.Status().Patch(ctx, instance, client.RawPatch(types.MergePatchType, patch))
	return client.IgnoreNotFound(err)
}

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
	"github.com/bindery-kcp/bindery/runtime"
)

// judge returns the health of one child, and why it is not Healthy.
func childHealth(child graph.Child) (v1alpha1.Health, string) {
	what := fmt.Sprintf("%s %q", child.GetKind(), child.GetName())
	result, err := kstatus.Compute(child.Unstructured)
	if err != nil {
		result = &kstatus.Result{Status: kstatus.InProgressStatus, Message: "its status cannot be read"}
	}
	ruled := child.Resource != nil && len(child.Resource.ReadyWhen) > 0
	switch {
	case ruled && !child.Unready, !ruled && result.Status == kstatus.CurrentStatus:
		return v1alpha1.HealthHealthy, ""
	case result.Status == kstatus.FailedStatus:
		return v1alpha1.HealthDegraded, fmt.Sprintf("%s has failed: %.200s", what, result.Message)
	case ruled:
		return v1alpha1.HealthProgressing, what + " is not ready"
	}
	return v1alpha1.HealthProgressing, fmt.Sprintf("%s is not ready: %.200s", what, result.Message)
}

func healthOf(children []graph.Child, pending []string) (v1alpha1.Health, string) {
	const most = 3
	var failed, unready []string
	for _, child := range children {
		switch health, why := childHealth(child); health {
		case v1alpha1.HealthDegraded:
			failed = append(failed, why)
		case v1alpha1.HealthProgressing:
			unready = append(unready, why)
		}
	}
	causes := slices.Concat(failed, unready, pending)
	if len(causes) == 0 {
		return v1alpha1.HealthHealthy, "All children are ready."
	}
	if len(causes) > most {
		causes = append(causes[:most], fmt.Sprintf("and %d more", len(causes)-most))
	}
	return map[bool]v1alpha1.Health{true: v1alpha1.HealthDegraded, false: v1alpha1.HealthProgressing}[len(failed) > 0], strings.Join(causes, "; ") + "."
}

// judgeStored is for an instance that cannot be rendered. Without knowing which children it should have, it cannot call it healthy.
func (p *reconciliation) setHealthFromExisting(ctx context.Context) {
	found, err := p.children(ctx, nil)
	var children []graph.Child
	for _, child := range found {
		children = append(children, graph.Child{Unstructured: child.Unstructured})
	}
	switch p.status.Health, _ = healthOf(children, nil); {
	case p.status.InstalledVersion == "":
		p.status.Health = v1alpha1.HealthProgressing
	case err != nil || p.status.Health == v1alpha1.HealthHealthy:
		p.status.Health = v1alpha1.HealthUnknown
	}
}

// Abandon is one tenant's share of a shutdown after which nobody watches its instances.
func (s *Service) MarkUnknown(ctx context.Context, _ runtime.Tenant, c client.Client) error {
	catalog := s.Catalog()
	if catalog == nil || !catalog.Latest.Spec.UnknownOnShutdown {
		return nil
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(catalog.Latest.Kind)
	errs := []error{c.List(ctx, list)}
	for _, item := range list.Items {
		status := decode[v1alpha1.InstanceStatus](&item, "status")
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: "Ready", Status: metav1.ConditionUnknown, Reason: "ProviderStopped", Message: "The provider is not running.", ObservedGeneration: status.ObservedGeneration,
		})
		patch, err := json.Marshal(map[string]v1alpha1.InstanceStatus{"status": {Health: v1alpha1.HealthUnknown, Conditions: status.Conditions}})
		errs = append(errs, err, client.IgnoreNotFound(c.Status().Patch(ctx, &item, client.RawPatch(types.MergePatchType, patch))))
	}
	return errors.Join(errs...)
}

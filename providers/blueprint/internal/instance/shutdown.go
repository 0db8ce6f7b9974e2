package instance

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
)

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

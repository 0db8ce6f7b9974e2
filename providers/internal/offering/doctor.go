package offering

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/pkg/provider"
)

// An offerList has what ReadyCheck reads of Blueprints and of SyncedResources.
type offerList struct {
	Items []struct {
		metav1.ObjectMeta `json:"metadata"`
		Status            struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	} `json:"items"`
}

// ReadyCheck returns a check for "bindery doctor", which fails if an object of the given kind is not ready.
func ReadyCheck(kind schema.GroupVersionKind) provider.Check {
	return provider.Check{
		Name:            kind.Kind + "s are ready",
		Run:             func(ctx context.Context, cfg *rest.Config) error { return checkReady(ctx, cfg, kind) },
		SkipIfForbidden: true,
	}
}

func checkReady(ctx context.Context, cfg *rest.Config, kind schema.GroupVersionKind) error {
	c, err := client.New(cfg, client.Options{})
	if err != nil {
		return err
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind)
	err = c.List(ctx, list)
	if meta.IsNoMatchError(err) {
		return nil // The provider has never run in this workspace.
	}
	if err != nil {
		return err
	}
	var offers offerList
	if err := kruntime.DefaultUnstructuredConverter.FromUnstructured(list.UnstructuredContent(), &offers); err != nil {
		return err
	}

	var notReady []string
	for _, offer := range offers.Items {
		ready := meta.FindStatusCondition(offer.Status.Conditions, "Ready")
		switch {
		case offer.DeletionTimestamp != nil:
		case ready == nil:
			notReady = append(notReady, offer.Name+` has no status, so start "serve" or read its log`)
		case ready.Status != metav1.ConditionTrue:
			notReady = append(notReady, fmt.Sprintf("%s is %s: %.300s", offer.Name, ready.Reason, ready.Message))
		}
	}
	if len(notReady) > 0 {
		return fmt.Errorf("the %s %s", kind.Kind, strings.Join(notReady, "; the "+kind.Kind+" "))
	}
	return nil
}

package blueprint

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
)

// checkBlueprints is the provider's check for "bindery doctor". It fails if a Blueprint is not ready.
func checkBlueprints(ctx context.Context, cfg *rest.Config) error {
	scheme := kruntime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return err
	}
	c, err := client.New(cfg, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	var blueprints v1alpha1.BlueprintList
	err = c.List(ctx, &blueprints)
	if meta.IsNoMatchError(err) {
		return nil // The provider has never run in this workspace.
	}
	if err != nil {
		return err
	}

	var notReady []string
	for _, blueprint := range blueprints.Items {
		ready := meta.FindStatusCondition(blueprint.Status.Conditions, "Ready")
		switch {
		case blueprint.DeletionTimestamp != nil:
		case ready == nil:
			notReady = append(notReady, blueprint.Name+` has no status, so start "serve" or read its log`)
		case ready.Status != metav1.ConditionTrue:
			notReady = append(notReady, fmt.Sprintf("%s is %s: %.300s", blueprint.Name, ready.Reason, ready.Message))
		}
	}
	if len(notReady) > 0 {
		return fmt.Errorf("the Blueprint %s", strings.Join(notReady, "; the Blueprint "))
	}
	return nil
}

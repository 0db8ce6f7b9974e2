package tenancy

import (
	"context"
	"fmt"
	"strings"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/command"
	"github.com/bindery-kcp/bindery/providers/tenancy/internal/tenants"
)

// checkQuotas is a check for "bindery doctor". It fails if a Plan has a quota key that is sure to limit nothing.
func checkQuotas(ctx context.Context, cfg *rest.Config) error {
	c, err := command.NewClient(cfg, v1alpha1.AddToScheme, apisv1alpha1.AddToScheme)
	if err != nil {
		return err
	}
	var plans v1alpha1.PlanList
	if err := c.List(ctx, &plans); err != nil && !meta.IsNoMatchError(err) {
		return err
	}
	var exports apisv1alpha1.APIExportList
	_ = c.List(ctx, &exports) // Without the exports, only the keys of the core group are checked.

	var mistakes []string
	for _, plan := range plans.Items {
		keys := tenants.UncountableKeys(&plan.Spec, func(resource schema.GroupResource) bool { return mayExist(resource, exports.Items) })
		if len(keys) > 0 {
			mistakes = append(mistakes, fmt.Sprintf("%s in the Plan %s", strings.Join(keys, ", "), plan.Name))
		}
	}
	if len(mistakes) > 0 {
		return fmt.Errorf("these keys limit nothing: %s; write count/PLURAL or count/PLURAL.GROUP", strings.Join(mistakes, "; "))
	}
	return nil
}

// mayExist returns false if the exports offer the resource's group, but not the resource. Other groups may come from anywhere.
func mayExist(resource schema.GroupResource, exports []apisv1alpha1.APIExport) bool {
	offersGroup := false
	for _, export := range exports {
		for _, name := range export.Spec.LatestResourceSchemas {
			_, offered, _ := strings.Cut(name, ".") // A schema is named <prefix>.<plural>.<group>.
			if offered == resource.String() {
				return true
			}
			offersGroup = offersGroup || schema.ParseGroupResource(offered).Group == resource.Group
		}
	}
	return !offersGroup
}

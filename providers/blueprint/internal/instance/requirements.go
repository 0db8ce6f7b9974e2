package instance

import (
	"context"
	"fmt"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/runtime"
)

// meet finds the instance that a requirement asks for. Its status is the same tenant's input.
func (p *reconciliation) resolveRequirement(ctx context.Context, render *graph.Renderer, r graph.Requirement) error {
	name, err := render.RequiredName(r)
	if err != nil {
		return err
	}
	wanted := "an instance of " + r.Blueprint
	if name != "" {
		wanted = fmt.Sprintf("the instance %.253q of %s", name, r.Blueprint)
	}
	unmet := func(format string, args ...any) error {
		return waiting("RequirementNotMet", "It needs %s in this namespace, %s.", wanted, fmt.Sprintf(format, args...))
	}
	kind, offered := p.catalog.Required[r.Blueprint]
	if !offered {
		return unmet("which the provider does not offer now")
	}
	c, err := p.manager.TenantClient(runtime.Tenant{Export: r.Blueprint, Cluster: p.Tenant.Cluster})
	if err != nil {
		return unmet("and so a binding of that export")
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind)
	if err := c.List(ctx, list, client.InNamespace(p.Object.GetNamespace())); err != nil {
		return err
	}
	err = unmet("and there is none")
	for _, other := range list.Items {
		status := decode[v1alpha1.InstanceStatus](&other, "status")
		switch installed, errVersion := semver.NewVersion(status.InstalledVersion); {
		case name != "" && other.GetName() != name || other.GetDeletionTimestamp() != nil:
		case errVersion == nil && r.Range != nil && !r.Range.Check(installed):
			err = unmet("at a version %s, and %q has %s", r.Version, other.GetName(), installed)
		case errVersion != nil || !meta.IsStatusConditionTrue(status.Conditions, "Ready"):
			err = unmet("and %q is not ready", other.GetName())
		default:
			render.SetRequired(r, &other)
			return nil
		}
	}
	return err
}

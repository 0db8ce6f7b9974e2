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
	"github.com/bindery-kcp/bindery/providers/internal/untyped"
	"github.com/bindery-kcp/bindery/runtime"
)

// resolveRequirement finds the instance that satisfies a requirement, and passes it to the renderer.
// It trusts that instance's status, which the tenant can write, because only the same tenant is affected.
func (r *reconciliation) resolveRequirement(ctx context.Context, renderer *graph.Renderer, required graph.Requirement) error {
	name, err := renderer.RequiredName(required)
	if err != nil {
		return err
	}

	kind, inService := r.catalog.RequiredKinds[required.Blueprint]
	if !inService {
		return requirementNotMet(required, name, "which the provider does not offer now")
	}
	c, err := r.manager.TenantClient(runtime.Tenant{Export: required.Blueprint, Cluster: r.Tenant.Cluster})
	if err != nil {
		return requirementNotMet(required, name, "and so a binding of that export")
	}

	candidates := &unstructured.UnstructuredList{}
	candidates.SetGroupVersionKind(kind)
	namespace := r.Object.GetNamespace()
	if untyped.IsClusterScoped(c, untyped.NewObject(kind)) {
		namespace = ""
	}
	if err := c.List(ctx, candidates, client.InNamespace(namespace)); err != nil {
		return err
	}
	match, problem := findRequired(candidates.Items, required, name)
	if match == nil {
		return requirementNotMet(required, name, problem)
	}
	renderer.SetRequired(required, match)
	return nil
}

// findRequired returns the first candidate that satisfies a requirement. If name is not empty, only the candidate
// with that name counts. If none does, it returns the end of a sentence that says what is wrong with the last one.
func findRequired(
	candidates []unstructured.Unstructured, required graph.Requirement, name string,
) (match *unstructured.Unstructured, problem string) {
	problem = "and there is none"
	for _, candidate := range candidates {
		if name != "" && candidate.GetName() != name {
			continue
		}
		if candidate.GetDeletionTimestamp() != nil {
			continue
		}

		status := decode[v1alpha1.InstanceStatus](&candidate, "status")
		version, err := semver.NewVersion(status.InstalledVersion)
		isInstalled := err == nil
		switch {
		case isInstalled && required.Range != nil && !required.Range.Check(version):
			problem = fmt.Sprintf("at a version %s, and %q has %s", required.Version, candidate.GetName(), version)
		case !isInstalled || !meta.IsStatusConditionTrue(status.Conditions, "Ready"):
			problem = fmt.Sprintf("and %q is not ready", candidate.GetName())
		default:
			return &candidate, ""
		}
	}
	return nil, problem
}

// requirementNotMet returns the outcome for an instance that waits for another. problem ends the message.
func requirementNotMet(required graph.Requirement, name, problem string) error {
	wanted := "an instance of " + required.Blueprint
	if name != "" {
		wanted = fmt.Sprintf("the instance %.253q of %s", name, required.Blueprint)
	}
	return waiting("RequirementNotMet", fmt.Sprintf("It needs %s in this namespace, %s.", wanted, problem))
}

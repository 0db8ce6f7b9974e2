package blueprint

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/instance"
)

func describe(ctx context.Context, reader client.Reader) (provider.Describer, error) {
	var revisions v1alpha1.BlueprintRevisionList
	if err := reader.List(ctx, &revisions); err != nil {
		return nil, err
	}
	type version struct{ blueprint, version string }
	blueprints := sets.New[string]()
	backends := map[version]string{}
	for _, revision := range revisions.Items {
		blueprints.Insert(revision.Spec.Blueprint)
		backends[version{revision.Spec.Blueprint, revision.Spec.Version}] = revision.Spec.Backend
	}

	return func(export string, obj *unstructured.Unstructured) provider.Details {
		var details provider.Details
		if !blueprints.Has(export) {
			return details
		}
		details.Version, _, _ = unstructured.NestedString(obj.Object, "status", "installedVersion")
		details.Health, _, _ = unstructured.NestedString(obj.Object, "status", "health")
		details.Backend = cmp.Or(instance.ClaimedBackend(obj), backends[version{export, details.Version}])
		return details
	}, nil
}

package tenant

import (
	"context"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
)

func bindingsAt(c *rest.RESTClient, prefix string) *listwatch.Reflector[*apiBinding] {
	return &listwatch.Reflector[*apiBinding]{
		Client: c, New: listwatch.NewStruct[apiBinding],
		Locate: listwatch.Fixed(listwatch.Collection{Path: prefix + "/apis/apis.kcp.io/v1alpha1/apibindings"}),
	}
}

// Bound asks a virtual workspace which clusters bind its export now. One that may do so counts.
func ListBound(ctx context.Context, c *rest.RESTClient, at endpoint.Address) (sets.Set[logicalcluster.Name], error) {
	items, err := bindingsAt(c, endpoint.Wildcard).ListLive(ctx)
	clusters := sets.New[logicalcluster.Name]()
	for _, item := range items {
		if item.Undecodable != nil {
			clusters.Insert(logicalcluster.From(item.Undecodable))
		} else if b := item.Object; b.Spec.Reference.Export.Name == at.Export && (b.Status.ExportCluster == "" || b.Status.ExportCluster == at.ExportCluster) {
			clusters.Insert(b.Metadata.Annotations.Cluster)
		}
	}
	return clusters, err
}

// Grants asks the server whether a tenant's claim on a resource is in force now.
func ClaimInForceLive(ctx context.Context, t *Tenant, resource schema.GroupResource) (bool, error) {
	items, err := bindingsAt(t.Endpoint.Pool.REST, t.Cluster.Path().RequestPath()).ListLive(ctx)
	return slices.ContainsFunc(items, func(item listwatch.Item[*apiBinding]) bool {
		return item.Undecodable == nil && item.Object.binds(t.Endpoint.Address) && slices.Contains(item.Object.claims(), resource.String())
	}), err
}

package records

import (
	"context"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Get reads one record, and returns nil if there is none. It lists, because the rules for records do not allow a get.
func Get(ctx context.Context, provider client.Reader, namespace, name string) (*corev1.ConfigMap, error) {
	var found corev1.ConfigMapList
	err := provider.List(ctx, &found, client.InNamespace(namespace), client.MatchingFields{"metadata.name": name})
	if err != nil || len(found.Items) == 0 {
		return nil, err
	}
	return &found.Items[0], nil
}

// ExportOf returns the export that a record of either type is about.
func ExportOf(obj client.Object) string {
	record, _ := read[Limit](obj) // Both types have the export under the same key.
	return record.Export
}

// A Snapshot has the records of both types.
type Snapshot struct {
	Placements map[PlacementKey]Placement
	Limits     map[LimitKey]Limit
}

// LimitOf returns false if the tenant has no limit, whether it has a record or not.
func (s Snapshot) LimitOf(key LimitKey) (Limit, bool) {
	limit, hasRecord := s.Limits[key]
	return limit, hasRecord && limit.Limit >= 0
}

// Read lists the records in a namespace of the provider workspace: those about one tenant, or all if cluster is empty.
func Read(ctx context.Context, provider client.Reader, namespace string, cluster logicalcluster.Name) (Snapshot, error) {
	snapshot := Snapshot{Placements: map[PlacementKey]Placement{}, Limits: map[LimitKey]Limit{}}
	for _, recordType := range []string{PlacementType, LimitType} {
		selector := client.MatchingLabels{TypeLabel: recordType}
		if cluster != "" {
			selector[ClusterLabel] = cluster.String()
		}
		var stored corev1.ConfigMapList
		if err := provider.List(ctx, &stored, client.InNamespace(namespace), selector); err != nil {
			return snapshot, err
		}
		for _, configMap := range stored.Items {
			if placement, ok := ReadPlacement(&configMap); ok {
				snapshot.Placements[placement.PlacementKey] = placement
			} else if limit, ok := ReadLimit(&configMap); ok {
				snapshot.Limits[limit.LimitKey] = limit
			}
		}
	}
	return snapshot, nil
}

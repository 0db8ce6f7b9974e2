// Package records defines the ConfigMaps in which a manager records where it has placed tenants' objects, and which
// objects are within a limit. They are in the provider workspace, where tenants cannot write. The commands read them too.
package records

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The labels, the names and the keys of records are stored, and must never change.
const (
	// TypeLabel says which type of record a ConfigMap is.
	TypeLabel = "bindery.dev/record"
	// ClusterLabel has the cluster ID of the tenant that a record is about.
	ClusterLabel = "bindery.dev/cluster"

	// PlacementType and LimitType are values of TypeLabel.
	PlacementType = "placement"
	LimitType     = "limit"

	dataKey = "record.json"
)

// A PlacementKey identifies what is placed together: all that a tenant has of one export in one namespace.
type PlacementKey struct {
	Export  string              `json:"export"`
	Cluster logicalcluster.Name `json:"cluster"`
	// Namespace is empty for the tenant's cluster-scoped objects.
	Namespace string `json:"namespace,omitempty"`
}

// ConfigMapName returns the name of the key's record.
func (k PlacementKey) ConfigMapName() string {
	return nameOf(PlacementType, k.Export, k.Cluster.String(), k.Namespace)
}

// A Placement says in which backend the children of a tenant's objects are.
type Placement struct {
	PlacementKey
	Installation string `json:"installation"`
	Workspace    string `json:"workspace"`
	// Backends has more than one name only if the objects were spread like that before they had a placement.
	Backends []string `json:"backends"`
}

// ConfigMap returns the stored form of the record.
func (p Placement) ConfigMap(namespace string) *corev1.ConfigMap {
	return configMapOf(p, PlacementType, p.Cluster, client.ObjectKey{Namespace: namespace, Name: p.ConfigMapName()})
}

// ReadPlacement returns the record in a ConfigMap. It returns false for any other object, and for nil.
func ReadPlacement(obj client.Object) (Placement, bool) {
	p, ok := read[Placement](obj)
	return p, ok && obj.GetName() == p.ConfigMapName() && len(p.Backends) > 0
}

func nameOf(recordType string, parts ...string) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("bindery-%s-%x", recordType, digest[:16])
}

func configMapOf[T Placement | Limit](record T, recordType string, cluster logicalcluster.Name, key client.ObjectKey) *corev1.ConfigMap {
	text, _ := json.Marshal(record) // Strings, numbers and times of this millennium always encode.
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace,
			Name:      key.Name,
			Labels:    map[string]string{TypeLabel: recordType, ClusterLabel: cluster.String()},
		},
		Data: map[string]string{dataKey: string(text)},
	}
}

func read[T Placement | Limit](obj client.Object) (record T, ok bool) {
	configMap, ok := obj.(*corev1.ConfigMap)
	if !ok || configMap == nil {
		return record, false
	}
	err := json.Unmarshal([]byte(configMap.Data[dataKey]), &record)
	return record, err == nil
}

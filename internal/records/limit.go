package records

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A LimitKey identifies the objects that one limit counts.
type LimitKey struct {
	Export string `json:"export"`
	// Kind has the form "Kind.group".
	Kind string `json:"kind"`
	// Cluster is empty in one record of each kind. The creation of that record marks when the kind got its limit.
	Cluster logicalcluster.Name `json:"cluster,omitempty"`
}

// ConfigMapName returns the name of the key's record.
func (k LimitKey) ConfigMapName() string {
	return nameOf(LimitType, k.Export, k.Kind, k.Cluster.String())
}

// A Limit lists those of a tenant's objects that count against its limit. Only they are reconciled.
type Limit struct {
	LimitKey
	// Limit is negative while the tenant has none. Admitted is then empty.
	Limit int `json:"limit"`
	// Admitted has the IDs of the objects, sorted. Some of them may be gone.
	Admitted []string `json:"admitted,omitempty"`
}

// IDOf returns the entry of Limit.Admitted for an object. It is shorter than a UID, so that more fit into a record.
func IDOf(uid types.UID) string {
	digest := sha256.Sum256([]byte(uid))
	return fmt.Sprintf("%x", digest[:6])
}

// Admits reports whether an object is within the limit.
func (l Limit) Admits(uid types.UID) bool {
	_, isListed := slices.BinarySearch(l.Admitted, IDOf(uid))
	return isListed || l.Limit < 0
}

// ConfigMap returns the stored form of the record.
func (l Limit) ConfigMap(namespace string) *corev1.ConfigMap {
	return configMapOf(l, LimitType, l.Cluster, client.ObjectKey{Namespace: namespace, Name: l.ConfigMapName()})
}

// ReadLimit returns the record in a ConfigMap. It returns false for any other object, and for nil.
func ReadLimit(obj client.Object) (Limit, bool) {
	l, ok := read[Limit](obj)
	return l, ok && obj.GetName() == l.ConfigMapName()
}

package children

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/kcp-dev/logicalcluster/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These marks, and the digests in them, are stored in backends and must never change.
const (
	// OwnerKey is the label of a child that has its Owner's digest, and the annotation that has the Owner.
	OwnerKey = "bindery.dev/owner"
	// tenantKey is the label of a namespace that has its Tenant's digest, and the annotation that has the Tenant.
	tenantKey = "bindery.dev/tenant"
	// These annotations of a namespace are for people.
	workspaceKey, namespaceKey = "bindery.dev/workspace", "bindery.dev/namespace"
)

// A Tenant is a tenant as a backend knows it.
type BackendTenant struct {
	Installation string              `json:"installation"`
	Export       string              `json:"export"`
	Cluster      logicalcluster.Name `json:"cluster"`
}

// An Owner is an object that has children in a backend. It goes by name and not
// by UID, so that an object which is restored from a backup finds them again.
type Owner struct {
	BackendTenant
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// OwnerOf reads a child's annotation. It reports false for an object that is not in its owner's namespace, such as a copy.
func OwnerOf(obj metav1.Object) (owner Owner, ok bool) {
	err := json.Unmarshal([]byte(obj.GetAnnotations()[OwnerKey]), &owner)
	return owner, err == nil && obj.GetNamespace() == owner.BackendNamespace()
}

// BackendNamespace is where the owner's children are.
func (o Owner) BackendNamespace() string {
	return "bindery-" + digest(o.Installation, o.Export, o.Cluster.String(), o.Namespace)
}

func (o Owner) label() string {
	return digest(o.Installation, o.Export, o.Cluster.String(), o.Namespace, o.Kind, o.Name)
}

func (t BackendTenant) label() string { return digest(t.Installation, t.Export, t.Cluster.String()) }

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:16])
}

func text[T Owner | BackendTenant](value T) string {
	data, _ := json.Marshal(value) // It has only strings.
	return string(data)
}

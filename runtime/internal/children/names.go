package children

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
)

// These labels and annotations, and the hashes in them, are stored in backends and must never change.
const (
	// ownerKey is a label of each child, with the hash of its Owner, and an annotation, with the Owner as JSON.
	ownerKey = "bindery.dev/owner"
	// tenantKey is the same pair for a namespace and its BackendTenant.
	tenantKey = "bindery.dev/tenant"
	// workspaceKey and namespaceKey are annotations of a namespace. They name the tenant's workspace and the
	// namespace there that it stands for. A child has namespaceKey too, if that is not its owner's namespace.
	workspaceKey = "bindery.dev/workspace"
	namespaceKey = "bindery.dev/namespace"
)

// A BackendTenant identifies a tenant within a backend, which several Bindery installations may share.
type BackendTenant struct {
	Installation string              `json:"installation"`
	Export       string              `json:"export"`
	Cluster      logicalcluster.Name `json:"cluster"`
}

// NewBackendTenant returns the BackendTenant for a cluster that binds an export. If installation is empty,
// the cluster of the provider workspace is used.
func NewBackendTenant(installation string, export kcpapi.ExportID, cluster logicalcluster.Name) BackendTenant {
	return BackendTenant{
		Installation: cmp.Or(installation, export.Cluster.String()),
		Export:       export.Name,
		Cluster:      cluster,
	}
}

// An Owner identifies a tenant's object that has children in a backend. It has the object's name and not
// its UID, so that an object which is restored from a backup finds its children again.
type Owner struct {
	BackendTenant
	// Kind has the form "Kind.group".
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// OwnerOf returns the owner in a child's annotation. It returns false if there is none, and for an object
// that is not where Bindery would have put it, such as a copy that someone has made.
func OwnerOf(child metav1.Object) (owner Owner, ok bool) {
	if err := json.Unmarshal([]byte(child.GetAnnotations()[ownerKey]), &owner); err != nil {
		return owner, false
	}
	if child.GetNamespace() == "" {
		return owner, strings.HasSuffix(child.GetName(), owner.nameSuffix())
	}
	tenantNamespace := cmp.Or(child.GetAnnotations()[namespaceKey], owner.Namespace)
	return owner, child.GetNamespace() == owner.BackendNamespace() || child.GetNamespace() == owner.NamespaceFor(tenantNamespace)
}

// BackendNamespace returns the namespace of the owner's children. Each namespace of each tenant has its own.
func (o Owner) BackendNamespace() string {
	return o.NamespaceFor(o.Namespace)
}

// NamespaceFor returns the namespace in a backend that stands for one of the tenant's namespaces.
func (t BackendTenant) NamespaceFor(tenantNamespace string) string {
	return "bindery-" + hashOf(t.Installation, t.Export, t.Cluster.String(), tenantNamespace)
}

// nameSuffix ends the name of each of the tenant's cluster-scoped children. It is appended even to a name that ends
// like that already, so no name that one tenant asks for can become another's.
func (t BackendTenant) nameSuffix() string {
	return "-" + t.labelValue()[:16]
}

// namespaceOwnerKind is the Kind of the Owner whose children belong to a backend namespace, not to a tenant's object.
const namespaceOwnerKind = "BackendNamespace.bindery.dev"

// NamespaceOwner returns the Owner of the objects that belong to the counterpart of one of the tenant's namespaces.
func (t BackendTenant) NamespaceOwner(tenantNamespace string) Owner {
	return Owner{BackendTenant: t, Kind: namespaceOwnerKind, Namespace: tenantNamespace}
}

// IsNamespace reports whether the Owner comes from NamespaceOwner.
func (o Owner) IsNamespace() bool { return o.Kind == namespaceOwnerKind }

func (o Owner) labelValue() string {
	return hashOf(o.Installation, o.Export, o.Cluster.String(), o.Namespace, o.Kind, o.Name)
}

func (t BackendTenant) labelValue() string {
	return hashOf(t.Installation, t.Export, t.Cluster.String())
}

// hashOf quotes its parts, so that different lists of parts never give the same input to the hash.
func hashOf(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:16])
}

func annotationValue[T Owner | BackendTenant | WorkspaceOwner](value T) string {
	data, _ := json.Marshal(value) // A struct of strings always encodes.
	return string(data)
}

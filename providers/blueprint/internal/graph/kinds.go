package graph

import (
	"reflect"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/internal/expr"
)

var (
	// workspaceGroups are the API groups of Kubernetes that a kcp workspace serves in full.
	workspaceGroups = sets.New("rbac.authorization.k8s.io", "coordination.k8s.io", "events.k8s.io")
	// workspaceCoreKinds are the kinds of the core group that a kcp workspace serves.
	workspaceCoreKinds = sets.New("ConfigMap", "Secret", "ServiceAccount", "ResourceQuota", "Event", "Namespace")

	// clusterScopedKinds are those among Kubernetes' own kinds. client-go's scheme does not record that.
	clusterScopedKinds = sets.New(
		"Namespace", "Node", "PersistentVolume", "ClusterRole", "ClusterRoleBinding",
		"StorageClass", "CSIDriver", "CSINode", "VolumeAttachment", "VolumeAttributesClass",
		"PriorityClass", "RuntimeClass", "IngressClass", "IPAddress", "ServiceCIDR", "DeviceClass", "ResourceSlice",
		"CertificateSigningRequest", "ClusterTrustBundle", "FlowSchema", "PriorityLevelConfiguration",
		"MutatingWebhookConfiguration", "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding",
		"ValidatingWebhookConfiguration", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
	)

	// apiKinds define APIs. Their names are fixed by those APIs, so they cannot differ from one tenant to the next.
	apiKinds = sets.New(
		schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"},
		schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"},
	)
	// dataKinds are the kinds whose deletion loses data.
	dataKinds = sets.New(
		schema.GroupKind{Kind: "PersistentVolumeClaim"}, schema.GroupKind{Kind: "PersistentVolume"}, schema.GroupKind{Kind: "Namespace"},
	)
)

// JobKind is the kind whose children run once for each rendered template.
var JobKind = schema.GroupKind{Group: "batch", Kind: "Job"}

// servedInWorkspace reports whether a kcp workspace serves one of Kubernetes' built-in kinds.
func servedInWorkspace(kind schema.GroupVersionKind) bool {
	if kind.Group == "" {
		return workspaceCoreKinds.Has(kind.Kind)
	}
	return workspaceGroups.Has(kind.Group)
}

// IsClusterScopedBuiltIn reports whether a kind is one of Kubernetes' own that has no namespace.
func IsClusterScopedBuiltIn(kind schema.GroupVersionKind) bool {
	return clientgoscheme.Scheme.Recognizes(kind) && clusterScopedKinds.Has(kind.Kind)
}

// HoldsData reports whether deleting a child of the resource would lose data, as far as its kind and generate tell.
func (r *Resource) HoldsData() bool {
	return dataKinds.Has(r.Kind.GroupKind()) || len(r.Generate) > 0
}

// resolveKind checks the resource's kind as far as is possible without a server. For one of Kubernetes' built-in
// kinds, and for a kind whose CRD the compiler has, it also sets the child type and the scope.
func (c *compiler) resolveKind(r *Resource) {
	builtin, err := clientgoscheme.Scheme.New(r.Kind)
	switch {
	case apiKinds.Has(r.Kind.GroupKind()):
		c.fail(r.KindField(), "a %s cannot be a resource, since an API is not made for each instance; "+
			"install it in the backend, or offer it as an export", r.Kind.Kind)
	case err == nil:
		r.childType = expr.FromGoType(reflect.TypeOf(builtin))
		r.Scope = v1alpha1.ScopeNamespaced
		if clusterScopedKinds.Has(r.Kind.Kind) {
			r.Scope = v1alpha1.ScopeCluster
		}
		if !r.InBackend() && !servedInWorkspace(r.Kind) {
			c.fail(r.KindField(), "a workspace has no %s; set the target to Backend", r.Kind.Kind)
		}
	case clientgoscheme.Scheme.IsGroupRegistered(r.Kind.Group):
		c.fail(r.KindField(), "the kind %s is unknown in %s", r.Kind.Kind, r.Kind.GroupVersion())
	case r.Kind.GroupKind() == c.Kind.GroupKind() && !r.InBackend():
		c.fail(r.KindField(), "an instance cannot have a resource of its own kind")
	default:
		c.resolveCustomKind(r)
	}

	if r.Scope != "" {
		c.addError(c.CheckScope(r, r.Scope))
	}
}

// resolveCustomKind does nothing for a kind in a group of which the compiler has no CRD.
func (c *compiler) resolveCustomKind(r *Resource) {
	for _, crd := range c.crds {
		for _, version := range crd.Spec.Versions {
			offered := schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind}
			if offered != r.Kind || !version.Served {
				continue
			}
			r.Scope = v1alpha1.Scope(crd.Spec.Scope)
			if version.Schema != nil && version.Schema.OpenAPIV3Schema != nil {
				r.childType = expr.FromCRD(r.Kind.GroupVersion().String()+"."+r.Kind.Kind, version.Schema.OpenAPIV3Schema)
			}
			return
		}
	}
	if slices.ContainsFunc(c.crds, func(crd *apiextensionsv1.CustomResourceDefinition) bool { return crd.Spec.Group == r.Kind.Group }) {
		c.fail(r.KindField(), "none of the given CRDs of %s serves the kind %s in version %s", r.Kind.Group, r.Kind.Kind, r.Kind.Version)
	}
}

// CheckScope returns an error unless a resource may have a kind of the given scope.
func (g *Graph) CheckScope(r *Resource, scope v1alpha1.Scope) error {
	if scope != v1alpha1.ScopeCluster {
		if g.IsClusterScoped() && !r.InBackend() && !r.NamesNamespace() {
			return expr.Errorf(r.contentField()+".metadata", "it needs a namespace, since the instance has none")
		}
		return nil
	}

	switch {
	case !r.InBackend():
		return nil
	case r.IsExternal() || r.ID == "":
		return expr.Errorf(r.KindField(), "%s is cluster-scoped, and so is in no tenant's namespace of the backend", r.Kind.Kind)
	case r.Kind.GroupKind() == schema.GroupKind{Kind: "Namespace"}:
		return expr.Errorf(r.KindField(), "Bindery creates the namespaces in a backend; name one in a template's metadata.namespace")
	case !r.AllowClusterScoped:
		return expr.Errorf(r.KindField(), "%s is cluster-scoped, so it can affect the whole backend; "+
			"to consent to that, set allowClusterScoped on the resource", r.Kind.Kind)
	default:
		return nil
	}
}

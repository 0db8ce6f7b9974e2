package fakekcp

import (
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// served holds the resources of every Server, by group version.
var served = map[string][]metav1.APIResource{
	"v1": {
		{Name: "configmaps", Kind: "ConfigMap", Namespaced: true},
		{Name: "events", Kind: "Event", Namespaced: true},
		{Name: "namespaces", Kind: "Namespace"},
		{Name: "secrets", Kind: "Secret", Namespaced: true},
	},
	"apis.kcp.io/v1alpha1": {
		{Name: "apibindings", Kind: "APIBinding"},
		{Name: "apiexportendpointslices", Kind: "APIExportEndpointSlice"},
		{Name: "apiexports", Kind: "APIExport"},
	},
	"coordination.k8s.io/v1":  {{Name: "leases", Kind: "Lease", Namespaced: true}},
	"core.kcp.io/v1alpha1":    {{Name: "logicalclusters", Kind: "LogicalCluster"}},
	"tenancy.kcp.io/v1alpha1": {{Name: "workspaces", Kind: "Workspace"}},
	"example.com/v1": {
		{Name: "widgets/status", Kind: "Widget", Namespaced: true},
		{Name: "widgets", Kind: "Widget", Namespaced: true},
	},
}

// discovery returns the document for /api, /apis, or one group version below them.
func discovery(root, groupVersion string) (runtime.Object, error) {
	if groupVersion != "" {
		if served[groupVersion] == nil {
			return nil, statusError(http.StatusNotFound)
		}
		return &metav1.APIResourceList{GroupVersion: groupVersion, APIResources: served[groupVersion]}, nil
	}
	if root == "api" {
		return &metav1.APIVersions{Versions: []string{"v1"}}, nil
	}
	groups := &metav1.APIGroupList{}
	for groupVersion := range served {
		if group, version, isNamed := strings.Cut(groupVersion, "/"); isNamed {
			versions := []metav1.GroupVersionForDiscovery{{GroupVersion: groupVersion, Version: version}}
			groups.Groups = append(groups.Groups, metav1.APIGroup{Name: group, Versions: versions})
		}
	}
	return groups, nil
}

func kindOf(groupVersion, resource string) schema.GroupVersionKind {
	for _, candidate := range served[groupVersion] {
		if candidate.Name == resource {
			return schema.FromAPIVersionAndKind(groupVersion, candidate.Kind)
		}
	}
	return schema.GroupVersionKind{}
}

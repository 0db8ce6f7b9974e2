package kcpfake

import (
	"maps"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// kinds lists what discovery serves in each group version. Widget is the kind that tests export.
var kinds = map[string][]string{
	"v1":                           {"Secret", "ConfigMap"},
	"apis.kcp.io/v1alpha1":         {"APIExport", "APIBinding", "APIResourceSchema", "APIExportEndpointSlice"},
	"apis.kcp.io/v1alpha2":         {"APIExport", "APIBinding"},
	"apiextensions.k8s.io/v1":      {"CustomResourceDefinition"},
	"authentication.k8s.io/v1":     {"SelfSubjectReview"},
	"authorization.k8s.io/v1":      {"SelfSubjectAccessReview"},
	"coordination.k8s.io/v1":       {"Lease"},
	"core.kcp.io/v1alpha1":         {"LogicalCluster"},
	"example.com/v1":               {"Widget"},
	"rbac.authorization.k8s.io/v1": {"ClusterRole", "ClusterRoleBinding"},
	"tenancy.kcp.io/v1alpha1":      {"Workspace"},
}

var namespacedKinds = sets.New("Secret", "ConfigMap", "Lease", "Widget")

func plural(kind string) string { return strings.ToLower(kind) + "s" }

// discover answers a path of the form api, or apis[/GROUP[/VERSION]].
func (s *Server) discover(segments []string) (any, error) {
	if len(segments) == 1 && segments[0] == "api" {
		return metav1.APIVersions{Versions: []string{"v1"}}, nil
	}
	groups := s.groups()
	if len(segments) == 1 {
		return metav1.APIGroupList{Groups: groups}, nil
	}

	for _, group := range groups {
		if len(segments) == 2 && group.Name == segments[1] {
			return group, nil
		}
	}
	if groupVersion := path.Join(segments[1:]...); s.serves(groupVersion) {
		list := metav1.APIResourceList{GroupVersion: groupVersion}
		for _, kind := range kinds[groupVersion] {
			resource := metav1.APIResource{Name: plural(kind), Kind: kind, Namespaced: namespacedKinds.Has(kind)}
			list.APIResources = append(list.APIResources, resource)
		}
		return list, nil
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{}, path.Join(segments...))
}

func (s *Server) serves(groupVersion string) bool {
	if groupVersion == "apis.kcp.io/v1alpha2" {
		return s.V1alpha2
	}
	return kinds[groupVersion] != nil
}

func (s *Server) groups() []metav1.APIGroup {
	var groups []metav1.APIGroup
	for _, groupVersion := range slices.Sorted(maps.Keys(kinds)) {
		name, version, isNamed := strings.Cut(groupVersion, "/")
		if !isNamed || !s.serves(groupVersion) {
			continue
		}
		if len(groups) == 0 || groups[len(groups)-1].Name != name {
			groups = append(groups, metav1.APIGroup{Name: name})
		}
		group := &groups[len(groups)-1]
		group.Versions = append(group.Versions, metav1.GroupVersionForDiscovery{GroupVersion: groupVersion, Version: version})
	}
	return groups
}

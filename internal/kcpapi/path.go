package kcpapi

import (
	"fmt"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/kcp-dev/sdk/apis/core"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PathOf returns the workspace path in obj's kcp.io/path annotation. It is empty if kcp has not set one.
func PathOf(obj metav1.Object) logicalcluster.Path {
	return logicalcluster.NewPath(obj.GetAnnotations()[core.LogicalClusterPathAnnotationKey])
}

// ValidatePath returns an error unless path names exactly one workspace.
func ValidatePath(path logicalcluster.Path) error {
	if !path.IsValid() || path == logicalcluster.Wildcard {
		return fmt.Errorf("%q is not a workspace path; use lower-case names joined by colons, such as root:provider", path)
	}
	return nil
}

// PathTrust says what is known about the path that a workspace shows. The workspace's own administrator can edit
// the annotation that it comes from.
type PathTrust uint8

const (
	// PathUnchecked means that nobody has asked kcp yet.
	PathUnchecked PathTrust = iota
	// PathUnconfirmed means that the credentials cannot find out where the path leads.
	PathUnconfirmed
	// PathConfirmed means that the path leads to the workspace.
	PathConfirmed
	// PathRefuted means that the path leads to another workspace, or to none.
	PathRefuted
)

// CheckPathSyntax returns what can be said about a cluster's path without a request, or else PathUnchecked.
func CheckPathSyntax(path logicalcluster.Path, cluster logicalcluster.Name) PathTrust {
	first, _, hasParent := strings.Cut(path.String(), ":")
	switch {
	case !hasParent && first != cluster.String():
		return PathRefuted // A single name is a cluster ID.
	case cluster == core.RootCluster && !hasParent:
		return PathConfirmed
	case first != core.RootCluster.String() && first != "user":
		// A path that starts with a cluster ID may lead to the workspace, but does not show its place under root.
		return PathUnconfirmed
	default:
		return PathUnchecked
	}
}

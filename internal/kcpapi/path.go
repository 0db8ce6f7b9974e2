package kcpapi

import (
	"fmt"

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

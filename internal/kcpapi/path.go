package kcpapi

import (
	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"github.com/kcp-dev/sdk/apis/core"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PathOf returns the workspace path that kcp has written on obj, if any.
func PathOf(obj metav1.Object) logicalcluster.Path {
	return logicalcluster.NewPath(obj.GetAnnotations()[core.LogicalClusterPathAnnotationKey])
}

// RefersTo reports whether a reference made in export's own workspace means
// that export, and not one of the same name elsewhere.
func RefersTo(ref apisv1alpha1.ExportBindingReference, export metav1.Object) bool {
	return ref.Name == export.GetName() &&
		(ref.Path == "" || ref.Path == PathOf(export).String() || ref.Path == logicalcluster.From(export).String())
}

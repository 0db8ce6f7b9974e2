// Package v1alpha1 is the API of the volumes example.
//
// +kubebuilder:object:generate=true
// +groupName=volumes.example.com
package v1alpha1

import (
	"embed"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is that of Volume.
var GroupVersion = schema.GroupVersion{Group: "volumes.example.com", Version: "v1alpha1"}

// CRDs holds the generated definition of Volume.
//
//go:embed *.yaml
var CRDs embed.FS

// AddToScheme registers Volume.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Volume{}, &VolumeList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// Volume asks for a disk in the provider's cloud.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
type Volume struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   VolumeSpec   `json:"spec"`
	Status VolumeStatus `json:"status,omitempty"`
}

// VolumeSpec is what the tenant asks for.
type VolumeSpec struct {
	// SizeGiB is the size of the disk.
	//
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	SizeGiB int32 `json:"sizeGiB"`
}

// VolumeStatus is what the provider has done.
type VolumeStatus struct {
	// DiskID is the ID that the cloud has given the disk.
	DiskID string `json:"diskID,omitempty"`
	// ObservedGeneration is the generation that the status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions has Ready, which is true while the disk exists.
	//
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// VolumeList is a list of Volumes.
//
// +kubebuilder:object:root=true
type VolumeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Volume `json:"items"`
}

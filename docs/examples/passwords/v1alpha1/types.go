// Package v1alpha1 is the API of the passwords example.
//
// +kubebuilder:object:generate=true
// +groupName=passwords.example.com
package v1alpha1

import (
	"embed"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is that of Password.
var GroupVersion = schema.GroupVersion{Group: "passwords.example.com", Version: "v1alpha1"}

// CRDs holds the generated definition of Password.
//
//go:embed *.yaml
var CRDs embed.FS

// AddToScheme registers Password.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Password{}, &PasswordList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// Password asks for a Secret of the same name, with a random value under the key "password".
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Secret,type=string,JSONPath=`.status.secretName`
// +kubebuilder:printcolumn:name=Rotated,type=date,JSONPath=`.status.rotatedAt`
type Password struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:default={}
	Spec   PasswordSpec   `json:"spec,omitempty"`
	Status PasswordStatus `json:"status,omitempty"`
}

// PasswordSpec is what the tenant asks for.
type PasswordSpec struct {
	// Length is the number of letters and digits.
	//
	// +kubebuilder:default=32
	// +kubebuilder:validation:Minimum=8
	// +kubebuilder:validation:Maximum=256
	Length int32 `json:"length,omitempty"`

	// RotationPeriod is how long a value lasts, such as 720h. Without it, the value is never replaced.
	//
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 90m or 720h"
	RotationPeriod *metav1.Duration `json:"rotationPeriod,omitempty"`
}

// PasswordStatus is what the provider has done.
type PasswordStatus struct {
	// SecretName is the Secret that holds the value, in the same namespace.
	SecretName string `json:"secretName,omitempty"`
	// RotatedAt is when the value was made.
	RotatedAt *metav1.Time `json:"rotatedAt,omitempty"`
	// ObservedGeneration is the generation that the status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions has Ready, which is true while the Secret is up to date.
	//
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// PasswordList is a list of Passwords.
//
// +kubebuilder:object:root=true
type PasswordList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Password `json:"items"`
}

// Package v2 holds a second version of Widget, for the tests of conversion.
package v2

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	"github.com/bindery-kcp/bindery/test/e2e/api"
)

// AddToScheme registers Widget.
func AddToScheme(s *runtime.Scheme) error {
	groupVersion := schema.GroupVersion{Group: api.GroupVersion.Group, Version: "v2"}
	s.AddKnownTypes(groupVersion, &Widget{})
	metav1.AddToGroupVersion(s, groupVersion)
	return nil
}

// Widget has spec.text in place of spec.value.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   Spec             `json:"spec,omitempty"`
	Status api.WidgetStatus `json:"status,omitempty"`
}

// Spec is that of a Widget.
type Spec struct {
	Text string `json:"text,omitempty"`
}

// DeepCopyObject implements runtime.Object.
func (w *Widget) DeepCopyObject() runtime.Object {
	return &Widget{TypeMeta: w.TypeMeta, ObjectMeta: *w.DeepCopy(), Spec: w.Spec, Status: *w.Status.DeepCopy()}
}

// ConvertTo implements conversion.Convertible.
func (w *Widget) ConvertTo(hub conversion.Hub) error {
	v1, ok := hub.(*api.Widget)
	if !ok {
		return fmt.Errorf("cannot convert to %T", hub)
	}
	v1.ObjectMeta = w.ObjectMeta
	v1.Spec.Value = w.Spec.Text
	v1.Status = w.Status
	return nil
}

// ConvertFrom implements conversion.Convertible.
func (w *Widget) ConvertFrom(hub conversion.Hub) error {
	v1, ok := hub.(*api.Widget)
	if !ok {
		return fmt.Errorf("cannot convert from %T", hub)
	}
	w.ObjectMeta = v1.ObjectMeta
	w.Spec.Text = v1.Spec.Value
	w.Status = v1.Status
	return nil
}

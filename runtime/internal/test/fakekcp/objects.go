package fakekcp

import (
	"slices"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	conditionsv1alpha1 "github.com/kcp-dev/sdk/apis/third_party/conditions/apis/conditions/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

const (
	// Export is the name of the export that the objects in this file are about.
	Export = "widgets"
	// Provider is both the path and the logical cluster of the workspace that holds it.
	Provider = "provider"
	// EndpointURL is the export's virtual workspace. Any other path below /services/ serves the same objects.
	EndpointURL = URL + "/services/apiexport/one"
)

// WidgetKind is the kind that the export offers.
var WidgetKind = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}

// Scheme has Widget, and the types of Kubernetes and kcp.
var Scheme = newScheme()

func newScheme() *runtime.Scheme {
	scheme := kcpclient.NewScheme()
	_ = AddToScheme(scheme) // It cannot fail.
	return scheme
}

// AddToScheme registers Widget.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(WidgetKind.GroupVersion(), &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(scheme, WidgetKind.GroupVersion())
	return nil
}

// A Widget is a tenant's object.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              WidgetSpec   `json:"spec"`
	Status            WidgetStatus `json:"status"`
}

// WidgetSpec is the spec of a Widget.
type WidgetSpec struct {
	Value string `json:"value,omitempty"`
}

// WidgetStatus is the status of a Widget.
type WidgetStatus struct {
	Value              string             `json:"value,omitempty"`
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

// DeepCopyObject implements runtime.Object.
func (w *Widget) DeepCopyObject() runtime.Object { return w.deepCopy() }

func (w *Widget) deepCopy() *Widget {
	duplicate := *w
	w.DeepCopyInto(&duplicate.ObjectMeta)
	duplicate.Status.Conditions = slices.Clone(w.Status.Conditions)
	return &duplicate
}

// A WidgetList is a list of Widgets.
type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Widget `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (l *WidgetList) DeepCopyObject() runtime.Object {
	duplicate := &WidgetList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, item := range l.Items {
		duplicate.Items = append(duplicate.Items, *item.deepCopy())
	}
	return duplicate
}

// Named returns the metadata of an object in the namespace "default".
func Named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}
}

// NewWidget returns a Widget in the namespace "default".
func NewWidget(name, value string) *Widget {
	return &Widget{ObjectMeta: Named(name), Spec: WidgetSpec{Value: value}}
}

// NewUndecodableWidget returns an object that a Server stores as a Widget, but that does not fit the Go type.
func NewUndecodableWidget(name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"value": true}}}
	obj.SetGroupVersionKind(WidgetKind)
	obj.SetNamespace(metav1.NamespaceDefault)
	obj.SetName(name)
	return obj
}

// NewExport returns the APIExport.
func NewExport() *apisv1alpha1.APIExport {
	return &apisv1alpha1.APIExport{
		ObjectMeta: metav1.ObjectMeta{Name: Export},
		Spec:       apisv1alpha1.APIExportSpec{LatestResourceSchemas: []string{"v1.widgets.example.com"}},
	}
}

// NewSlice returns a valid endpoint slice of the export.
func NewSlice(urls ...string) *apisv1alpha1.APIExportEndpointSlice {
	slice := &apisv1alpha1.APIExportEndpointSlice{ObjectMeta: metav1.ObjectMeta{Name: Export}}
	slice.Spec.APIExport.Name = Export
	slice.Status.Conditions = conditionsv1alpha1.Conditions{{Type: apisv1alpha1.APIExportValid, Status: corev1.ConditionTrue}}
	for _, url := range urls {
		slice.Status.APIExportEndpoints = append(slice.Status.APIExportEndpoints, apisv1alpha1.APIExportEndpoint{URL: url})
	}
	return slice
}

// NewBinding returns a completed binding of the export. path, which may be empty, is its workspace's path.
// claims are the resources whose claims are in force.
func NewBinding(path string, claims ...string) *apisv1alpha1.APIBinding {
	binding := &apisv1alpha1.APIBinding{ObjectMeta: metav1.ObjectMeta{Name: Export}}
	if path != "" {
		binding.Annotations = map[string]string{"kcp.io/path": path}
	}
	binding.Spec.Reference.Export = &apisv1alpha1.ExportBindingReference{Name: Export}
	binding.Status.APIExportClusterName = Provider
	binding.Status.Phase = apisv1alpha1.APIBindingPhaseBound
	for _, name := range claims {
		resource := schema.ParseGroupResource(name)
		claim := apisv1alpha1.PermissionClaim{GroupResource: apisv1alpha1.GroupResource{Group: resource.Group, Resource: resource.Resource}}
		answer := apisv1alpha1.AcceptablePermissionClaim{PermissionClaim: claim, State: apisv1alpha1.ClaimAccepted}
		binding.Spec.PermissionClaims = append(binding.Spec.PermissionClaims, answer)
		binding.Status.ExportPermissionClaims = append(binding.Status.ExportPermissionClaims, claim)
		binding.Status.AppliedPermissionClaims = append(binding.Status.AppliedPermissionClaims, claim)
	}
	return binding
}

// NewWorkspace returns the Workspace of a logical cluster. Put it into the cluster that is named like its parent's path.
func NewWorkspace(name, cluster string) *tenancyv1alpha1.Workspace {
	return &tenancyv1alpha1.Workspace{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: tenancyv1alpha1.WorkspaceSpec{Cluster: cluster}}
}

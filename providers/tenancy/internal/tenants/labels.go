package tenants

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
)

// managedLabels returns the labels of every object that Bindery creates inside a Tenant's workspace.
func managedLabels() map[string]string {
	return map[string]string{v1alpha1.ManagedLabel: "true"}
}

func managedObjectMeta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: managedLabels()}
}

func isManaged(obj client.Object) bool {
	return obj.GetLabels()[v1alpha1.ManagedLabel] != ""
}

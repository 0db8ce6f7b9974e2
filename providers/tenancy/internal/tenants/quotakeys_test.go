package tenants

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
)

func TestUncountableKeys(t *testing.T) {
	plan := &v1alpha1.PlanSpec{
		Quota: corev1.ResourceList{"count/configmaps": {}, "count/configmap": {}, "secrets": {}, "requests.cpu": {}},
		Namespaces: []v1alpha1.Namespace{
			{Quota: corev1.ResourceList{"count/widgets.example.com": {}, "count/widget.example.com": {}}},
		},
	}
	got := UncountableKeys(plan, func(resource schema.GroupResource) bool { return resource.Resource == "widgets" })
	checkEqual(t, "keys", []string{"count/configmap", "count/widget.example.com", "requests.cpu"}, got)
}

package runnable

import (
	"crypto/sha256"
	"fmt"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
)

// The label, the names and the keys are stored in provider workspaces, and must never change.
const (
	recordLabel = "bindery.dev/record"
	recordValue = "tenant"
)

// A Record says that a hook has met a tenant. It is a ConfigMap in the provider workspace, which tenants cannot write.
type TenantRecord struct {
	Hook string
	endpoint.Address
	Cluster logicalcluster.Name
	Path    logicalcluster.Path
}

func recordsIn(namespace string) cache.Kind {
	return cache.Kind{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ConfigMap"), Labels: recordLabel + "=" + recordValue, Namespace: namespace}
}

func recordName(hook, export string, cluster logicalcluster.Name) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", []string{hook, export, cluster.String()}))
	return fmt.Sprintf("bindery-tenant-%x", digest[:16])
}

func (r TenantRecord) configMap(namespace string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: recordName(r.Hook, r.Export, r.Cluster), Labels: map[string]string{recordLabel: recordValue}},
		Data: map[string]string{
			"hook": r.Hook, "export": r.Export, "exportCluster": r.ExportCluster.String(),
			"cluster": r.Cluster.String(), "path": r.Path.String(), "endpoint": r.URL,
		},
	}
}

// recordOf reports false for a ConfigMap whose name does not go with its content.
func recordOf(obj client.Object) (TenantRecord, bool) {
	stored, ok := obj.(*corev1.ConfigMap)
	if !ok {
		return TenantRecord{}, false
	}
	data := stored.Data
	r := TenantRecord{
		Hook: data["hook"], Cluster: logicalcluster.Name(data["cluster"]), Path: logicalcluster.NewPath(data["path"]),
		Address: endpoint.Address{URL: data["endpoint"], Export: data["export"], ExportCluster: logicalcluster.Name(data["exportCluster"])},
	}
	return r, stored.Name == recordName(r.Hook, r.Export, r.Cluster)
}

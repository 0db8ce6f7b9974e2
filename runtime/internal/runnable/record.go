package runnable

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
)

// The label, the names and the keys of records are stored in provider workspaces, and must never change.
const (
	recordLabel      = "bindery.dev/record"
	recordLabelValue = "tenant"
)

// A TenantRecord says that a hook has seen a tenant, so that Left is called even if the tenant leaves while
// no replica runs. It is stored as a ConfigMap in the provider workspace, which tenants cannot write.
type TenantRecord struct {
	Hook string
	// Address is the endpoint at which the tenant was last seen.
	endpoint.Address
	Cluster logicalcluster.Name
	Path    logicalcluster.Path
	// UnboundAt is when a replica saw the tenant's last binding being deleted. It is zero if none has.
	UnboundAt time.Time
}

// RecordKind returns the kind for an informer that holds only the records in a namespace.
func RecordKind(namespace string) cache.Kind {
	return cache.Kind{
		GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ConfigMap"),
		Labels:           recordLabel + "=" + recordLabelValue,
		Namespace:        namespace,
	}
}

func (r TenantRecord) configMapName() string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", []string{r.Hook, r.Export, r.Cluster.String()}))
	return fmt.Sprintf("bindery-tenant-%x", digest[:16])
}

func (r TenantRecord) configMap(namespace string) *corev1.ConfigMap {
	configMap := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace,
			Name:      r.configMapName(),
			Labels:    map[string]string{recordLabel: recordLabelValue},
		},
		Data: map[string]string{
			"hook":          r.Hook,
			"export":        r.Export,
			"exportCluster": r.ExportCluster.String(),
			"cluster":       r.Cluster.String(),
			"path":          r.Path.String(),
			"endpoint":      r.URL,
		},
	}
	if !r.UnboundAt.IsZero() {
		configMap.Data["unboundAt"] = r.UnboundAt.UTC().Format(time.RFC3339)
	}
	return configMap
}

// stored returns the record as it is read back, without the parts of its Address that belong to one process.
func (r TenantRecord) stored() TenantRecord {
	record, _ := recordOf(r.configMap(""))
	return record
}

// recordOf reads the record in a ConfigMap. It returns false if the ConfigMap's name does not match its content.
func recordOf(obj client.Object) (TenantRecord, bool) {
	configMap, ok := obj.(*corev1.ConfigMap)
	if !ok {
		return TenantRecord{}, false
	}
	data := configMap.Data
	record := TenantRecord{
		Hook: data["hook"],
		Address: endpoint.Address{
			URL:           data["endpoint"],
			Export:        data["export"],
			ExportCluster: logicalcluster.Name(data["exportCluster"]),
		},
		Cluster: logicalcluster.Name(data["cluster"]),
		Path:    logicalcluster.NewPath(data["path"]),
	}
	record.UnboundAt, _ = time.Parse(time.RFC3339, data["unboundAt"]) // Most records have none.
	return record, configMap.Name == record.configMapName()
}

// IsRecorded reports whether an informer of RecordKind has a hook's record of a tenant.
func IsRecorded(records *cache.Informer, hook, export string, cluster logicalcluster.Name) bool {
	record := TenantRecord{Hook: hook, Address: endpoint.Address{Export: export}, Cluster: cluster}
	return records.Get(records.KeyOf(record.configMap(records.Kind.Namespace))) != nil
}

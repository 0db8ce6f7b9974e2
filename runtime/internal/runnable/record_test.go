package runnable

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestStoredRecordsStayReadable(t *testing.T) {
	stored := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default",
			Name:      "bindery-tenant-77d727eb1e57655cfa5db95608b70566",
			Labels:    map[string]string{"bindery.dev/record": "tenant"},
		},
		Data: map[string]string{
			"hook":          "accounts",
			"export":        "widgets",
			"exportCluster": "xyz",
			"cluster":       "abc",
			"path":          "root:acme",
			"endpoint":      "https://shard.example.com/widgets",
		},
	}
	record, ok := recordOf(stored)
	if again := record.configMap("default"); !ok || !reflect.DeepEqual(again, stored) {
		t.Errorf("read %t, and wrote %v", ok, again)
	}
	stored.Data["cluster"] = "other"
	if _, ok := recordOf(stored); ok {
		t.Error("a record whose name is another tenant's was believed")
	}
}

func TestARecordEqualsItsStoredFormWhateverAddressIsDialled(t *testing.T) {
	record := TenantRecord{Hook: "hook", Cluster: "a"}
	record.DialURL = "https://elsewhere.example.com"
	if read, _ := recordOf(record.configMap("default")); read != record.stored() {
		t.Errorf("%+v would be written again at each start", read)
	}
}

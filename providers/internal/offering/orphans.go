package offering

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/runtime"
)

// CheckNoOrphans returns nil unless a backend holds the children of a lost object of an export. ownerKind has the form
// Kind.group, and is empty for any. namespace is the manager's.
func CheckNoOrphans(ctx context.Context, reader client.Reader, namespace, export, ownerKind string) error {
	var reports corev1.ConfigMapList
	err := reader.List(ctx, &reports, client.InNamespace(namespace), client.HasLabels{"bindery.dev/orphan"})
	if err != nil {
		return Unavailable(fmt.Errorf("the deletion waits, because the orphans cannot be counted: %w", err))
	}
	for _, report := range reports.Items {
		var orphan struct{ Export, Kind string }
		err := json.Unmarshal([]byte(report.Data["orphan.json"]), &orphan)
		if err == nil && orphan.Export == export && orphan.Kind != "" && (ownerKind == "" || orphan.Kind == ownerKind) {
			message := `The deletion waits while a backend holds the data of lost instances. "bindery orphans list" shows them.`
			return runtime.WaitingError{Reason: "OrphansRemain", Message: message, After: RetryInterval}
		}
	}
	return nil
}

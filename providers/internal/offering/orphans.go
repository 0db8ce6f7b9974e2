package offering

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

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

// KeepCleaningUp adds those of the backends that exist to a controller's OwnsIn, without kinds. The runtime then goes on
// cleaning up there after the tenants that it has recorded for them.
func KeepCleaningUp(m *runtime.Manager, ownsIn map[string][]client.Object, backends ...string) {
	for _, backend := range m.Backends() {
		if slices.Contains(backends, backend) {
			ownsIn[backend] = nil
		}
	}
}

// CleanUpEverywhere returns the OwnsIn for an offer that has been deleted. Which backends it has used is no longer known.
func CleanUpEverywhere(m *runtime.Manager) map[string][]client.Object {
	ownsIn := map[string][]client.Object{}
	KeepCleaningUp(m, ownsIn, m.Backends()...)
	if len(ownsIn) > 0 {
		ownsIn[runtime.AnyBackend] = nil
	}
	return ownsIn
}

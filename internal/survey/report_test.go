package survey

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"github.com/kcp-dev/sdk/apis/third_party/conditions/util/conditions"
	"sigs.k8s.io/json"

	"github.com/bindery-kcp/bindery/internal/terminal"
)

func TestTenantTextCannotActOnATerminal(t *testing.T) {
	const hostile = "a\x1b[2J\u009b\nok\tb"
	binding := &apisv1alpha1.APIBinding{}
	conditions.MarkFalse(binding, apisv1alpha1.BindingUpToDate, apisv1alpha1.NamingConflictsReason, "Error", hostile)
	export, endpoint := &Export{APIExport: &apisv1alpha1.APIExport{}}, &Endpoint{}
	tenant := &Tenant{Cluster: hostile, Path: logicalcluster.NewPath(hostile), Binding: binding, Endpoint: endpoint, export: export.APIExport}
	export.Endpoints, endpoint.Tenants = []*Endpoint{endpoint}, map[logicalcluster.Name]*Tenant{hostile: tenant}
	obj := Object{Tenant: tenant}
	obj.SetName(hostile)

	text := fmt.Sprint(export.report(t.Context(), nil), obj, terminal.Summarize([]string{hostile}))
	if strings.ContainsAny(text, "\x1b\u009b\n\t") || !strings.Contains(text, "Stuck") {
		t.Errorf("%q", text)
	}
}

// Scripts read this. Keys may be added.
func TestTheKeysOfTheReportStay(t *testing.T) {
	const released = `{"workspace": "root:provider", "exports": [{"name": "widgets", "error": "a", "endpoints": [{"url": "b", "tenants": 1, "error": "c"}],
		"tenants": [{"path": "root:acme", "cluster": "d", "endpoint": "b", "binding": "Bound", "message": "e", "claimsNotAccepted": ["secrets"], "objects": 2, "notReady": 1}]}]}`
	if unknown, err := json.UnmarshalStrict([]byte(released), &Report{}); err != nil || len(unknown) > 0 {
		t.Error(unknown, err)
	}
}

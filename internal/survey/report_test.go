package survey

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"github.com/kcp-dev/sdk/apis/third_party/conditions/util/conditions"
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

	text := fmt.Sprint(export.report(t.Context(), nil), obj, Some([]string{hostile}))
	if strings.ContainsAny(text, "\x1b\u009b\n\t") || !strings.Contains(text, "Stuck") {
		t.Errorf("%q", text)
	}
}

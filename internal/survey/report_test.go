package survey

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"github.com/kcp-dev/sdk/apis/third_party/conditions/util/conditions"
	kjson "sigs.k8s.io/json"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
)

func reportOf(t *testing.T, server *kcpfake.Server, filter func(path, cluster string) bool) ExportReport {
	t.Helper()
	report, err := open(t, server).Report(t.Context(), nil, nil, filter)
	if err != nil {
		t.Fatal(err)
	}
	return report.Exports[0]
}

func TestReportListsTheTenantsThatPassTheFilter(t *testing.T) {
	server := kcpfake.WithExport()
	server.Put(kcpfake.Provider, kcpfake.Patch(kcpfake.Export, claimsSecrets))
	server.AddTenant("a", namingConflict)
	server.AddTenant("b")
	server.Put("a", kcpfake.Widget)

	const endpoint = kcpfake.BaseURL + kcpfake.EndpointPath
	want := ExportReport{
		Name:      "widgets",
		Endpoints: []EndpointReport{{URL: endpoint, Tenants: 2}},
		Tenants: []TenantReport{{
			Path:              "root:a",
			Cluster:           "a",
			Endpoint:          endpoint,
			Binding:           Stuck,
			Message:           "NamingConflicts: m",
			ClaimsNotAccepted: []string{"secrets"},
			Objects:           1,
		}},
	}
	got := reportOf(t, server, func(path, _ string) bool { return path == "root:a" })
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestReportCountsObjectsThatAreNotReady(t *testing.T) {
	const (
		ready       = `status: {conditions: [{type: Ready, status: "True"}]}`
		failed      = `status: {conditions: [{type: Ready, status: "False"}]}`
		stale       = `{metadata: {generation: 2}, status: {conditions: [{type: Ready, status: "True", observedGeneration: 1}]}}`
		noStatus    = `{}`
		hasStatuses = `spec: {versions: [{schema: {properties: {status: {properties: {conditions: {type: array}}}}}}]}`
	)
	for reason, c := range map[string]struct {
		objects             []string
		schemaPatch, denied string
		want                int
	}{
		"true, false and stale conditions":            {objects: []string{ready, failed, stale}, want: 2},
		"a kind without conditions is always ready":   {objects: []string{noStatus}},
		"another object shows that the kind has some": {objects: []string{noStatus, ready}, want: 1},
		"the schema shows that the kind has some":     {objects: []string{noStatus}, schemaPatch: hasStatuses, want: 1},
		"the schema cannot be read": {
			objects: []string{noStatus}, denied: "get apiresourceschemas", want: 1,
		},
	} {
		server := kcpfake.WithExport()
		server.Intercept = kcpfake.Deny(c.denied)
		server.Put(kcpfake.Provider, kcpfake.Patch(kcpfake.Schema, c.schemaPatch))
		server.AddTenant("a")
		for i, patch := range c.objects {
			server.Put("a", kcpfake.Patch(kcpfake.Widget, patch, fmt.Sprintf("metadata: {name: w%d}", i)))
		}
		if got := reportOf(t, server, nil).Tenants[0].NotReady; got != c.want {
			t.Errorf("%s: got %d, want %d", reason, got, c.want)
		}
	}
}

func TestTenantTextCannotActOnATerminal(t *testing.T) {
	const hostile = "a\x1b[2J\u009b\nok\tb"
	binding := &apisv1alpha1.APIBinding{}
	conditions.MarkFalse(binding, apisv1alpha1.BindingUpToDate, apisv1alpha1.NamingConflictsReason, "Error", hostile)

	endpoint := &Endpoint{}
	export := &Export{APIExport: &apisv1alpha1.APIExport{}, Endpoints: []*Endpoint{endpoint}}
	tenant := &Tenant{
		Cluster:  hostile,
		Path:     logicalcluster.NewPath(hostile),
		Binding:  binding,
		Endpoint: endpoint,
		export:   export.APIExport,
	}
	endpoint.Tenants = map[logicalcluster.Name]*Tenant{hostile: tenant}
	obj := Object{Tenant: tenant}
	obj.SetName(hostile)

	text := fmt.Sprint(export.report(t.Context(), nil), obj)
	if strings.ContainsAny(text, "\x1b\u009b\n\t") || !strings.Contains(text, "Stuck") {
		t.Errorf("got %q", text)
	}
}

// Scripts read the report, so keys may only be added.
func TestTheKeysOfTheReportStay(t *testing.T) {
	const released = `{"workspace": "root:provider", "exports": [{
		"name": "widgets", "error": "a",
		"endpoints": [{"url": "b", "tenants": 1, "error": "c"}],
		"tenants": [{"path": "root:acme", "cluster": "d", "endpoint": "b", "binding": "Bound", "message": "e",
			"claimsNotAccepted": ["secrets"], "objects": 2, "notReady": 1}]}]}`
	unknown, err := kjson.UnmarshalStrict([]byte(released), &Report{})
	if err != nil || len(unknown) > 0 {
		t.Error(unknown, err)
	}
}

package survey

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
)

const (
	namingConflict = `status: {conditions: [{type: BindingUpToDate, status: "False", reason: NamingConflicts, message: m}]}`
	claimsSecrets  = `spec: {permissionClaims: [{resource: secrets, all: true}]}`
	withoutPath    = `metadata: {annotations: {kcp.io/path: null}}`
)

var widgets = schema.GroupVersionResource{Group: "example.com", Resource: "widgets"}

func open(t *testing.T, server *kcpfake.Server) *Workspace {
	t.Helper()
	workspace, err := Open(server.Config(kcpfake.Provider))
	if err != nil {
		t.Fatal(err)
	}
	return workspace
}

func readExport(t *testing.T, server *kcpfake.Server) *Export {
	t.Helper()
	export, err := open(t, server).Export(t.Context(), "widgets")
	if err != nil {
		t.Fatal(err)
	}
	return export
}

func TestExportNames(t *testing.T) {
	for reason, c := range map[string]struct {
		denied, known, want []string
		wantErr             string
	}{
		"the list has all names but kcp's own": {known: []string{"gadgets"}, want: []string{"widgets"}},
		"without list, the known names are tried": {
			denied: []string{"list apiexports"}, known: []string{"gadgets", "widgets"}, want: []string{"widgets"},
		},
		"without list or a known name": {denied: []string{"list apiexports"}, wantErr: "name one with --export"},
	} {
		t.Run(reason, func(t *testing.T) {
			server := kcpfake.WithExport()
			server.Put(kcpfake.Provider, kcpfake.Patch(kcpfake.Export, "metadata: {name: tenancy.kcp.io}"))
			server.Intercept = kcpfake.Deny(c.denied...)
			got, err := open(t, server).ExportNames(t.Context(), c.known)
			checkError(t, err, c.wantErr)
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func TestMissingExportSuggestsTheNearest(t *testing.T) {
	_, err := open(t, kcpfake.WithExport()).Export(t.Context(), "widgts")
	checkError(t, err, `the nearest is "widgets"`)
	if !errors.Is(err, ErrExportNotFound) {
		t.Errorf("%v does not wrap ErrExportNotFound", err)
	}
}

func TestErrSaysWhenTenantsMayBeMissing(t *testing.T) {
	condition := func(status string) string {
		return `status: {endpoints: null, conditions: [{type: APIExportValid, status: "` + status + `"}]}`
	}
	for reason, c := range map[string]struct{ slicePatch, denied, wantErr string }{
		"all is known":                    {},
		"a valid slice without endpoints": {slicePatch: condition("True")},
		"the slice is for another export": {slicePatch: "spec: {export: {name: x}}", wantErr: "no APIExportEndpointSlice"},
		"the slice is new":                {slicePatch: "status: null", wantErr: "has not filled it in"},
		"the slice is invalid":            {slicePatch: condition("False"), wantErr: "is not valid"},
		"slices cannot be listed":         {denied: "list apiexportendpointslices", wantErr: "forbidden"},
		"an endpoint refuses":             {denied: "list apibindings", wantErr: "endpoint " + kcpfake.BaseURL},
	} {
		t.Run(reason, func(t *testing.T) {
			server := kcpfake.WithExport()
			server.Put(kcpfake.Provider, kcpfake.Patch(kcpfake.Slice, c.slicePatch))
			server.Intercept = kcpfake.Deny(c.denied)
			checkError(t, readExport(t, server).Err(), c.wantErr)
		})
	}
}

func TestTenantsAndTheirStates(t *testing.T) {
	server := kcpfake.WithExport()
	server.AddTenant("bound")
	server.AddTenant("new", "status: null")
	server.AddTenant("old", "status: {boundResources: [{schema: {name: v0.widgets.example.com}}]}")
	server.AddTenant("stuck", namingConflict)
	server.AddTenant("leaving", namingConflict, `metadata: {deletionTimestamp: "2000-01-01T00:00:00Z"}`)
	server.AddTenant("twice")
	server.AddTenant("twice", "metadata: {name: zzz}", "status: null")
	server.AddTenant("other-name", "spec: {reference: {export: {name: gadgets}}}")
	server.AddTenant("other-provider", "status: {apiExportClusterName: elsewhere}")

	var got []string
	for _, tenant := range readExport(t, server).Tenants() {
		got = append(got, fmt.Sprint(tenant, " ", tenant.State()))
	}
	want := []string{
		"root:bound Bound", "root:leaving Deleting", "root:new Binding",
		"root:old Updating", "root:stuck Stuck", "root:twice Bound",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestEachObject(t *testing.T) {
	gadgets := schema.GroupVersionResource{Group: "example.com", Resource: "gadgets"}
	for reason, c := range map[string]struct {
		exportPatch, bindingPatch, denied string
		resource                          schema.GroupVersionResource
		want                              []string
		wantErr                           string
	}{
		"only tenants' objects count": {resource: widgets, want: []string{"widgets.example.com default/w in root:a"}},
		"a shard without a complete binding is not asked": {
			bindingPatch: "status: null", denied: "list widgets", resource: widgets,
		},
		"nor is one whose bindings have yet to get the export's first kind": {
			bindingPatch: "status: {boundResources: null}", denied: "list widgets", resource: widgets,
		},
		"a failed list is an error":                 {denied: "list widgets", resource: widgets, wantErr: "forbidden"},
		"a resource that is not served is an error": {resource: gadgets, wantErr: "it is not served"},
		"unless another export offers it": {
			exportPatch: "spec: {permissionClaims: [{group: example.com, resource: gadgets, identityHash: h}]}",
			resource:    gadgets,
		},
	} {
		t.Run(reason, func(t *testing.T) {
			server := kcpfake.WithExport()
			server.Put(kcpfake.Provider, kcpfake.Patch(kcpfake.Export, c.exportPatch))
			server.AddTenant("a", c.bindingPatch)
			server.Put("a", kcpfake.Widget)
			server.Put("unbound", kcpfake.Widget)
			server.Intercept = kcpfake.Deny(c.denied)

			var got []string
			err := readExport(t, server).EachObject(t.Context(), c.resource, func(obj Object) { got = append(got, obj.String()) })
			checkError(t, err, c.wantErr)
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func TestListFollowsContinueTokens(t *testing.T) {
	pages := map[string]string{"": `{"metadata": {"continue": "next"}, "items": [1, 2]}`, "next": `{"items": [3]}`}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprint(w, pages[req.URL.Query().Get("continue")])
	}))
	defer server.Close()
	c, err := newRESTClient(&rest.Config{}, server.URL)
	checkError(t, err, "")

	var got []int
	checkError(t, listAllClusters(t.Context(), c, widgets, func(item *int) { got = append(got, *item) }), "")
	if diff := cmp.Diff([]int{1, 2, 3}, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestResolvePaths(t *testing.T) {
	const cluster = `
apiVersion: core.kcp.io/v1alpha1
kind: LogicalCluster
metadata: {name: cluster, annotations: {kcp.io/path: "root:found"}}`

	for reason, c := range map[string]struct {
		denied []string
		want   string
	}{
		"through the claim":      {denied: []string{"get logicalclusters"}, want: "root:found"},
		"by a direct read":       {denied: []string{"list logicalclusters"}, want: "root:found"},
		"the cluster ID is left": {denied: []string{"get logicalclusters", "list logicalclusters"}, want: "a"},
	} {
		server := kcpfake.WithExport()
		server.AddTenant("a", withoutPath)
		server.Put("a", cluster)
		server.Intercept = kcpfake.Deny(c.denied...)

		export := readExport(t, server)
		export.ResolvePaths(t.Context())
		if got := export.Tenants()[0].String(); got != c.want {
			t.Errorf("%s: got %q, want %q", reason, got, c.want)
		}
	}
}

func TestLookUpIdentity(t *testing.T) {
	otherBinding := kcpfake.Patch(kcpfake.Binding,
		"status: {boundResources: [{group: example.com, resource: widgets, schema: {identityHash: other}}]}")

	for reason, c := range map[string]struct {
		objects       []string
		want, wantErr string
	}{
		"from an export of the workspace": {objects: []string{kcpfake.Export}, want: kcpfake.IdentityHash},
		"from a binding of the workspace": {objects: []string{otherBinding}, want: "other"},
		"an export that it also binds": {
			objects: []string{kcpfake.Export, kcpfake.Binding}, want: kcpfake.IdentityHash,
		},
		"two exports offer the resource":      {objects: []string{kcpfake.Export, otherBinding}, wantErr: "several exports"},
		"no export offers it, as if built in": {},
	} {
		t.Run(reason, func(t *testing.T) {
			server := &kcpfake.Server{}
			server.Put(kcpfake.Provider, c.objects...)
			got, err := open(t, server).LookUpIdentity(t.Context(), widgets.GroupResource())
			checkError(t, err, c.wantErr)
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// checkError fails the test unless err contains want. An empty want stands for no error.
func checkError(t *testing.T, err error, want string) {
	t.Helper()
	if want == "" && err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
	if want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
		t.Fatalf("got the error %v, want one with %q", err, want)
	}
}

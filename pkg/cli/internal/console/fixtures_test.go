package console

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kcp-dev/logicalcluster/v3"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/doctor"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/fleet"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

// A fixture is a Console whose index a test fills.
type fixture struct {
	*Console
	server *kcpfake.Server
	export *survey.Export
	gaps   []fleet.Gap
}

func (f *fixture) Exports() []*survey.Export { return []*survey.Export{f.export} }

func (f *fixture) Gaps() []fleet.Gap { return f.gaps }

func newFixture(t testing.TB) *fixture {
	t.Helper()
	f := &fixture{server: kcpfake.WithExport()}
	workspace, err := survey.Open(f.server.Config(kcpfake.Provider))
	if err != nil {
		t.Fatal(err)
	}
	if f.export, err = workspace.Locate(t.Context(), "widgets"); err != nil {
		t.Fatal(err)
	}
	options := Options{
		Workspace: workspace,
		Namespace: "default",
		Program:   "bindery",
		Doctor:    func(context.Context) []doctor.Finding { return nil },
		Leases:    func(context.Context) ([]coordinationv1.Lease, error) { return nil, nil },
		Details:   func(context.Context, string, survey.Object) (provider.Details, error) { return provider.Details{}, nil },
	}
	f.Console = newConsole(t.Context(), options, fleet.NewIndex(), f, func(host string) bool { return host == "127.0.0.1" })
	return f
}

// addTenant adds a tenant with one Widget.
func (f *fixture) addTenant(cluster logicalcluster.Name, path string, readiness survey.Readiness) {
	source := fleet.Source{Export: "widgets", URL: kcpfake.BaseURL + kcpfake.EndpointPath, Resource: fleet.Bindings}
	f.index.Put(&fleet.Item{Source: source, Key: fleet.Key{Cluster: cluster, Name: "widgets"}, Binding: &fleet.Binding{Path: path, State: survey.Bound}})
	source.Resource = schema.GroupResource{Group: "example.com", Resource: "widgets"}
	key := fleet.Key{Cluster: cluster, Namespace: "default", Name: "w"}
	f.index.Put(&fleet.Item{Source: source, Key: key, Kind: "Widget", Version: "v1", Readiness: readiness})
}

// addTenants adds tenants of which every tenth has a problem.
func (f *fixture) addTenants(count int) {
	for i := range count {
		readiness := survey.Readiness{IsReady: i%10 > 0, Reason: fmt.Sprint("Reason", i%70)}
		f.addTenant(logicalcluster.Name(fmt.Sprint("c", i)), fmt.Sprintf("root:t%06d", i), readiness)
	}
}

func (f *fixture) request(method, url string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	f.ServeHTTP(response, httptest.NewRequestWithContext(context.Background(), method, url, nil))
	return response
}

// get returns a page, whose path is given without the token, and checks that it has some parts.
func (f *fixture) get(t testing.TB, path string, parts ...string) string {
	t.Helper()
	response := f.request(http.MethodGet, "http://127.0.0.1"+f.link()+path)
	body := response.Body.String()
	if response.Code != http.StatusOK {
		t.Fatalf("%s has the status %d: %s", path, response.Code, body)
	}
	for _, part := range parts {
		if !strings.Contains(body, part) {
			t.Errorf("%s lacks %q: %s", path, part, body)
		}
	}
	return body
}

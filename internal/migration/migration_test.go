package migration

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	restfake "k8s.io/client-go/rest/fake"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
	"github.com/bindery-kcp/bindery/internal/survey"
)

const schemaName = "v1.widgets.example.com"

// newServer returns an export with two versions, and the tenants a and b, whose Widgets are named after them.
func newServer() *kcpfake.Server {
	server := kcpfake.WithExport()
	const versions = "spec: {versions: [{name: v1, served: true}, {name: v2, served: true, storage: true}]}"
	server.Put(kcpfake.Provider, kcpfake.Patch(kcpfake.Schema, versions))
	for _, tenant := range []string{"a", "b"} {
		server.AddTenant(tenant)
		putWidget(server, tenant, tenant)
	}
	return server
}

func putWidget(server *kcpfake.Server, tenant, name string) {
	server.Put(tenant, kcpfake.Patch(kcpfake.Widget, "metadata: {name: "+name+"}"))
}

func newMigration(t *testing.T, server *kcpfake.Server) *Migration {
	t.Helper()
	workspace, err := survey.Open(server.Config(kcpfake.Provider))
	if err != nil {
		t.Fatal(err)
	}
	export, err := workspace.Export(t.Context(), "widgets")
	if err != nil {
		t.Fatal(err)
	}
	m, err := New(t.Context(), workspace, export, schemaName)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// rewritten returns the names of the Widgets that have been written since the last call.
func rewritten(server *kcpfake.Server) []string {
	var names []string
	for _, write := range server.Writes() {
		if name, ok := strings.CutPrefix(write, "patch widgets "); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// beforePatchInB calls do before each write of an object in the tenant b.
func beforePatchInB(server *kcpfake.Server, do func() error) {
	server.Intercept = func(r kcpfake.Request) error {
		if r.Verb == "patch" && r.Cluster == "b" {
			return do()
		}
		return nil
	}
}

func answer404() error { return apierrors.NewNotFound(schema.GroupResource{Resource: "widgets"}, "b") }

func TestOnlyACompleteMigrationIsRecorded(t *testing.T) {
	const oldSchema = "status: {boundResources: [{group: example.com, resource: widgets, schema: {name: old}}]}"

	for reason, c := range map[string]struct {
		change        func(*kcpfake.Server)
		wantRewritten []string
		wantErr       string
	}{
		"every object is rewritten": {change: func(*kcpfake.Server) {}, wantRewritten: []string{"a", "b"}},
		"an object is deleted meanwhile": {
			change: func(s *kcpfake.Server) {
				beforePatchInB(s, func() error {
					s.Delete("b", "Widget", "b")
					return nil
				})
			},
			wantRewritten: []string{"a"},
		},
		"a 404 for an object that exists": {
			change:        func(s *kcpfake.Server) { beforePatchInB(s, answer404) },
			wantRewritten: []string{"a"}, wantErr: "could not be rewritten",
		},
		"a tenant has an older schema": {
			change:        func(s *kcpfake.Server) { s.AddTenant("b", oldSchema) },
			wantRewritten: []string{"a"}, wantErr: "do not have the export's schema yet: root:b",
		},
		"the objects cannot be listed": {
			change: func(s *kcpfake.Server) { s.Intercept = kcpfake.Deny("list widgets") }, wantErr: "forbidden",
		},
		"the slice is not filled": {
			change:  func(s *kcpfake.Server) { s.Put(kcpfake.Provider, kcpfake.Patch(kcpfake.Slice, "status: null")) },
			wantErr: "has not filled it in",
		},
		"the export gets another schema meanwhile": {
			change: func(s *kcpfake.Server) {
				beforePatchInB(s, func() error {
					s.Put(kcpfake.Provider, kcpfake.Patch(kcpfake.Export, "spec: {latestResourceSchemas: [v2.widgets.example.com]}"))
					return nil
				})
			},
			wantRewritten: []string{"a", "b"}, wantErr: "another schema",
		},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := newServer()
				c.change(server)

				_, err := newMigration(t, server).Run(t.Context())
				if (err != nil) != (c.wantErr != "") || !strings.Contains(fmt.Sprint(err), c.wantErr) {
					t.Errorf("got the error %v, want %q", err, c.wantErr)
				}
				if diff := cmp.Diff(c.wantRewritten, rewritten(server)); diff != "" {
					t.Errorf("-want +got:\n%s", diff)
				}
				if isNeeded := newMigration(t, server).IsNeeded(); isNeeded != (err != nil) {
					t.Errorf("after the error %v, IsNeeded is %t", err, isNeeded)
				}
			})
		})
	}
}

func TestASecondRunRewritesOnlyWhatIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer()
		beforePatchInB(server, answer404)
		if result, err := newMigration(t, server).Run(t.Context()); err == nil || len(result.Failures) != 1 {
			t.Fatalf("got %+v, %v, want one failure", result, err)
		}
		server.Intercept = nil
		server.Writes()

		if _, err := newMigration(t, server).Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]string{"b"}, rewritten(server)); diff != "" {
			t.Errorf("-want +got:\n%s", diff)
		}
	})
}

func TestAWriteUnderAnOlderSchemaDoesNotCountAsMigrated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer()
		server.AddTenant("b", "status: {boundResources: [{group: example.com, resource: widgets, schema: {name: old}}]}")
		if _, err := newMigration(t, server).Run(t.Context()); err == nil {
			t.Fatal("the first run has finished")
		}
		putWidget(server, "b", "b")
		server.AddTenant("b")

		if _, err := newMigration(t, server).Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		if got := rewritten(server); !slices.Contains(got, "b") {
			t.Errorf("got %q, want b among them", got)
		}
	})
}

func TestATenantThatHangsHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer()
		for i := range 3 * workers {
			putWidget(server, "a", fmt.Sprint("a", i))
		}
		// The writes in a hang until b has had its turn.
		reachedB := make(chan struct{})
		server.Intercept = func(r kcpfake.Request) error {
			if r.Verb == "patch" && r.Cluster == "a" {
				<-reachedB
			}
			if r.Verb == "patch" && r.Cluster == "b" {
				close(reachedB)
			}
			return nil
		}

		result, err := newMigration(t, server).Run(t.Context())
		if err != nil || result.Rewritten != 3*workers+2 {
			t.Errorf("got %+v, %v", result, err)
		}
	})
}

// Exports hold records in this format, so never edit the sample.
func TestAStoredRecordCanBeRead(t *testing.T) {
	export := kcpfake.Parse(`
metadata:
  annotations:
    bindery.dev/migrations: '{"a.b":{"schema":"v1.a.b","done":true},"c.d":{"schema":"v1.c.d","startedAt":{"https://e":"7"}}}'`)
	want := Records{
		"a.b": {Schema: "v1.a.b", Done: true},
		"c.d": {Schema: "v1.c.d", StartedAt: map[string]string{"https://e": "7"}},
	}
	if diff := cmp.Diff(want, RecordsOf(export)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestAListThatFailsHalfwayMarksNoStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer()
		m := newMigration(t, server)
		// The second endpoint stands for the pages that are never read.
		broken := *m.export.Endpoints[0]
		broken.REST = &restfake.RESTClient{Err: errors.New("cut off"), NegotiatedSerializer: scheme.Codecs}
		m.export.Endpoints = append(m.export.Endpoints, &broken)
		if _, err := m.Run(t.Context()); err == nil {
			t.Fatal("the run has succeeded")
		}
		if startedAt := newMigration(t, server).record.StartedAt; len(startedAt) > 0 {
			t.Errorf("recorded the start %v", startedAt)
		}
	})
}

package cli

import (
	"context"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/internal/survey"
)

// serveOnLoopback serves a fake with one export, and makes the commands connect to its provider workspace.
func serveOnLoopback(t *testing.T) *kcpfake.Server {
	t.Helper()
	server := kcpfake.WithExport()
	listener := httptest.NewServer(server)
	t.Cleanup(listener.Close)
	server.Put(kcpfake.Provider, strings.ReplaceAll(kcpfake.Slice, kcpfake.BaseURL, listener.URL))

	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	contexts := map[string]*rest.Config{"test": {Host: listener.URL + "/clusters/" + kcpfake.Provider}}
	checkError(t, launcher.WriteKubeconfig(kubeconfig, "test", contexts), "")
	t.Setenv("BINDERY_KUBECONFIG", kubeconfig)
	return server
}

func TestCommandsPrintTheirResultAndExitCode(t *testing.T) {
	const crd = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec: {group: example.com, names: {kind: Gadget, plural: gadgets}, versions: [{name: v1, schema: {openAPIV3Schema: {}}}]}`

	for commandLine, c := range map[string]struct {
		denied     string
		wantCode   int
		want       []string
		wantWrites []string
	}{
		"status":         {want: []string{"widgets root:a a 127.0.0.1:", "Bound - 1 0"}},
		"status -o json": {want: []string{`"path": "root:a"`, `"claimsNotAccepted": []`}},
		"status -o yaml": {
			denied: "list widgets", wantCode: exitFailed, want: []string{"path: root:a", `"bindery doctor"`},
		},
		"status --export=widgts":      {wantCode: exitFailed, want: []string{`the nearest is "widgets"`}},
		"__complete status --export=": {want: []string{"widgets :4"}},

		"release --export=widgets --dry-run": {want: []string{"Would release 2 of 2 objects"}},
		"release --export=widgets --tenant=:root:a": {
			want: []string{"default/w in root:a", "Released 1 of 1"}, wantWrites: []string{"patch widgets w"},
		},
		"release --export=widgets --tenant=nobody": {wantCode: exitFailed, want: []string{"is not a tenant"}},
		"release --export=widgets": {
			denied: "patch widgets", wantCode: exitFailed, want: []string{"Cannot release", "Released 0 of 2"},
		},

		"bind root:provider:widgets --workspace=a": {want: []string{"is bound in a"}},
		// Standard input says yes, but is not a terminal.
		"bind root:provider:widgets --workspace=b": {
			wantCode: exitFailed, want: []string{"secrets (all verbs)", "--accept-claims"},
		},

		"publish --export=gadgets -f CRD --dry-run": {
			want: []string{"Plan: create the export gadgets", "would be published"},
		},
		"publish --export=gadgets -f /no/such/file": {wantCode: exitFailed, want: []string{"check the path given to -f"}},

		"doctor --providers=widgets --replica-count=2": {
			wantCode: exitFailed,
			want: []string{
				"ok export widgets: schemas",
				"FAIL leader Cause: there is no live leader",
				"Fix: find out why the replicas do not run, or start one: bindery serve --providers=widgets --replica-count=2",
				"2 of the checks failed",
			},
		},
	} {
		t.Run(commandLine, func(t *testing.T) {
			server := serveOnLoopback(t)
			server.Intercept = kcpfake.Deny(c.denied)
			server.AddTenant("a")
			server.AddTenant("b", "status: {exportPermissionClaims: [{resource: secrets}]}")
			for _, tenant := range []string{"a", "b"} {
				server.Put(tenant, kcpfake.Patch(kcpfake.Widget, "metadata: {finalizers: [widgets.finalizers.bindery.dev/a]}"))
			}

			run(t, strings.Replace(commandLine, "CRD", writeFile(t, crd), 1)).check(t, c.wantCode, c.want...)

			if diff := cmp.Diff(c.wantWrites, server.Writes()); diff != "" {
				t.Errorf("writes, -want +got:\n%s", diff)
			}
		})
	}
}

func TestWatchPrintsOnlyChangesAndSurvivesErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := kcpfake.WithExport()
		workspace, err := survey.Open(server.Config(kcpfake.Provider))
		checkError(t, err, "")
		time.AfterFunc(5*time.Second, func() { server.Delete(kcpfake.Provider, "APIExport", "widgets") })
		time.AfterFunc(15*time.Second, func() {
			server.Put(kcpfake.Provider, kcpfake.Export)
			server.AddTenant("a")
		})
		ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second)
		defer cancel()

		var stdout, stderr strings.Builder
		a := &app{stdout: &stdout, stderr: &stderr}
		o := &statusOptions{exports: []string{"widgets"}, output: "yaml"}
		take := func(ctx context.Context) (snapshot, error) { return a.tenantsSnapshot(ctx, workspace, o) }
		checkError(t, a.watchStatus(ctx, take, o.output), "")

		if strings.Count(stdout.String(), "---\n") != 2 || strings.Count(stderr.String(), "\n") != 1 {
			t.Errorf("want two reports and one error, got:\n%s%s", &stdout, &stderr)
		}
	})
}

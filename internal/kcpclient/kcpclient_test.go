package kcpclient

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
)

func TestLoadKubeconfig(t *testing.T) {
	const valid = `
current-context: a
contexts: [{name: a, context: {cluster: a}}]
clusters: [{name: a, cluster: {server: "https://127.0.0.1:1"}}]`

	for reason, c := range map[string]struct{ content, wantErr string }{
		"a valid file":                     {content: valid},
		"a missing file":                   {wantErr: "does not exist; give the right path with --flag"},
		"no current context":               {content: "clusters: []", wantErr: "found no kubeconfig with a current context"},
		"invalid YAML":                     {content: "clusters: [\n", wantErr: "is broken"},
		"a token in place of a kubeconfig": {content: "hunter2", wantErr: "is broken"},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Setenv("KUBERNETES_SERVICE_HOST", "")
			file := filepath.Join(t.TempDir(), "kubeconfig")
			if c.content != "" {
				if err := os.WriteFile(file, []byte(c.content), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			_, err := LoadKubeconfig(file, "--flag")
			checkError(t, err, c.wantErr)
			if strings.Contains(fmt.Sprint(err), "hunter2") {
				t.Errorf("the error quotes the file: %v", err)
			}
		})
	}
}

func TestCheckWorkspace(t *testing.T) {
	for code, wantErr := range map[int]string{
		http.StatusOK:           "",
		http.StatusForbidden:    "workspace root:a does not exist, or these credentials may not access it",
		http.StatusNotFound:     "is not a kcp",
		http.StatusUnauthorized: "does not accept the credentials",
	} {
		t.Run(http.StatusText(code), func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }))
			defer server.Close()
			checkError(t, CheckWorkspace(t.Context(), &rest.Config{Host: server.URL + "/clusters/root:a"}), wantErr)
		})
	}
}

func TestWithDefaultsKeepsARateLimit(t *testing.T) {
	for given, want := range map[float32]float32{0: -1, 50: 50} {
		cfg := &rest.Config{QPS: given}
		if got := WithDefaults(cfg).QPS; got != want || cfg.QPS != given {
			t.Errorf("QPS %v: the copy has %v and the original %v", given, got, cfg.QPS)
		}
	}
}

func TestHasV1alpha2(t *testing.T) {
	for _, want := range []bool{false, true} {
		got, err := HasV1alpha2(newClient(t, &kcpfake.Server{V1alpha2: want}))
		if got != want || err != nil {
			t.Errorf("got %t, %v, want %t", got, err, want)
		}
	}
}

func TestPollBacksOffAndReturnsTheLastRealError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()

		var calls []time.Time
		err := Poll(ctx, func(ctx context.Context) error {
			calls = append(calls, time.Now())
			if len(calls) < 20 {
				return fmt.Errorf("attempt %d", len(calls))
			}
			<-ctx.Done()
			return ctx.Err()
		})

		checkError(t, err, "attempt 19 (gave up: context deadline exceeded)")
		got := []time.Duration{calls[1].Sub(calls[0]), calls[19].Sub(calls[18])}
		if diff := cmp.Diff([]time.Duration{20 * time.Millisecond, 250 * time.Millisecond}, got); diff != "" {
			t.Errorf("first and last interval, -want +got:\n%s", diff)
		}
	})
}

func TestEnsureWorkspace(t *testing.T) {
	const workspace = `{apiVersion: tenancy.kcp.io/v1alpha1, kind: Workspace, metadata: {name: a}, spec: {cluster: abc}}`
	for phase, wantErr := range map[string]string{"Ready": "", "Initializing": `"a" is Initializing, not Ready`} {
		synctest.Test(t, func(t *testing.T) {
			server := &kcpfake.Server{}
			server.Put("root", kcpfake.Patch(workspace, "status: {phase: "+phase+"}"))
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()

			cluster, err := EnsureWorkspace(ctx, newClient(t, server), "a")
			checkError(t, err, wantErr)
			if cluster != "abc" {
				t.Errorf("the cluster is %q, want abc", cluster)
			}
		})
	}
}

func newClient(t *testing.T, server *kcpfake.Server) client.Client {
	t.Helper()
	c, err := New(server.Config("root"), NewScheme())
	if err != nil {
		t.Fatal(err)
	}
	return c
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

package owner

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// newServer starts a fake kcp, and returns a configuration for it. It answers the discovery of apis.kcp.io/v1alpha2
// with the given resources, or with a 404 if those are "". Only the token "team" may read the LogicalCluster of "abc".
func newServer(t *testing.T, resources string) *rest.Config {
	t.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		isDiscovery := r.URL.Path == "/clusters/root/apis/apis.kcp.io/v1alpha2"
		isTeam := r.Header.Get("Authorization") == "Bearer team"
		switch {
		case isDiscovery && resources == "":
			w.WriteHeader(http.StatusNotFound)
		case isDiscovery:
			fmt.Fprintf(w, `{"apiVersion":"v1","kind":"APIResourceList","resources":%s}`, resources)
		case isTeam && strings.HasPrefix(r.URL.Path, "/clusters/abc/"):
			fmt.Fprint(w, `{"apiVersion":"core.kcp.io/v1alpha1","kind":"LogicalCluster"}`)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return &rest.Config{
		Host:            server.URL + "/clusters/root:provider",
		BearerToken:     "owner",
		TLSClientConfig: rest.TLSClientConfig{CAData: ca},
	}
}

func TestBindingKindFollowsDiscovery(t *testing.T) {
	cases := map[string]struct{ resources, want string }{
		"the server has v1alpha2":       {`[{"name":"apibindings"}]`, "v1alpha2"},
		"it answers with an empty list": {`[]`, "v1alpha1"},
		"it answers with a 404":         {"", "v1alpha1"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			o, err := (&Source{MainConfig: newServer(t, tc.resources)}).Get(t.Context(), "root")
			must(t, err)
			checkEqual(t, "version", tc.want, o.BindingKind().Version)
		})
	}
}

func TestVerifyTokenUsesOnlyThatToken(t *testing.T) {
	cfg := newServer(t, "[]")
	cfg.BearerToken = "team"
	o, err := (&Source{MainConfig: cfg}).Get(t.Context(), "root")
	must(t, err)

	must(t, o.VerifyToken(t.Context(), "abc", "team"))
	checkEqual(t, "another token is forbidden", true, apierrors.IsForbidden(o.VerifyToken(t.Context(), "abc", "revoked")))
}

func TestSourceFollowsItsFile(t *testing.T) {
	cfg := newServer(t, "[]")
	source := &Source{File: filepath.Join(t.TempDir(), "kubeconfig")}
	writeToken := func(token string) {
		must(t, clientcmd.WriteToFile(clientcmdapi.Config{
			CurrentContext: "c",
			Contexts:       map[string]*clientcmdapi.Context{"c": {Cluster: "c", AuthInfo: "c"}},
			Clusters:       map[string]*clientcmdapi.Cluster{"c": {Server: cfg.Host, CertificateAuthorityData: cfg.CAData}},
			AuthInfos:      map[string]*clientcmdapi.AuthInfo{"c": {Token: token}},
		}, source.File))
	}
	get := func() *Owner {
		o, err := source.Get(t.Context(), "root")
		must(t, err)
		return o
	}

	writeToken("first")
	first := get()
	checkEqual(t, "an unchanged file keeps the owner", true, get() == first)
	must(t, os.Remove(source.File))
	checkEqual(t, "a missing file keeps the owner", true, get() == first)
	writeToken("second")
	checkEqual(t, "token after a change", "second", get().config.BearerToken)

	server, err := get().Server()
	must(t, err)
	checkEqual(t, "server", strings.TrimSuffix(cfg.Host, "/clusters/root:provider"), server.Server)
}

func TestIsServiceAccount(t *testing.T) {
	jwt := func(subject string) string {
		return "header." + base64.RawURLEncoding.EncodeToString([]byte(`{"sub":"`+subject+`"}`)) + ".signature"
	}
	accountToken := jwt("system:serviceaccount:default:bindery")
	tokenFile := filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(tokenFile, []byte(accountToken), 0o600))

	cases := map[string]struct {
		config rest.Config
		want   bool
	}{
		"a static token":         {config: rest.Config{BearerToken: "static"}},
		"a user's JWT":           {config: rest.Config{BearerToken: jwt("ada")}},
		"a ServiceAccount's JWT": {config: rest.Config{BearerToken: accountToken}, want: true},
		"the same in a file":     {config: rest.Config{BearerTokenFile: tokenFile}, want: true},
		"one that impersonates a user": {
			config: rest.Config{BearerToken: accountToken, Impersonate: rest.ImpersonationConfig{UserName: "ada"}},
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) { checkEqual(t, "result", tc.want, isServiceAccount(&tc.config)) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkEqual(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

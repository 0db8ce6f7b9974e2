package e2e

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/docs/examples/passwords"
	"github.com/bindery-kcp/bindery/docs/examples/passwords/v1alpha1"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// startFrontProxy starts a TLS proxy for kcp with a CA, a server name and a token of its own. Like a real one, it
// does not serve the endpoints. It returns the credentials for a workspace behind it.
func startFrontProxy(t *testing.T, w *kcptest.Workspace) *rest.Config {
	t.Helper()
	const token = "only-for-the-front"
	transport, err := rest.TransportFor(w.Config)
	must(t, err)
	target, err := url.Parse(kcptest.Shared(t).URL())
	must(t, err)
	proxy := &httputil.ReverseProxy{
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Authorization")
		},
	}

	front := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "Bearer "+token || strings.HasPrefix(req.URL.Path, "/services/") {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, req)
	}))
	t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
	})
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})
	return &rest.Config{
		Host:            front.URL + w.Path.RequestPath(),
		BearerToken:     token,
		TLSClientConfig: rest.TLSClientConfig{CAData: ca, ServerName: front.Certificate().DNSNames[0]},
	}
}

func TestEndpointsCanNeedOtherSettingsThanTheFrontProxy(t *testing.T) {
	provider := newProvider(t)
	offered := passwords.Provider().Exports[0]
	offered.BindGroups = []string{"customers"}
	export := provider.Publish(t, offered)
	u := userOf(t, export.Tenant(t), v1alpha1.AddToScheme)
	front := startFrontProxy(t, provider)
	shard := kcpapi.HostOf(kcptest.Shared(t).URL())
	shardCredentials := export.Credentials(t)
	shardCredentials.ServerName = "127.0.0.1" // The shard's certificate has no other name.
	shardKubeconfig := "--endpoint-kubeconfig=" + kcptest.Kubeconfig(t, shardCredentials)

	t.Log("doctor tells the differences apart")
	must(t, program.RunAs(t, front, "doctor").Is(1, "the shard has another CA"))
	bothCAs := rest.CopyConfig(front)
	bothCAs.CAData = append(bothCAs.CAData, provider.Config.CAData...)
	must(t, program.RunAs(t, bothCAs, "doctor").Is(1, "the shard does not know these credentials"))
	nowhere := "--endpoint-host=" + shard + "=" + program.FreeAddress(t)
	must(t, program.RunAs(t, front, "doctor", shardKubeconfig, nowhere).Is(1, "if it has another address from here"))
	must(t, program.RunAs(t, front, "doctor", shardKubeconfig).Is(0))

	t.Log("serve publishes and reconciles, and reaches the shard under another address")
	elsewhere := "--endpoint-host=" + shard + "=" + strings.Replace(shard, "127.0.0.1", "localhost", 1)
	serve := program.Start(t, "serve", "--kubeconfig", kcptest.Kubeconfig(t, front), shardKubeconfig, elsewhere,
		"--metrics-bind-address=0", "--health-probe-bind-address=0")
	u.create(&v1alpha1.Password{ObjectMeta: inDefault("db"), Spec: v1alpha1.PasswordSpec{Length: 20}})
	u.awaitPassword("db", 20)
	must(t, program.RunAs(t, front, "status", shardKubeconfig, elsewhere).Is(0, u.Path.String()))
	must(t, same(strings.Contains(serve.Output(), "level=ERROR"), false))
}

func TestASecondProgramIsToldThatItSharesTheLeaseAndTheRole(t *testing.T) {
	provider := newProvider(t)
	provider.Publish(t, claimsOnly("notes"))
	provider.Publish(t, claimsOnly("memos"))
	elect := func(c *runtime.Config) { c.LeaderElection = &runtime.LeaderElection{} }
	first := startRig(t, provider.Config, elect)
	must(t, first.Serve("notes"))
	first.logs.await(t, "Holding the Lease")

	second := startRig(t, provider.Config, elect)
	must(t, second.Serve("memos"))
	second.logs.await(t, "Standing by for the Lease")
	second.awaitNotReady(t, `does not serve the exports ["memos"]`, "--leader-elect-name")

	must(t, program.Run(t, "rbac", "--export=memos").Is(0, "Warning: every Bindery program"))
	userOf(t, provider).create(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "bindery"}, Rules: rbac.Exports("notes", "memos")})
	must(t, program.RunAs(t, provider.Config, "doctor", "--export=memos", "--leader-elect").
		Is(1, "does not serve memos", "also gives access to notes"))
}

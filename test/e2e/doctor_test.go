package e2e

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// A ward is a healthy export, which a test is about to break one thing of.
type ward struct {
	*kcptest.Export
	t     *testing.T
	admin *user
	cfg   *rest.Config
	flags []string
}

func newWard(t *testing.T, export publish.Export) *ward {
	t.Helper()
	provider := newProvider(t)
	export.BindGroups = []string{"customers"}
	return &ward{Export: provider.Publish(t, export), t: t, admin: userOf(t, provider), cfg: rest.CopyConfig(provider.Config)}
}

// finds waits until exactly one check fails, with a fix.
func (w *ward) finds(check string, parts ...string) {
	w.t.Helper()
	kcptest.Eventually(w.t, func() error {
		got := program.RunAs(w.t, w.cfg, append([]string{"doctor"}, w.flags...)...)
		_, finding, _ := strings.Cut(got.Stdout, "FAIL")
		lines := strings.SplitAfterN(finding+"\n\n\n", "\n", 4)
		return errors.Join(got.Is(1, "1 of the checks failed"), contains(lines[0], check), contains(lines[1]+lines[2], append(parts, "Cause: ", "Fix: ")...))
	})
}

func (w *ward) isHealthy() {
	w.t.Helper()
	kcptest.Eventually(w.t, func() error { return program.RunAs(w.t, w.cfg, append([]string{"doctor"}, w.flags...)...).Is(0) })
}

func TestDoctorFindsWhatIsWrongWithTheConnection(t *testing.T) {
	w := newWard(t, claimsOnly("notes"))
	w.isHealthy()
	with := func(change func(*rest.Config), flags ...string) *ward {
		broken := *w
		broken.cfg, broken.flags = rest.CopyConfig(w.cfg), flags
		change(broken.cfg)
		return &broken
	}
	asItIs := func(*rest.Config) {}
	with(asItIs, "--workspace=root:nowhere").finds("workspace", "root:nowhere does not exist", "--workspace PATH")
	with(asItIs, "--workspace", kcptest.Shared(t).Workspace(t).Path.String()).finds("exports", "wrong workspace")
	with(asItIs, "--export=nodes").finds("export nodes", `the nearest is "notes"`, "doctor --export notes")
	with(func(c *rest.Config) { c.Host = kcptest.Shared(t).URL() }).finds("kubeconfig", "names no workspace")
	with(func(c *rest.Config) { c.Host = kcptest.Shared(t).URL() + "/services/apiexport/abc/notes" }).finds("kubeconfig", "is a virtual workspace", "set-cluster")
	with(func(c *rest.Config) { c.CAData = nil }).finds("server", "not trusted", "--certificate-authority")
	with(func(c *rest.Config) { c.BearerToken = "revoked" }).finds("credentials", "does not accept", "set-credentials")
	with(func(c *rest.Config) {
		c.BearerToken = "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp":1000000000}`)) + ".e30"
	}).finds("credentials", "the token expired at 2001-09-09")
}

func TestDoctorNamesEachMissingRule(t *testing.T) {
	w := newWard(t, claimsOnly("notes"))
	w.flags = []string{"--export=notes"}
	w.cfg = w.Credentials(t)
	w.isHealthy()
	rules := rbac.Serve("notes")
	rules[1].Verbs, rules[2].Verbs = []string{"get", "list"}, []string{"get", "list", "watch", "create", "update", "deletecollection"}
	w.cfg = w.Provider.ServiceAccount(t, rules...)
	w.finds("RBAC", "watch on apiexportendpointslices.apis.kcp.io", `patch, delete on apiexports/content.apis.kcp.io "notes"`, "bindery rbac --publish=false --export notes --service-account default:account-", "auth reconcile")
}

func TestDoctorFindsWhatIsMissingFromAnExport(t *testing.T) {
	w := newWard(t, widgets())
	w.admin.merge(w.admin.rawExport("widgets"), `{"metadata":{"annotations":{"apiexports.apis.kcp.io/skip-endpointslice":"true"}}}`)
	for _, c := range []struct {
		gone        client.Object
		check, part string
	}{
		{&apisv1alpha1.APIExportEndpointSlice{ObjectMeta: metav1.ObjectMeta{Name: "widgets"}}, "endpoint slice", "publish -f"},
		{&w.admin.schemas()[0], "schemas", ".widgets.test.bindery.dev is missing"},
		{&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "kcp-system", Name: "widgets"}}, "identity", "kcp-system/widgets is missing"},
		{&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "bindery:bind:widgets"}}, "who may bind", "--verb bind"},
	} {
		must(t, w.admin.refresh(c.gone))
		w.admin.remove(c.gone)
		w.finds(c.check, c.part)
		c.gone.SetResourceVersion("")
		w.admin.create(c.gone)
		w.isHealthy()
	}
}

func TestDoctorFindsAnEndpointThatFails(t *testing.T) {
	w := newWard(t, claimsOnly("notes"))
	stranger := httptest.NewUnstartedServer(http.NotFoundHandler())
	stranger.Config.ErrorLog = log.New(io.Discard, "", 0)
	stranger.StartTLS()
	defer stranger.Close()

	// kcp corrects a slice, so the doctor gets its answers through a proxy that changes them.
	w.Tenant(t)
	var address atomic.Value
	transport, err := rest.TransportFor(w.cfg)
	target, errURL := url.Parse(kcptest.Shared(t).URL())
	must(t, errors.Join(err, errURL))
	front := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: rewriteLines("/apiexportendpointslices", func(line string) string {
			return strings.ReplaceAll(line, target.String(), fmt.Sprint(address.Load()))
		})(transport),
		ModifyResponse: func(resp *http.Response) error { resp.Header.Del("Content-Length"); return nil },
	})
	defer front.Close()
	w.cfg = &rest.Config{Host: front.URL + w.Provider.Path.RequestPath()}
	address.Store(stranger.URL)
	w.finds("endpoint "+stranger.URL, "not trusted", "--certificate-authority")
	address.Store("https://" + program.FreeAddress(t))
	w.finds("endpoint https://", "cannot reach", "get shards")
}

func TestDoctorFindsAStaleIdentityHash(t *testing.T) {
	export := claimsOnly("notes")
	export.Claims = append(export.Claims, publish.Claim{Group: "tenancy.kcp.io", Resource: "workspaces", IdentityHash: strings.Repeat("0", 64)})
	w := newWard(t, export)
	w.finds("identities of claims", "workspaces.tenancy.kcp.io has a stale identity hash", "--claim workspaces.tenancy.kcp.io=VERBS")
	export.Claims[1].IdentityHash = ""
	w.Provider.Publish(t, export)
	w.isHealthy()
}

func TestDoctorFindsWhatIsWrongWithTenants(t *testing.T) {
	w := newWard(t, widgets(configMaps))
	tenant := bindByHand(t, w.Export, nil)
	w.finds("claims", tenant.Path.String()+" (configmaps)", "bind "+w.Provider.Path.String()+":widgets --workspace "+tenant.Path.String())
	tenant.Bind(t, w.Export)
	w.isHealthy()

	stuck := &api.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "stuck", Finalizers: []string{"example.com/never"}}}
	tenant.create(stuck)
	tenant.remove(stuck)
	w.flags = []string{"--stuck-after=1s"}
	w.finds("finalizers", "default/stuck in "+tenant.Path.String(), "example.com/never", "release --export widgets")

	w.cfg, w.flags = w.Credentials(t), []string{"--export=widgets", "--stuck-after=1h"}
	if alwaysKnown, err := kcpclient.HasV1alpha2(tenant); alwaysKnown {
		must(t, err)
		w.isHealthy()
		return
	}
	w.finds("paths", tenant.Cluster.String(), "kcp.io/path=")
	tenant.merge(&apisv1alpha1.APIBinding{ObjectMeta: metav1.ObjectMeta{Name: "widgets"}}, `{"metadata":{"annotations":{"kcp.io/path":""}}}`)
	w.isHealthy()
}

func TestDoctorFindsThatNobodyLeads(t *testing.T) {
	w := newWard(t, claimsOnly("notes"))
	w.flags = []string{"--leader-elect"}
	w.finds("leader", "no live leader", "default/bindery", "serve --leader-elect")
	stop := kcptest.Run(t, newRig(t, w.Credentials(t), func(c *runtime.Config) { c.LeaderElection = &runtime.LeaderElection{} }).Manager)
	w.isHealthy()
	stop()
	w.flags = nil
	w.finds("leader", "no live leader")
}

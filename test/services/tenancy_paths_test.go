package services

import (
	"cmp"
	"encoding/pem"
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

	"github.com/kcp-dev/logicalcluster/v3"
	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	tenancyapi "github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/providers/tenancy"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func (p *place) applyPlan(name, spec string) object {
	p.t.Helper()
	return p.apply(fmt.Sprintf("---\n{apiVersion: %s, kind: Plan, metadata: {name: %s}, spec: {%s}}", tenancyAPI, name, spec))
}

// forgePath does what a workspace's own administrator can, and waits until the binding shows the path.
func (p *place) forgePath(export, path string) {
	p.t.Helper()
	const patch = `{"metadata":{"annotations":{"kcp.io/path":%q}}}`
	p.object("core.kcp.io/v1alpha1", "LogicalCluster", "cluster").merge(patch, path)
	binding := p.binding(export)
	// kcp reads the path from a cache twice, to set it and to check it. It refuses the patch if the path changes in between.
	kcptest.Eventually(p.t, func() error {
		if err := p.client.Patch(p.t.Context(), binding.Unstructured, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, patch, path))); err != nil {
			return err
		}
		return program.Contains(binding.GetAnnotations()["kcp.io/path"], path)
	})
}

func TestAForgedPathGetsNoPlan(t *testing.T) {
	t.Parallel()
	l := newLandlord(t)
	org := l.server.Workspace(t)
	gold := l.applyPlan("gold", fmt.Sprintf("parents: ['%s:**'], quota: {count/configmap: 1}", org.Path))
	forger := l.parent()
	forged := org.Path.Join("fake").String()
	forger.forgePath(tenancyapi.Export, forged)
	l.serve()
	team := forger.team("acme", "plan: gold").says("PathNotConfirmed", forged)
	team.workspace().is(name, gone)

	t.Log("its cluster ID can be allowed, and a mistyped quota key is reported")
	gold.merge("spec: {parents: ['%s']}", forger.Cluster)
	team.await(`{.status.conditions[?(@.type=="FollowsPlan")].message}`, ".*count/configmap limits nothing.*")
	must(t, program.RunAs(t, l.Config, "doctor", "--providers=tenancy").Is(1, "count/configmap in the Plan gold"))
}

// A frontProxy routes requests to the shard of their workspace, with the callers' own tokens.
type frontProxy struct {
	t            *testing.T
	root, second *kcptest.Server
	// onlyToken, if set, is the one token that it accepts.
	onlyToken atomic.Pointer[string]
}

// start returns an administrator's credentials for the proxy.
func (p *frontProxy) start() *rest.Config {
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(p.root.Config()))
	must(p.t, err)
	proxy := &httputil.ReverseProxy{Transport: transport, Rewrite: p.route, ErrorLog: log.New(io.Discard, "", 0)}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if only := p.onlyToken.Load(); only != nil && req.Header.Get("Authorization") != "Bearer "+*only {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, req)
	}))
	p.t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return &rest.Config{Host: server.URL + "/clusters/root", BearerToken: p.root.Config().BearerToken, TLSClientConfig: rest.TLSClientConfig{CAData: ca}}
}

func (p *frontProxy) route(r *httputil.ProxyRequest) {
	path, rest, _ := strings.Cut(strings.TrimPrefix(r.In.URL.Path, "/clusters/"), "/")
	names := strings.Split(path, ":")
	cluster := names[0]
	for _, name := range names[1:] {
		var workspace tenancyv1alpha1.Workspace
		_ = p.clientIn(p.shardOf(cluster), cluster).Get(r.In.Context(), client.ObjectKey{Name: name}, &workspace)
		cluster = cmp.Or(workspace.Spec.Cluster, "nowhere")
	}
	target, _ := url.Parse(p.shardOf(cluster).URL()) // The launcher has written a valid address.
	r.SetURL(target)
	r.Out.URL.Path = logicalcluster.NewPath(cluster).RequestPath() + "/" + rest
}

func (p *frontProxy) shardOf(cluster string) *kcptest.Server {
	if p.clientIn(p.second, cluster).Get(p.t.Context(), client.ObjectKey{Name: "cluster"}, &corev1alpha1.LogicalCluster{}) == nil {
		return p.second
	}
	return p.root
}

func (p *frontProxy) clientIn(shard *kcptest.Server, cluster string) client.Client {
	cfg, _, err := kcpapi.WorkspaceConfig(shard.Config(), cluster)
	must(p.t, err)
	return (&kcptest.Workspace{Config: cfg}).Client(p.t)
}

func TestTenancyOnTwoShardsBehindAFrontProxy(t *testing.T) {
	t.Parallel()
	root, second := kcptest.StartShards(t)
	o := newOperatorOn(t, root, tenancy.Provider)
	o.credentials = o.Config
	o.applyPlan("standard", "namespaces: [{name: apps}]")
	// The shards take the root shard for their front proxy, so only a workspace on that one can become ready.
	parent := placeOf(t, second.Workspace(t))
	parent.Bind(t, &kcptest.Export{Name: tenancyapi.Export, Provider: o.Workspace})
	rootWorkspace := placeOf(t, &kcptest.Workspace{Config: root.Config()})
	rootWorkspace.object("core.kcp.io/v1alpha1", "Shard", "two").merge("metadata: {annotations: {experimental.core.kcp.io/unschedulable: 'true'}}")

	front := &frontProxy{t: t, root: root, second: second}
	owner := front.start()
	front.onlyToken.Store(&owner.BearerToken)
	o.start(nil, "--tenancy-kubeconfig", kcptest.Kubeconfig(t, owner), "--tenancy-repair-period=2s")
	team := parent.team("acme", "plan: standard").says("TokenRefused", "front proxy that authenticates ServiceAccounts")

	front.onlyToken.Store(nil)
	team.phase("Ready")
	if front.shardOf(team.get("{.status.cluster}")) != root {
		t.Fatal("the workspace is on its parent's shard")
	}
	team.inside().object("v1", "Namespace", "apps").is(name, "apps")
}

package e2e

import (
	"context"
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/launcher"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/e2e/api"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func TestTheConsoleShowsAnObjectsEventsOverTLS(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(publish.Claim{Resource: "events"}))
	tenant := userOf(t, export.Tenant(t))
	startRig(t, export.Credentials(t)).register(t, widgetController{
		Reconcile: func(context.Context, widgetRequest) (reconcile.Result, error) {
			return reconcile.Result{}, runtime.StalledError{Reason: "OutOfStock", Message: "none is left"}
		},
	})
	tenant.awaitReady(tenant.widget("w", ""), "OutOfStock")

	certDir := t.TempDir()
	must(t, launcher.WriteCertificate(certDir))
	console := program.Start(t, "console", "--cert-dir", certDir, "--kubeconfig", kcptest.Kubeconfig(t, export.Provider.Config))
	console.AwaitOutput(t, "The console is at https://127.0.0.1:", "Ctrl-C stops it")
	link := regexp.MustCompile(`https://\S+`).FindString(console.Output())
	browser, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(certDir, "ca.crt")}})
	must(t, err)
	get := func(url, host string, parts ...string) error {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		must(t, err)
		req.Host = host
		resp, err := browser.Do(req)
		must(t, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		_, events, _ := strings.Cut(string(body), "<h2>Events")
		return errors.Join(err, contains(resp.Status+events, parts...))
	}

	wantEvents := "OutOfStock"
	mayClaimEvents, err := kcpclient.HasV1alpha2(tenant)
	must(t, err)
	if !mayClaimEvents {
		wantEvents = "they are in the service"
	}
	page := link + "tenants/" + tenant.Cluster.String() + "/widgets/widgets." + api.GroupVersion.Group + "/w?namespace=default"
	kcptest.Eventually(t, func() error { return get(page, "localhost", "200 OK", wantEvents) })
	must(t, get(page, "rebound.example.com", "421"))
	must(t, get(strings.Replace(page, "https:", "http:", 1), "localhost", "400"))
}

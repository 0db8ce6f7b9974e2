package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func TestMetricsTellOfTenantsAndNeedAuthorisation(t *testing.T) {
	export := newProvider(t).Publish(t, publish.Export{Name: "measured", CRDs: widgets().CRDs, Claims: []publish.Claim{configMaps}})
	tenant, proxy := bindByHand(t, export, map[string]string{"kcp.io/path": ""}), kcptest.NewProxy(t)
	address, certificates := program.FreeAddress(t), kcptest.Webhooks(t).CertDir
	r := startRig(t, proxy.Config(export.Credentials(t)), func(c *runtime.Config) {
		c.MetricsBindAddress, c.MetricsCertDir, c.MetricsAuthorize = address, certificates, true
		c.LeaderElection = &runtime.LeaderElection{Name: "measured"}
	})
	r.register(t, widgetController{Name: "measured", Export: "measured", Reconcile: func(_ context.Context, req widgetRequest) (reconcile.Result, error) {
		return reconcile.Result{}, map[string]error{"stalled": runtime.StalledError{}}[req.Object.Name]
	}})
	tenant.awaitReady(tenant.widget("fine", ""), "Reconciled")
	tenant.awaitReady(tenant.widget("stalled", ""), "ReconcileFailed")

	scrape := func(token string) (string, error) {
		c, err := discovery.NewDiscoveryClientForConfig(&rest.Config{
			Host: "https://" + address, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(certificates, "ca.crt")},
		})
		must(t, err)
		body, err := c.RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context())
		return string(body), err
	}
	scraper := export.Provider.ServiceAccount(t, rbacv1.PolicyRule{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}}).BearerToken
	shows := func(patterns ...string) {
		t.Helper()
		kcptest.Eventually(t, func() error {
			body, err := scrape(scraper)
			for _, pattern := range patterns {
				if err == nil && !regexp.MustCompile("(?m)^"+pattern+"$").MatchString(body) {
					err = fmt.Errorf("no series matches %s", pattern)
				}
			}
			return err
		})
	}
	const controller, endpoint = `{controller="measured",export="measured",`, `{endpoint="https://.*",export="measured"}`
	shows(`bindery_tenants{export="measured",state="engaged"} 1`, `bindery_export_ready{export="measured"} 1`, `bindery_endpoint_up`+endpoint+` 1`,
		`bindery_claims_missing{export="measured",resource="configmaps"} 1`, `bindery_lease_held{lease="measured"} 1`,
		`bindery_reconciles_total`+controller+`outcome="stalled"} [1-9]\d*`, `bindery_reconciles_total`+controller+`outcome="success"} [1-9]\d*`,
		`bindery_tenant_recent_reconciles`+controller+`workspace="`+tenant.Path.String()+`"} [1-9]\d*`,
		`bindery_tenant_recent_failures`+controller+`workspace="`+tenant.Path.String()+`"} [1-9]\d*`,
		`workqueue_depth{controller="measured".* 0`, `workqueue_queue_duration_seconds_count{controller="measured".* [1-9]\d*`)
	for token, refused := range map[string]func(error) bool{
		"": apierrors.IsUnauthorized, "forged": apierrors.IsUnauthorized, export.Provider.ServiceAccount(t).BearerToken: apierrors.IsForbidden,
	} {
		if body, err := scrape(token); !refused(err) || strings.Contains(body, "bindery_") {
			t.Errorf("got %v", err)
		}
	}

	t.Log("while kcp is out of reach, the scraper still gets the news")
	proxy.Refuse()
	shows(`bindery_export_ready{export="measured"} 0`, `bindery_endpoint_up`+endpoint+` 0`, `bindery_endpoint_retries_total`+endpoint+` [1-9]\d*`)
}

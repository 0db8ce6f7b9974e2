package e2e

import (
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/docs/examples/passwords"
	"github.com/bindery-kcp/bindery/docs/examples/passwords/v1alpha1"
	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

func TestRotatedTokenIsPickedUp(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(configMaps))
	first, second := export.Credentials(t, rbac.Records()...), export.Credentials(t, rbac.Records()...)
	cfg, stale := rest.AnonymousClientConfig(first), "Bearer "+first.BearerToken
	cfg.BearerTokenFile = writeFile(t, first.BearerToken)
	p := admit(t, export, userOf(t, export.Tenant(t)), cfg)
	p.fail(statusError{code: http.StatusUnauthorized}, func(req *http.Request) bool { return req.Header.Get("Authorization") == stale })
	p.awaitNotReady(t, "does not accept the credentials")
	must(t, os.WriteFile(cfg.BearerTokenFile, []byte(second.BearerToken), 0o600))
	p.recovers(t)
}

func TestRotatedCertificateIsPickedUp(t *testing.T) {
	export := newProvider(t).Publish(t, widgets(configMaps))
	rules := append(rbac.Serve("widgets"), rbac.Records()...)
	cfg := rest.AnonymousClientConfig(export.Provider.Config)
	cfg.CertFile, cfg.KeyFile = writeFile(t, ""), writeFile(t, "")
	become := func(name string) {
		user := export.Provider.User(t, name, rules...)
		must(t, errors.Join(os.WriteFile(cfg.CertFile, user.CertData, 0o600), os.WriteFile(cfg.KeyFile, user.KeyData, 0o600)))
	}
	become("first")
	p := admit(t, export, userOf(t, export.Tenant(t)), cfg)

	userOf(t, export.Provider).remove(&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "user-first"}})
	p.edit()
	p.proxy.Cut()
	p.awaitNotReady(t, `export "widgets"`)
	become("second")
	p.recovers(t)
}

func TestServeFollowsItsKubeconfig(t *testing.T) {
	export := newProvider(t).Publish(t, passwords.Provider().Exports[0])
	admin, tenant := userOf(t, export.Provider), userOf(t, export.Tenant(t), v1alpha1.AddToScheme)
	kubeconfig, probes := kcptest.Kubeconfig(t, export.Credentials(t)), program.FreeAddress(t)
	d := program.Start(t, "serve", "--providers=passwords", "--kubeconfig", kubeconfig, "--publish=false", "--leader-elect", "--metrics-bind-address=0", "--health-probe-bind-address", probes)
	tenant.create(&v1alpha1.Password{ObjectMeta: inDefault("before")})
	tenant.awaitPassword("before", 32)

	var grants rbacv1.ClusterRoleBindingList
	must(t, admin.List(t.Context(), &grants))
	first := slices.IndexFunc(grants.Items, func(b rbacv1.ClusterRoleBinding) bool { return strings.HasPrefix(b.Name, "account-") })
	admin.remove(&grants.Items[first])
	kcptest.Eventually(t, func() error {
		_, err := program.Get(t, probes, "/readyz")
		return mentions(err, "Lease")
	})
	must(t, os.Rename(kcptest.Kubeconfig(t, export.Credentials(t)), kubeconfig))
	tenant.create(&v1alpha1.Password{ObjectMeta: inDefault("after")})
	tenant.awaitPassword("after", 32)
	must(t, same(d.Signal(t, syscall.SIGTERM), 0))
}

package doctor

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/survey"
)

// checkConnection checks the kubeconfig, the credentials and the workspace. If all work, it sets
// d.workspace and returns true.
func (d *doctor) checkConnection(ctx context.Context) bool {
	cfg, err := d.LoadConfig()
	if err != nil {
		d.fail("kubeconfig", err, d.CommandLine.Program+" doctor --kubeconfig FILE")
		return false
	}
	cfg, _, err = kcpapi.WorkspaceConfig(cfg, d.Workspace)
	if err != nil {
		d.fail("kubeconfig", err, d.setCluster("--server https://HOST/clusters/PROVIDER_WORKSPACE"))
		return false
	}
	d.pass("kubeconfig")

	if !d.checkExpiry(cfg) {
		return false
	}
	if err := kcpclient.CheckWorkspace(ctx, cfg); err != nil {
		d.reportConnectionError(err)
		return false
	}

	d.workspace, err = survey.Open(d.Endpoints.Apply(cfg))
	d.passOrFail("credentials and workspace", err, "")
	return err == nil
}

// checkExpiry returns false if the credentials have expired. The server would only answer 401, without the reason.
func (d *doctor) checkExpiry(cfg *rest.Config) bool {
	what := "client certificate"
	fix := d.setCredentials("--client-certificate NEW_CERTIFICATE --client-key NEW_KEY")
	expiry, known := certificateExpiry(cfg)
	if !known {
		what = "token"
		fix = d.setCredentials("--token NEW_TOKEN")
		expiry, known = tokenExpiry(cfg.BearerToken)
	}

	if known && time.Now().After(expiry) {
		d.fail("credentials", fmt.Errorf("the %s expired at %s", what, expiry.UTC().Format(time.RFC3339)), fix)
		return false
	}
	return true
}

func (d *doctor) reportConnectionError(err error) {
	switch {
	case apierrors.IsUnauthorized(err):
		d.fail("credentials", err, d.setCredentials("--token NEW_TOKEN"))
	case isUntrustedCertificate(err):
		d.fail("server", err, d.setCluster("--certificate-authority CA_FILE"))
	case apierror.IsOutage(err):
		d.fail("server", err, d.setCluster("--server URL"))
	default:
		fix := fmt.Sprintf("%[1]s doctor --workspace PATH; or, to grant access to the workspace, "+
			"%[1]s rbac%[2]s --user USER | kubectl auth reconcile -f -",
			d.CommandLine.Program, d.CommandLine.DeploymentFlags)
		d.fail("workspace", err, fix)
	}
}

func (d *doctor) setCluster(flags string) string {
	return d.CommandLine.Kubectl + " config set-cluster CLUSTER " + flags
}

func (d *doctor) setCredentials(flags string) string {
	return d.CommandLine.Kubectl + " config set-credentials USER " + flags
}

func isUntrustedCertificate(err error) bool {
	_, unknownCA := errors.AsType[x509.UnknownAuthorityError](err)
	_, wrongHost := errors.AsType[x509.HostnameError](err)
	_, invalid := errors.AsType[x509.CertificateInvalidError](err)
	return unknownCA || wrongHost || invalid
}

// certificateExpiry returns when the client certificate of cfg expires, if it has one.
func certificateExpiry(cfg *rest.Config) (expiry time.Time, known bool) {
	cfg = rest.CopyConfig(cfg)
	if err := rest.LoadTLSFiles(cfg); err != nil {
		return time.Time{}, false
	}
	chain, err := cert.ParseCertsPEM(cfg.CertData)
	if err != nil {
		return time.Time{}, false
	}
	return chain[0].NotAfter, true
}

// tokenExpiry returns when a token expires, if it is a JWT that says so. It does not verify the signature.
func tokenExpiry(token string) (expiry time.Time, known bool) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return time.Time{}, false
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil {
		return time.Time{}, false
	}
	var claims struct{ Exp int64 }
	if err := json.Unmarshal(payload, &claims); err != nil || claims.Exp <= 0 {
		return time.Time{}, false
	}
	return time.Unix(claims.Exp, 0), true
}

package doctor

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/permissions"
)

func (d *doctor) connect(ctx context.Context, load func() (*rest.Config, error), at string) bool {
	cfg, err := load()
	if err != nil {
		return d.judge("kubeconfig", err, "%s doctor --kubeconfig FILE", d.Command)
	}
	cfg, _, err = kcpapi.WorkspaceConfig(cfg, at)
	if !d.judge("kubeconfig", err, "%s config set-cluster CLUSTER --server https://HOST/clusters/PROVIDER_WORKSPACE", d.Kubectl) {
		return false
	}
	renew := d.Kubectl + " config set-credentials USER --token NEW_TOKEN"
	if end, what := expiry(cfg); !end.IsZero() && time.Now().After(end) {
		if what != "token" {
			renew = d.Kubectl + " config set-credentials USER --client-certificate NEW_CERTIFICATE --client-key NEW_KEY"
		}
		return d.judge("credentials", fmt.Errorf("the %s expired at %s", what, end.UTC().Format(time.RFC3339)), "%s", renew)
	}
	switch err := kcpclient.CheckWorkspace(ctx, cfg); {
	case apierrors.IsUnauthorized(err):
		return d.judge("credentials", err, "%s", renew)
	case untrusted(err):
		return d.judge("server", err, "%s config set-cluster CLUSTER --certificate-authority CA_FILE", d.Kubectl)
	case apierror.IsOutage(err):
		return d.judge("server", err, "%s config set-cluster CLUSTER --server URL", d.Kubectl)
	case err != nil:
		return d.judge("workspace", err, "%s doctor --workspace PATH; or, for the right to enter it, %s rbac%s --user USER | kubectl auth reconcile -f -", d.Command, d.Command, d.Deployment)
	}
	d.Workspace, err = survey.Open(cfg)
	return d.judge("credentials and workspace", err, "")
}

func untrusted(err error) bool {
	_, authority := errors.AsType[x509.UnknownAuthorityError](err)
	_, name := errors.AsType[x509.HostnameError](err)
	_, invalid := errors.AsType[x509.CertificateInvalidError](err)
	return authority || name || invalid
}

// expiry is zero for credentials that do not say when they end.
func expiry(cfg *rest.Config) (end time.Time, what string) {
	cfg = rest.CopyConfig(cfg)
	if rest.LoadTLSFiles(cfg) == nil {
		if chain, err := cert.ParseCertsPEM(cfg.CertData); err == nil {
			return chain[0].NotAfter, "client certificate"
		}
	}
	var claims struct{ Exp int64 }
	if parts := strings.Split(cfg.BearerToken, "."); len(parts) == 3 {
		if payload, err := base64.RawURLEncoding.DecodeString(parts[1]); err == nil && json.Unmarshal(payload, &claims) == nil && claims.Exp > 0 {
			return time.Unix(claims.Exp, 0), "token"
		}
	}
	return end, ""
}

// A right is one verb on one thing.
type right struct {
	authorizationv1.ResourceAttributes
	denied bool
}

func (r right) object() string {
	text := schema.GroupResource{Group: r.Group, Resource: path.Join(r.Resource, r.Subresource)}.String()
	if r.Name != "" {
		text += fmt.Sprintf(" %q", r.Name)
	}
	if r.Namespace != "" {
		text += " in the namespace " + r.Namespace
	}
	return text
}

func rightsOf(namespace string, rules []rbacv1.PolicyRule) (rights []right) {
	for _, rule := range rules {
		names := rule.ResourceNames
		if len(names) == 0 {
			names = []string{""}
		}
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				resource, subresource, _ := strings.Cut(resource, "/")
				for _, name := range names {
					for _, verb := range rule.Verbs {
						rights = append(rights, right{ResourceAttributes: authorizationv1.ResourceAttributes{
							Namespace: namespace, Verb: verb, Group: group, Resource: resource, Subresource: subresource, Name: name,
						}})
					}
				}
			}
		}
	}
	return rights
}

func (d *doctor) checkRights(ctx context.Context, needs permissions.Rules, foreign []string) {
	const check = "RBAC"
	rights := rightsOf("", needs.ClusterWide)
	for namespace, rules := range needs.ByNamespace {
		rights = append(rights, rightsOf(namespace, rules)...)
	}
	var group errgroup.Group
	group.SetLimit(8)
	for i := range rights {
		group.Go(func() error {
			review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: new(rights[i].ResourceAttributes)}}
			err := d.Create(ctx, review)
			rights[i].denied = !review.Status.Allowed
			return err
		})
	}
	if d.readFailed(check, group.Wait()) {
		return
	}
	missing := map[string][]string{}
	for _, r := range rights {
		if r.denied {
			missing[r.object()] = append(missing[r.object()], r.Verb)
		}
	}
	var causes []string
	for _, object := range slices.Sorted(maps.Keys(missing)) {
		causes = append(causes, strings.Join(missing[object], ", ")+" on "+object)
	}
	var cause error
	if len(causes) > 0 {
		cause = errors.New("the credentials lack " + strings.Join(causes, "; "))
	}
	flags := d.Deployment
	if !d.Publishes && !strings.Contains(flags, "--publish=") {
		flags += " --publish=false"
	}
	if len(foreign) > 0 {
		flags += " --export " + terminal.ShellWord(strings.Join(foreign, ","))
	}
	// Unlike apply, this takes no rule and no subject from a service that is running.
	d.judge(check, cause, "as an administrator, %s rbac%s %s | kubectl --server %s auth reconcile -f -",
		d.Command, flags, d.subject(ctx), terminal.ShellWord(kcpapi.RedactURL(d.Config.Host)))
}

// subject returns the flag of "rbac" that names the credentials' user.
func (d *doctor) subject(ctx context.Context) string {
	review := &authenticationv1.SelfSubjectReview{}
	if d.Create(ctx, review) != nil {
		return "--user USER"
	}
	if account, ok := strings.CutPrefix(review.Status.UserInfo.Username, "system:serviceaccount:"); ok {
		return "--service-account " + terminal.ShellWord(account)
	}
	return "--user " + terminal.ShellWord(review.Status.UserInfo.Username)
}

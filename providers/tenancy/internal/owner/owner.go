// Package owner gives package tenants direct access to workspaces, as the user who creates the Tenants' workspaces.
//
// kcp makes the creator of a workspace its owner, and an admin in it. An APIExport's virtual workspace cannot be used
// for this, because a Workspace that is created through a permission claim never becomes ready.
package owner

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/discovery"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/tenancy/v1alpha1"
)

// requestTimeout keeps a slow admission webhook in a team's workspace from blocking a worker for long.
const requestTimeout = 15 * time.Second

// verifyTimeout is short, because the server in a team's kubeconfig may be one that only teams can reach.
const verifyTimeout = 2 * time.Second

// ErrServiceAccount is returned for the credentials of a ServiceAccount, which cannot own a workspace.
var ErrServiceAccount = errors.New("the credentials for tenancy are a ServiceAccount's, " +
	"whose workspaces never become ready; give a user's with --tenancy-kubeconfig")

var schemeBuilder = kruntime.NewSchemeBuilder(
	clientgoscheme.AddToScheme,
	tenancyv1alpha1.AddToScheme,
	corev1alpha1.AddToScheme,
	v1alpha1.AddToScheme,
)

// An Owner creates clients for any workspace. They all share its connections, scheme and RESTMapper.
type Owner struct {
	config *rest.Config
	// server is the URL of kcp, without a workspace.
	server      string
	httpClient  *http.Client
	scheme      *kruntime.Scheme
	mapper      meta.RESTMapper
	bindingKind schema.GroupVersionKind
}

// newOwner makes one discovery request, in the given workspace. If transport is not nil, it replaces that of cfg.
func newOwner(ctx context.Context, cfg *rest.Config, transport http.RoundTripper, workspace string) (*Owner, error) {
	if isServiceAccount(cfg) {
		return nil, ErrServiceAccount
	}

	o := &Owner{config: rest.CopyConfig(cfg), scheme: kruntime.NewScheme()}
	o.server, _, _ = strings.Cut(strings.TrimRight(cfg.Host, "/"), "/clusters/")
	o.config.ContentType = kruntime.ContentTypeJSON
	o.config.Timeout = requestTimeout
	o.config.QPS = -1
	o.config.WarningHandlerWithContext = rest.NoWarnings{}

	var err error
	o.httpClient, err = newHTTPClient(o.config, transport)
	if err != nil {
		return nil, err
	}
	if err := schemeBuilder.AddToScheme(o.scheme); err != nil {
		return nil, err
	}
	o.bindingKind, err = o.discoverBindingKind(ctx, workspace)
	if err != nil {
		return nil, err
	}
	o.mapper = newMapper(o.bindingKind)
	return o, nil
}

func newHTTPClient(cfg *rest.Config, transport http.RoundTripper) (*http.Client, error) {
	if transport != nil {
		return &http.Client{Transport: transport, Timeout: requestTimeout}, nil
	}
	return rest.HTTPClientFor(cfg)
}

func (o *Owner) discoverBindingKind(ctx context.Context, workspace string) (schema.GroupVersionKind, error) {
	kind := apisv1alpha1.SchemeGroupVersion.WithKind("APIBinding")
	c, err := discovery.NewDiscoveryClientForConfigAndClient(o.configFor(workspace), o.httpClient)
	if err != nil {
		return kind, err
	}

	// For a version that it does not have, kcp may return an empty list instead of a 404.
	var list metav1.APIResourceList
	err = c.RESTClient().Get().AbsPath("/apis/apis.kcp.io/v1alpha2").Do(ctx).Into(&list)
	if client.IgnoreNotFound(err) != nil {
		return kind, err
	}
	if len(list.APIResources) > 0 {
		kind.Version = "v1alpha2"
	}
	return kind, nil
}

// newMapper returns a fixed RESTMapper for the kinds that tenancy uses.
// A dynamic one would cost discovery requests in every workspace.
func newMapper(bindingKind schema.GroupVersionKind) meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(bindingKind, meta.RESTScopeRoot)
	mapper.Add(tenancyv1alpha1.SchemeGroupVersion.WithKind("Workspace"), meta.RESTScopeRoot)
	mapper.Add(corev1alpha1.SchemeGroupVersion.WithKind("LogicalCluster"), meta.RESTScopeRoot)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), meta.RESTScopeRoot)
	mapper.Add(rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), meta.RESTScopeRoot)
	mapper.Add(authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"), meta.RESTScopeRoot)
	mapper.Add(v1alpha1.GroupVersion.WithKind("Tenant"), meta.RESTScopeRoot)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("ServiceAccount"), meta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("ResourceQuota"), meta.RESTScopeNamespace)
	return mapper
}

func (o *Owner) configFor(workspace string) *rest.Config {
	cfg := rest.CopyConfig(o.config)
	cfg.Host = o.server + logicalcluster.NewPath(workspace).RequestPath()
	return cfg
}

// BindingKind returns the newest version of APIBinding that the server has.
func (o *Owner) BindingKind() schema.GroupVersionKind {
	return o.bindingKind
}

// Client returns an uncached client for a workspace, which is given by path or by cluster ID. It sends no request.
func (o *Owner) Client(workspace string) (client.Client, error) {
	return client.New(o.configFor(workspace), client.Options{HTTPClient: o.httpClient, Mapper: o.mapper, Scheme: o.scheme})
}

// VerifyToken returns nil if a token, without the owner's credentials, may read a workspace's LogicalCluster.
// That shows that kcp accepts the token, and that its ClusterRoleBinding has taken effect.
func (o *Owner) VerifyToken(ctx context.Context, cluster, token string) error {
	return o.readWithToken(ctx, rest.AnonymousClientConfig(o.configFor(cluster)), token)
}

// VerifyTokenAt is VerifyToken for the server in a team's kubeconfig, whose URL ends in the workspace.
func (o *Owner) VerifyTokenAt(ctx context.Context, server clientcmdapi.Cluster, token string) error {
	return o.readWithToken(ctx, &rest.Config{
		Host:            server.Server,
		TLSClientConfig: rest.TLSClientConfig{CAData: server.CertificateAuthorityData},
		Timeout:         verifyTimeout,
	}, token)
}

func (o *Owner) readWithToken(ctx context.Context, cfg *rest.Config, token string) error {
	cfg.BearerToken = token
	httpClient, err := rest.HTTPClientFor(cfg)
	if err != nil {
		return err
	}
	defer utilnet.CloseIdleConnectionsFor(httpClient.Transport)

	c, err := client.New(cfg, client.Options{HTTPClient: httpClient, Mapper: o.mapper, Scheme: o.scheme})
	if err != nil {
		return err
	}
	return c.Get(ctx, client.ObjectKey{Name: corev1alpha1.LogicalClusterName}, &corev1alpha1.LogicalCluster{})
}

// Server returns the owner's URL of kcp, without a workspace, and its TLS settings.
// If the CA file cannot be read, it returns the other fields along with the error.
func (o *Owner) Server() (clientcmdapi.Cluster, error) {
	tls := o.config.TLSClientConfig
	cluster := clientcmdapi.Cluster{
		Server:                   o.server,
		CertificateAuthorityData: tls.CAData,
		TLSServerName:            tls.ServerName,
		InsecureSkipTLSVerify:    tls.Insecure,
	}
	if len(tls.CAData) > 0 || tls.CAFile == "" {
		return cluster, nil
	}

	var err error
	cluster.CertificateAuthorityData, err = os.ReadFile(tls.CAFile)
	return cluster, err
}

// isServiceAccount reports whether cfg has the token of a ServiceAccount.
// It does not verify the token, since the result only replaces a later failure with a clearer one.
func isServiceAccount(cfg *rest.Config) bool {
	if cfg.Impersonate.UserName != "" {
		return false
	}
	token := cfg.BearerToken
	if text, err := os.ReadFile(cfg.BearerTokenFile); err == nil {
		token = string(text)
	}
	return strings.HasPrefix(jwtSubject(token), "system:serviceaccount:")
}

// jwtSubject returns the subject of a JSON Web Token, and "" for any other token.
func jwtSubject(token string) string {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return ""
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil {
		return ""
	}

	var claims struct {
		Subject string `json:"sub"`
	}
	if err := json.Unmarshal(payload, &claims); err != nil {
		return ""
	}
	return claims.Subject
}

// Package owner reaches workspaces directly, as the user who creates and so owns the Tenants' workspaces.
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

// requestTimeout keeps a tenant's own slow webhook from holding a worker for long.
const requestTimeout = 15 * time.Second

// ErrServiceAccount is the answer to credentials that cannot own a workspace.
var ErrServiceAccount = errors.New("the credentials for tenancy are a ServiceAccount's, whose workspaces kcp never finishes; give a user's with --tenancy-kubeconfig")

// An Owner has one set of connections for all workspaces.
type Owner struct {
	config *rest.Config
	server string
	http   *http.Client
	mapper meta.RESTMapper
	scheme *kruntime.Scheme
	// Binding is the newest kind of APIBinding that the server has.
	Binding schema.GroupVersionKind
}

// open asks the server of cfg which APIs it has, in the workspace at path.
func open(ctx context.Context, cfg *rest.Config, transport http.RoundTripper, path string) (*Owner, error) {
	if isServiceAccount(cfg) {
		return nil, ErrServiceAccount
	}
	o := &Owner{config: rest.CopyConfig(cfg), scheme: kruntime.NewScheme(), Binding: apisv1alpha1.SchemeGroupVersion.WithKind("APIBinding")}
	o.server, _, _ = strings.Cut(strings.TrimRight(cfg.Host, "/"), "/clusters/")
	o.config.ContentType, o.config.Timeout, o.config.QPS, o.config.WarningHandlerWithContext = kruntime.ContentTypeJSON, requestTimeout, -1, rest.NoWarnings{}
	var err error
	if transport != nil {
		o.http = &http.Client{Transport: transport, Timeout: requestTimeout}
	} else if o.http, err = rest.HTTPClientFor(o.config); err != nil {
		return nil, err
	}
	builder := kruntime.NewSchemeBuilder(clientgoscheme.AddToScheme, tenancyv1alpha1.AddToScheme, corev1alpha1.AddToScheme, v1alpha1.AddToScheme)
	if err := builder.AddToScheme(o.scheme); err != nil {
		return nil, err
	}
	found, err := discovery.NewDiscoveryClientForConfigAndClient(o.at(path), o.http)
	if err != nil {
		return nil, err
	}
	// kcp answers for a version that it lacks, too, with no resources.
	var newer metav1.APIResourceList
	if err := found.RESTClient().Get().AbsPath("/apis/apis.kcp.io/v1alpha2").Do(ctx).Into(&newer); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if len(newer.APIResources) > 0 {
		o.Binding.Version = "v1alpha2"
	}
	// A mapper that asks the server would cost each workspace its own discovery.
	mapper := meta.NewDefaultRESTMapper(nil)
	for _, kind := range []schema.GroupVersionKind{
		o.Binding, tenancyv1alpha1.SchemeGroupVersion.WithKind("Workspace"), corev1alpha1.SchemeGroupVersion.WithKind("LogicalCluster"),
		corev1.SchemeGroupVersion.WithKind("Namespace"), rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"),
		authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"), v1alpha1.GroupVersion.WithKind("Tenant"),
	} {
		mapper.Add(kind, meta.RESTScopeRoot)
	}
	mapper.Add(corev1.SchemeGroupVersion.WithKind("ServiceAccount"), meta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("ResourceQuota"), meta.RESTScopeNamespace)
	o.mapper = mapper
	return o, nil
}

func (o *Owner) at(workspace string) *rest.Config {
	cfg := rest.CopyConfig(o.config)
	cfg.Host = o.server + logicalcluster.NewPath(workspace).RequestPath()
	return cfg
}

// In returns a client of the workspace with a path or a cluster ID. It sends no request.
func (o *Owner) In(workspace string) (client.Client, error) {
	return client.New(o.at(workspace), client.Options{HTTPClient: o.http, Mapper: o.mapper, Scheme: o.scheme})
}

// Try returns nil if a token has all rights in a workspace.
func (o *Owner) Try(ctx context.Context, cluster, token string) error {
	cfg := rest.AnonymousClientConfig(o.at(cluster))
	cfg.BearerToken = token
	connections, err := rest.HTTPClientFor(cfg)
	if err != nil {
		return err
	}
	defer utilnet.CloseIdleConnectionsFor(connections.Transport)
	c, err := client.New(cfg, client.Options{HTTPClient: connections, Mapper: o.mapper, Scheme: o.scheme})
	if err != nil {
		return err
	}
	return c.Get(ctx, client.ObjectKey{Name: corev1alpha1.LogicalClusterName}, &corev1alpha1.LogicalCluster{})
}

// Server returns how the owner reaches kcp, without a workspace.
func (o *Owner) Server() (clientcmdapi.Cluster, error) {
	tls := o.config.TLSClientConfig
	server := clientcmdapi.Cluster{Server: o.server, CertificateAuthorityData: tls.CAData, TLSServerName: tls.ServerName, InsecureSkipTLSVerify: tls.Insecure}
	var err error
	if len(tls.CAData) == 0 && tls.CAFile != "" {
		server.CertificateAuthorityData, err = os.ReadFile(tls.CAFile)
	}
	return server, err
}

// isServiceAccount reads the subject of a token, which only decides how a failure is explained.
func isServiceAccount(cfg *rest.Config) bool {
	token := cfg.BearerToken
	if text, err := os.ReadFile(cfg.BearerTokenFile); err == nil {
		token = string(text)
	}
	parts := strings.Split(token, ".")
	if len(parts) != 3 || cfg.Impersonate.UserName != "" {
		return false
	}
	var claims struct{ Sub string }
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	return err == nil && json.Unmarshal(payload, &claims) == nil && strings.HasPrefix(claims.Sub, "system:serviceaccount:")
}

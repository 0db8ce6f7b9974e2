package kcpclient

import (
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apisv1alpha2 "github.com/kcp-dev/sdk/apis/apis/v1alpha2"
	corev1alpha1 "github.com/kcp-dev/sdk/apis/core/v1alpha1"
	tenancyv1alpha1 "github.com/kcp-dev/sdk/apis/tenancy/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
)

// NewScheme returns a scheme with the types of Kubernetes and kcp.
func NewScheme() *runtime.Scheme {
	builder := runtime.NewSchemeBuilder(
		clientgoscheme.AddToScheme,
		apiextensionsv1.AddToScheme,
		apisv1alpha1.AddToScheme,
		apisv1alpha2.AddToScheme,
		corev1alpha1.AddToScheme,
		tenancyv1alpha1.AddToScheme,
	)
	scheme := runtime.NewScheme()
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}

// WithDefaults returns a copy of cfg that uses JSON, the one encoding that every kcp endpoint accepts. The
// copy has no client-side rate limit unless cfg sets one.
func WithDefaults(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.ContentType = runtime.ContentTypeJSON
	cfg.AcceptContentTypes = runtime.ContentTypeJSON
	if cfg.QPS == 0 && cfg.RateLimiter == nil {
		cfg.QPS = -1
	}
	if cfg.UserAgent == "" {
		cfg.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	return cfg
}

// New returns an uncached client for the workspace of cfg. It drops the server's warnings unless cfg has a handler.
func New(cfg *rest.Config, scheme *runtime.Scheme) (client.WithWatch, error) {
	cfg = WithDefaults(cfg)
	if cfg.WarningHandler == nil && cfg.WarningHandlerWithContext == nil {
		cfg.WarningHandlerWithContext = rest.NoWarnings{}
	}
	return client.NewWithWatch(cfg, client.Options{Scheme: scheme})
}

// HasV1alpha2 reports whether the server has apis.kcp.io/v1alpha2, in which claims have verbs and selectors.
func HasV1alpha2(c client.Client) (bool, error) {
	kind := apisv1alpha2.SchemeGroupVersion.WithKind("APIExport")
	mappings, err := c.RESTMapper().RESTMappings(kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		return false, nil
	}
	return len(mappings) > 0, apierror.Explain(err)
}

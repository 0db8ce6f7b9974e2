// Package kcpclient builds clients for a kcp workspace.
package kcpclient

import (
	"context"
	"fmt"
	"time"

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
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme,
		apisv1alpha1.AddToScheme, apisv1alpha2.AddToScheme, corev1alpha1.AddToScheme, tenancyv1alpha1.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
}

// WithDefaults returns a copy of cfg that speaks JSON, as every kcp endpoint does, and
// has no client-side rate limit unless cfg asks for one.
func WithDefaults(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.ContentType, cfg.AcceptContentTypes = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	if cfg.QPS == 0 && cfg.RateLimiter == nil {
		cfg.QPS = -1
	}
	if cfg.UserAgent == "" {
		cfg.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	return cfg
}

// New returns an uncached client for the workspace in cfg.
func New(cfg *rest.Config, scheme *runtime.Scheme) (client.WithWatch, error) {
	cfg = WithDefaults(cfg)
	if cfg.WarningHandler == nil && cfg.WarningHandlerWithContext == nil {
		cfg.WarningHandlerWithContext = rest.NoWarnings{}
	}
	return client.NewWithWatch(cfg, client.Options{Scheme: scheme})
}

// HasV1alpha2 reports whether the server has the APIExports and APIBindings whose claims carry verbs.
func HasV1alpha2(c client.Client) (bool, error) {
	mappings, err := c.RESTMapper().RESTMappings(apisv1alpha2.SchemeGroupVersion.WithKind("APIExport").GroupKind(), "v1alpha2")
	if meta.IsNoMatchError(err) {
		return false, nil
	}
	return len(mappings) > 0, apierror.Explain(err)
}

// Poll calls done until it returns nil, and gives up with its last error when ctx ends.
func Poll(ctx context.Context, done func(context.Context) error) error {
	var last error
	for pause := 20 * time.Millisecond; ; pause = min(pause*3/2, 250*time.Millisecond) {
		err := done(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (gave up: %w)", apierror.Explain(last), ctx.Err())
		case <-time.After(pause):
		}
	}
}

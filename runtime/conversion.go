package runtime

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/conversion"
	webhookconversion "sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/server"
)

const (
	// conversionPath is stored in published schemas, so it must never change.
	conversionPath = "/convert"
	// maxConversionBytes limits one request, which can hold a whole list of objects.
	maxConversionBytes = 256 << 20
)

// conversions holds the kinds that a manager converts.
type conversions struct {
	mu    sync.Mutex
	kinds sets.Set[schema.GroupKind]
}

// RegisterConversion serves the conversion webhook for a kind with several versions, on every replica. hub is an
// empty object of the version that implements controller-runtime's conversion.Hub. Every other version of the kind
// must be in the scheme, and implement conversion.Convertible.
//
// kcp finds the webhook through the kind's schema. The commands "serve" and "dev" publish its address there. A
// program that publishes by itself passes its CRDs through WithConversions.
func RegisterConversion(m *Manager, hub conversion.Hub) error {
	if m == nil || hub == nil {
		return errors.New("runtime.RegisterConversion needs a manager and an object of the hub version")
	}
	if err := m.registerConversion(hub); err != nil {
		return fmt.Errorf("the conversion of %T: %w", hub, err)
	}
	return nil
}

func (m *Manager) registerConversion(hub conversion.Hub) error {
	if m.config.Webhooks == nil {
		return errNoWebhookServer
	}
	m.schemeMu.RLock()
	defer m.schemeMu.RUnlock()
	kind, err := cache.KindOf(hub, m.scheme)
	if err != nil {
		return err
	}
	isConvertible, err := webhookconversion.IsConvertible(m.scheme, hub)
	if err != nil {
		return err
	}
	if !isConvertible {
		return errors.New("the scheme has no other version of it; list each version's AddToScheme function in Config.AddToScheme")
	}

	m.conversions.mu.Lock()
	defer m.conversions.mu.Unlock()
	// One handler converts all kinds.
	if m.conversions.kinds == nil {
		m.conversions.kinds = sets.New[schema.GroupKind]()
		handler := webhookconversion.NewWebhookHandler(m.scheme, webhookconversion.NewRegistry())
		m.local.GetWebhookServer().Register(conversionPath, http.MaxBytesHandler(handler, maxConversionBytes))
	}
	m.conversions.kinds.Insert(kind.GroupKind())
	return nil
}

// WithConversions returns crds, with a copy in place of each whose kind was passed to RegisterConversion. The copy's
// spec.conversion has the URL of the manager's webhook server and the CA that is in its CertDir now. Publish the
// result again after that CA has changed. If the webhook server has no URL, crds are returned as they are.
func (m *Manager) WithConversions(crds []*apiextensionsv1.CustomResourceDefinition) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	m.conversions.mu.Lock()
	defer m.conversions.mu.Unlock()
	if m.conversions.kinds == nil || m.config.Webhooks.URL == "" {
		return crds, nil
	}
	caBundle, err := server.ReadCABundle(m.config.Webhooks.CertDir)
	if err != nil {
		return nil, err
	}

	var result []*apiextensionsv1.CustomResourceDefinition
	for _, crd := range crds {
		if crd != nil && m.conversions.kinds.Has(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}) {
			crd = crd.DeepCopy()
			crd.Spec.Conversion = webhookConversion(strings.TrimRight(m.config.Webhooks.URL, "/")+conversionPath, caBundle)
		}
		result = append(result, crd)
	}
	return result, nil
}

func webhookConversion(url string, caBundle []byte) *apiextensionsv1.CustomResourceConversion {
	return &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook: &apiextensionsv1.WebhookConversion{
			ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: &url, CABundle: caBundle},
			ConversionReviewVersions: []string{"v1"},
		},
	}
}

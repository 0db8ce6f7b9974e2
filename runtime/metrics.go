package runtime

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net/http"
	"path/filepath"

	"k8s.io/client-go/rest"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/bindery-kcp/bindery/runtime/internal/server"
)

func (m *Manager) metricsOptions(cfg *rest.Config) (metricsserver.Options, error) {
	dir := m.config.MetricsCertDir
	options := metricsserver.Options{BindAddress: cmp.Or(m.config.MetricsBindAddress, "0"), SecureServing: dir != "", CertDir: dir}
	if dir == "" {
		return options, nil
	}
	// controller-runtime would fall back to a certificate of its own making.
	if _, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")); err != nil {
		return options, fmt.Errorf("the metrics certificate: %w; give a folder with tls.crt and tls.key", err)
	}
	if m.config.MetricsAuthorize {
		options.FilterProvider = func(*rest.Config, *http.Client) (metricsserver.Filter, error) {
			return server.MetricsFilter(m.server.WithDialer(rest.AnonymousClientConfig(cfg)))
		}
	}
	return options, nil
}

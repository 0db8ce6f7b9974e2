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

// metricsOptions configures controller-runtime's metrics server. cfg points at the provider workspace.
func (m *Manager) metricsOptions(cfg *rest.Config) (metricsserver.Options, error) {
	certDir := m.config.MetricsCertDir
	options := metricsserver.Options{
		BindAddress:   cmp.Or(m.config.MetricsBindAddress, "0"),
		SecureServing: certDir != "",
		CertDir:       certDir,
	}
	if certDir == "" {
		return options, nil
	}
	// If the files are missing, controller-runtime would silently use a self-signed certificate.
	if err := checkCertDir(certDir); err != nil {
		return options, fmt.Errorf("the metrics certificate: %w", err)
	}
	if m.config.MetricsAuthorize {
		options.FilterProvider = func(*rest.Config, *http.Client) (metricsserver.Filter, error) {
			return server.MetricsFilter(m.kcp.WithDialer(rest.AnonymousClientConfig(cfg)))
		}
	}
	return options, nil
}

func checkCertDir(dir string) error {
	if _, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")); err != nil {
		return fmt.Errorf("%w; give a folder with tls.crt and tls.key", err)
	}
	return nil
}

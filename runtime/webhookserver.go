package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"

	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

const defaultWebhookAddress = "127.0.0.1:9443"

// A WebhookServer says where webhooks are served, and how kcp reaches them.
type WebhookServer struct {
	// BindAddress is the address to listen on. Default: "127.0.0.1:9443".
	BindAddress string
	// CertDir holds the serving certificate as tls.crt and tls.key, which may be replaced while the manager
	// runs. It may also hold a ca.crt, which kcp then uses as the CA bundle. Required.
	CertDir string
	// URL is where kcp reaches the server, such as https://bindery.example.com:9443. If it is empty, the
	// manager does not publish webhook configurations.
	URL string
}

// Validate returns the error that NewManager would return for these settings.
func (s WebhookServer) Validate() error {
	_, err := s.newServer()
	return err
}

func (s WebhookServer) newServer() (webhook.Server, error) {
	host, port, ok := splitHostPort(cmp.Or(s.BindAddress, defaultWebhookAddress))
	if !ok {
		return nil, fmt.Errorf("the webhook address %q is not HOST:PORT or :PORT", s.BindAddress)
	}
	if s.URL != "" && !isValidWebhookURL(s.URL) {
		return nil, errors.New("the webhook URL must have the form https://HOST[:PORT][/PATH]")
	}
	if err := checkCertDir(s.CertDir); err != nil {
		return nil, fmt.Errorf("the webhook certificate: %w", err)
	}
	return webhook.NewServer(webhook.Options{Host: host, Port: port, CertDir: s.CertDir}), nil
}

// splitHostPort refuses port 0, because kcp must know the port in advance.
func splitHostPort(address string) (host string, port int, ok bool) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, false
	}
	number, err := strconv.ParseUint(portText, 10, 16)
	return host, int(number), err == nil && number != 0
}

// isValidWebhookURL reports whether a webhook configuration can hold the URL.
func isValidWebhookURL(text string) bool {
	parsed, err := url.Parse(text)
	if err != nil {
		return false
	}
	hasUserOrQuery := parsed.User != nil || parsed.RawQuery != ""
	return parsed.Scheme == "https" && parsed.Host != "" && !hasUserOrQuery
}

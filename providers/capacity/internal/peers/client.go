package peers

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"connectrpc.com/connect"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/controller-runtime/pkg/client"

	gatewayv1 "github.com/bindery-kcp/bindery/api/capacity/gateway/v1"
	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
)

const (
	callTimeout      = 10 * time.Second
	maxResponseBytes = 1 << 20
	// secretTTL is how long a client is used before its Secret is read again.
	secretTTL = 10 * time.Second
)

var errNoSeller = errors.New("there is no Peer of that name with spec.seller")

// A gatewayClient is a client for one seller's gateway. It is immutable once it is cached.
type gatewayClient struct {
	gatewayv1.GatewayServiceClient
	transport *http.Transport
	token     string

	// These fields say what the client was built from, and when that was last checked.
	url           string
	secretName    string
	secretVersion string
	checkedAt     time.Time
}

// isFor reports whether there is a client, and it was built for the given URL and Secret name.
func (c *gatewayClient) isFor(seller *v1alpha1.PeerSeller) bool {
	return c != nil && c.url == seller.URL && c.secretName == seller.SecretName
}

// call runs fn with a client for a seller, and with a timeout.
// Its error never contains the token, even if the seller echoes that, because errors end up in the Peer's status.
func (s *Sellers) call(ctx context.Context, peer string, fn func(context.Context, gatewayv1.GatewayServiceClient) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	c, err := s.clientFor(ctx, peer)
	if err != nil {
		return fmt.Errorf("peer %q: %w", peer, err)
	}
	if err := fn(ctx, c); err != nil {
		redacted := strings.ReplaceAll(err.Error(), c.token, "[hidden]")
		return fmt.Errorf("peer %q: %.300s", peer, redacted)
	}
	return nil
}

// clientFor returns the cached client for a seller, or builds a new one if the Peer or its Secret has changed.
func (s *Sellers) clientFor(ctx context.Context, peer string) (*gatewayClient, error) {
	seller := s.sellerSpec(peer)
	if seller == nil {
		return nil, errNoSeller
	}

	s.mu.Lock()
	cached := s.clients[peer]
	s.mu.Unlock()
	if cached.isFor(seller) && time.Since(cached.checkedAt) < secretTTL {
		return cached, nil
	}

	secret := &corev1.Secret{}
	if err := s.secrets.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: seller.SecretName}, secret); err != nil {
		return nil, fmt.Errorf("reading its Secret in the namespace %s: %w", s.namespace, err)
	}

	var c gatewayClient
	if cached.isFor(seller) && cached.secretVersion == secret.ResourceVersion {
		c = *cached // The copy keeps the open connections.
	} else {
		var err error
		c, err = newGatewayClient(seller, secret)
		if err != nil {
			return nil, err
		}
	}
	c.checkedAt = time.Now()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients[peer] = &c
	return &c, nil
}

func newGatewayClient(seller *v1alpha1.PeerSeller, secret *corev1.Secret) (gatewayClient, error) {
	token := strings.TrimSpace(string(secret.Data["token"]))
	isNotPrintable := func(r rune) bool { return r <= ' ' || r > '~' }
	if token == "" || strings.ContainsFunc(token, isNotPrintable) {
		return gatewayClient{}, fmt.Errorf(
			`the Secret %s needs the key "token", with one word of printable characters`, secret.Name)
	}

	tlsConfig := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca := secret.Data["ca.crt"]; len(ca) > 0 {
		tlsConfig.RootCAs = x509.NewCertPool()
		if !tlsConfig.RootCAs.AppendCertsFromPEM(ca) {
			return gatewayClient{}, fmt.Errorf(`the Secret %s has no certificate in "ca.crt"`, secret.Name)
		}
	}

	base := &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		TLSClientConfig:   tlsConfig,
		ForceAttemptHTTP2: true,
		IdleConnTimeout:   time.Minute,
		HTTP2:             &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: 5 * time.Second},
	}
	httpClient := &http.Client{
		Transport: transport.NewBearerAuthRoundTripper(token, base),
		// Following a redirect would send the token and the request to any address that the seller chooses.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	gateway := gatewayv1.NewGatewayServiceClient(httpClient, seller.URL, connect.WithReadMaxBytes(maxResponseBytes))
	return gatewayClient{
		GatewayServiceClient: gateway,
		transport:            base,
		token:                token,
		url:                  seller.URL,
		secretName:           seller.SecretName,
		secretVersion:        secret.ResourceVersion,
	}, nil
}

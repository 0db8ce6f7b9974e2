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
)

const (
	callTimeout = 10 * time.Second
	maxAnswer   = 1 << 20
	// secretLife is how long a Secret is trusted before it is read again.
	secretLife = 10 * time.Second
)

var errNoSeller = errors.New("there is no Peer of that name with a seller")

// A line is a client of one peer's gateway.
type line struct {
	gatewayv1.GatewayServiceClient
	transport *http.Transport
	// source changes with the address and with the Secret.
	source, token string
	checked       time.Time
}

// call runs one exchange with a seller. Its error never has the token, even if the peer sends that back.
func (d *Sellers) call(ctx context.Context, peer string, exchange func(context.Context, gatewayv1.GatewayServiceClient) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	l, err := d.line(ctx, peer)
	if err != nil {
		return err
	}
	if err := exchange(ctx, l); err != nil {
		return fmt.Errorf("peer %q: %.300s", peer, strings.ReplaceAll(err.Error(), l.token, "[hidden]"))
	}
	return nil
}

func (d *Sellers) line(ctx context.Context, peer string) (*line, error) {
	seller := d.seller(peer)
	if seller == nil {
		return nil, fmt.Errorf("peer %q: %w", peer, errNoSeller)
	}
	address := seller.URL + " " + seller.SecretName + " "
	d.mu.Lock()
	last := d.lines[peer]
	d.mu.Unlock()
	if last != nil && strings.HasPrefix(last.source, address) && time.Since(last.checked) < secretLife {
		return last, nil
	}
	secret := &corev1.Secret{}
	if err := d.secrets.Get(ctx, client.ObjectKey{Namespace: d.namespace, Name: seller.SecretName}, secret); err != nil {
		return nil, fmt.Errorf("peer %q: reading its Secret in the namespace %s: %w", peer, d.namespace, err)
	}
	l := &line{source: address + secret.ResourceVersion}
	if last != nil && last.source == l.source {
		*l = *last
	} else if err := l.open(seller.URL, secret); err != nil {
		return nil, fmt.Errorf("peer %q: the Secret %s %w", peer, secret.Name, err)
	}
	l.checked = time.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lines[peer] = l
	return l, nil
}

func (l *line) open(url string, secret *corev1.Secret) error {
	l.token = strings.TrimSpace(string(secret.Data["token"]))
	if l.token == "" || strings.ContainsFunc(l.token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return errors.New(`needs the key "token", with one word of printable characters`)
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca := secret.Data["ca.crt"]; len(ca) > 0 {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(ca) {
			return errors.New(`has no certificate in "ca.crt"`)
		}
	}
	l.transport = &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute,
		HTTP2: &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: 5 * time.Second},
	}
	l.GatewayServiceClient = gatewayv1.NewGatewayServiceClient(&http.Client{
		Transport: transport.NewBearerAuthRoundTripper(l.token, l.transport),
		// A redirect would take the token, and the request, wherever the peer likes.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, url, connect.WithReadMaxBytes(maxAnswer))
	return nil
}

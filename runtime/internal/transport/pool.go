package transport

import (
	"context"
	"net"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

// A Pool holds the connections to one server. client-go would share connections with every other
// client in the process, and keep them open after their user has stopped.
type Pool struct {
	// Config has the server's address and the initial credentials. Clients that are built from it do
	// not use the Pool.
	Config *rest.Config
	// HTTP has the timeout of Config, if any.
	HTTP *http.Client
	// REST takes absolute paths below Config.Host. It has no timeout, so that it can watch.
	REST *rest.RESTClient
	// ReachesTenants is true for a virtual workspace, where tenants' own webhooks can make a write hang or fail.
	// Set it before the first request.
	ReachesTenants bool

	dialer      *connrotation.Dialer
	stopDialing context.CancelFunc
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// NewPool returns a Pool for the server at host. It does not connect yet.
func NewPool(credentials Credentials, host string) (*Pool, error) {
	p := &Pool{Config: rest.CopyConfig(credentials.Config)}
	p.Config.Host = host

	dial := p.Config.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	lifetime, cancel := context.WithCancel(context.Background())
	p.stopDialing = cancel
	p.dialer = connrotation.NewDialer(dialUntil(lifetime, dial))

	roundTripper, err := newReloadingTransport(p, credentials.Reload)
	if err != nil {
		return nil, err
	}
	p.HTTP = &http.Client{Transport: roundTripper, Timeout: p.Config.Timeout}

	restConfig := rest.CopyConfig(p.Config)
	restConfig.NegotiatedSerializer = statusCodecs()
	restConfig.Timeout = 0
	p.REST, err = rest.UnversionedRESTClientForConfigAndClient(restConfig, &http.Client{Transport: roundTripper})
	return p, err
}

// Close closes all connections and refuses new ones.
func (p *Pool) Close() {
	p.stopDialing()
	p.dialer.CloseAll()
}

// WithDialer returns a copy of cfg that dials through the Pool, so that Close also closes the
// connections of clients that are built from it.
func (p *Pool) WithDialer(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.Dial = p.dialer.DialContext
	return cfg
}

// dialUntil wraps dial so that it returns no connection once lifetime has ended, not even from a dial
// that was already in progress.
func dialUntil(lifetime context.Context, dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if err := lifetime.Err(); err != nil {
			return nil, err
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stop := context.AfterFunc(lifetime, cancel)
		defer stop()

		conn, err := dial(ctx, network, address)
		if err == nil && lifetime.Err() != nil {
			_ = conn.Close()
			return nil, lifetime.Err()
		}
		return conn, err
	}
}

// statusCodecs can decode only the Status in an error response. Callers decode objects themselves.
func statusCodecs() runtime.NegotiatedSerializer {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	return serializer.NewCodecFactory(scheme).WithoutConversion()
}

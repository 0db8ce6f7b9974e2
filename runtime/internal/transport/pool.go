// Package transport gives each server an HTTP client of its own that can be closed.
package transport

import (
	"context"
	"net"
	"net/http"
	"time"

	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

// A Conn is the set of connections to one server. client-go would share them
// with every other client of the process, and keep them after their user stops.
type Pool struct {
	// Config has the server's address, and none of the Conn's machinery.
	Config *rest.Config
	// HTTP has the timeout of Config, if any.
	HTTP *http.Client
	// REST takes absolute paths below Config.Host, and has no timeout, so that it can watch.
	REST *rest.RESTClient

	dialer *connrotation.Dialer
	cancel context.CancelFunc
}

// New prepares connections to host. It does not dial.
func NewPool(credentials Credentials, host string) (*Pool, error) {
	c := &Pool{Config: rest.CopyConfig(credentials.Config)}
	c.Config.Host = host
	dial := c.Config.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	open, cancel := context.WithCancel(context.Background())
	c.cancel = cancel
	c.dialer = connrotation.NewDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		if err := open.Err(); err != nil {
			return nil, err
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(open, cancel)()
		conn, err := dial(ctx, network, address)
		if err == nil && open.Err() != nil {
			_ = conn.Close()
			return nil, open.Err()
		}
		return conn, err
	})

	transport := &reloadingTransport{conn: c, reload: credentials.Reload, checks: rate.Sometimes{Interval: 250 * time.Millisecond}}
	// The credentials that the manager started with may be long out of date.
	if transport.renew(); transport.current.Load() == nil {
		if err := transport.use(c.Config); err != nil {
			return nil, err
		}
	}
	c.HTTP = &http.Client{Transport: transport, Timeout: c.Config.Timeout}
	own := rest.CopyConfig(c.Config)
	own.NegotiatedSerializer, own.Timeout = statusCodecs(), 0
	var err error
	c.REST, err = rest.UnversionedRESTClientForConfigAndClient(own, &http.Client{Transport: transport})
	return c, err
}

// Close ends all connections and refuses new ones.
func (c *Pool) Close() {
	c.cancel()
	c.dialer.CloseAll()
}

// statusCodecs decodes the server's errors, and nothing else.
func statusCodecs() runtime.NegotiatedSerializer {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	return serializer.NewCodecFactory(scheme).WithoutConversion()
}

// Through returns a copy of cfg whose clients' connections end with Close.
func (c *Pool) WithDialer(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.Dial = c.dialer.DialContext
	return cfg
}

package kcptest

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

// A Proxy stands between a client and every loopback server that it talks to, virtual
// workspaces included, and can break the way. It is safe from any goroutine.
type Proxy struct {
	url *url.URL

	mu                sync.Mutex
	resumed           sync.Cond
	tunnels           map[*tunnel]struct{}
	refusing, stalled bool
	delay             time.Duration
}

type tunnel struct {
	client, server net.Conn
	silent, closed bool
}

// NewProxy starts a proxy that passes all traffic, until the test ends.
func NewProxy(t testing.TB) *Proxy {
	t.Helper()
	p := &Proxy{tunnels: map[*tunnel]struct{}{}}
	p.resumed.L = &p.mu
	server := httptest.NewServer(http.HandlerFunc(p.connect))
	t.Cleanup(func() { p.Refuse(); server.Close() })
	p.url = &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}
	return p
}

// Config returns a copy of cfg that goes through the proxy. So does a Kubeconfig of it.
func (p *Proxy) Config(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.Proxy = http.ProxyURL(p.url)
	return cfg
}

// Cut closes the connections that are open.
func (p *Proxy) Cut() { p.each(func(t *tunnel) { t.close() }) }

// Silence makes the connections that are open carry nothing ever again, and leaves them open. New ones work.
func (p *Proxy) Silence() { p.each(func(t *tunnel) { t.silent = true }) }

// Refuse closes the connections that are open, and refuses new ones until Heal.
func (p *Proxy) Refuse() {
	p.change(func() { p.refusing = true })
	p.Cut()
}

// Stall holds all traffic back until Heal.
func (p *Proxy) Stall() { p.change(func() { p.stalled = true }) }

// Delay holds each piece of traffic back for a time, until Heal.
func (p *Proxy) Delay(d time.Duration) { p.change(func() { p.delay = d }) }

// Heal ends Refuse, Stall and Delay.
func (p *Proxy) Heal() { p.change(func() { p.refusing, p.stalled, p.delay = false, false, 0 }) }

func (p *Proxy) change(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	p.resumed.Broadcast()
}

func (p *Proxy) each(edit func(*tunnel)) {
	p.change(func() {
		for t := range p.tunnels {
			edit(t)
		}
	})
}

func (t *tunnel) close() {
	t.closed = true
	_, _ = t.client.Close(), t.server.Close()
}

func (p *Proxy) connect(w http.ResponseWriter, req *http.Request) {
	host, port, _ := net.SplitHostPort(req.Host) // Without a port there is no host.
	if req.Method != http.MethodConnect || host != "127.0.0.1" && host != "localhost" {
		http.Error(w, "this proxy only connects to 127.0.0.1", http.StatusForbidden)
		return
	}
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", "127.0.0.1:"+port)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer server.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	t, answer := &tunnel{client: client, server: server}, "HTTP/1.1 200 OK\r\n\r\n"
	p.change(func() {
		if p.tunnels[t] = struct{}{}; p.refusing {
			answer, t.closed = "HTTP/1.1 502 connection refused\r\n\r\n", true
			_ = server.Close()
		}
	})
	defer p.change(func() { delete(p.tunnels, t) })
	_, _ = io.WriteString(client, answer) // If that fails, so does the copy.
	var copying sync.WaitGroup
	copying.Go(func() { p.copy(t, server, client) })
	p.copy(t, client, server)
	copying.Wait()
}

func (p *Proxy) copy(t *tunnel, to, from net.Conn) {
	defer p.change(t.close)
	for piece := make([]byte, 32<<10); ; {
		n, err := from.Read(piece)
		p.mu.Lock()
		for p.stalled && !t.closed {
			p.resumed.Wait()
		}
		silent, delay := t.silent, p.delay
		// The client must not learn that the server has given a silent connection up.
		for err != nil && silent && from == t.server && !t.closed {
			p.resumed.Wait()
		}
		p.mu.Unlock()
		if time.Sleep(delay); err == nil && !silent {
			_, err = to.Write(piece[:n])
		}
		if err != nil {
			return
		}
	}
}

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

// A Proxy injects network faults. It is an HTTP CONNECT proxy between a client and every loopback server
// that the client talks to, including virtual workspaces. Its methods are safe for concurrent use.
type Proxy struct {
	url *url.URL

	mu sync.Mutex
	// changed is broadcast after each change to the fields below, or to a tunnel.
	changed  sync.Cond
	tunnels  map[*tunnel]struct{}
	refusing bool
	stalled  bool
	delay    time.Duration
}

// A tunnel is one proxied connection. Proxy.mu guards its flags.
type tunnel struct {
	client net.Conn
	server net.Conn
	// silent is true if the tunnel drops all data.
	silent bool
	closed bool
}

func (t *tunnel) close() {
	t.closed = true
	_ = t.client.Close()
	_ = t.server.Close()
}

// NewProxy starts a proxy that forwards all traffic. It stops when the test ends.
func NewProxy(t testing.TB) *Proxy {
	t.Helper()
	p := &Proxy{tunnels: map[*tunnel]struct{}{}}
	p.changed.L = &p.mu

	server := httptest.NewServer(http.HandlerFunc(p.handleConnect))
	t.Cleanup(func() {
		p.Refuse()
		server.Close()
	})
	p.url = &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}
	return p
}

// Config returns a copy of cfg that connects through the proxy. So does a file that [Kubeconfig] writes from it.
func (p *Proxy) Config(cfg *rest.Config) *rest.Config {
	cfg = rest.CopyConfig(cfg)
	cfg.Proxy = http.ProxyURL(p.url)
	return cfg
}

// Cut closes all open connections. New connections work.
func (p *Proxy) Cut() {
	p.update(func() {
		for t := range p.tunnels {
			t.close()
		}
	})
}

// Silence makes all open connections drop their data for good, without closing them, as a lost NAT entry
// does. New connections work.
func (p *Proxy) Silence() {
	p.update(func() {
		for t := range p.tunnels {
			t.silent = true
		}
	})
}

// Refuse closes all open connections, and refuses new ones until Heal is called.
func (p *Proxy) Refuse() {
	p.update(func() { p.refusing = true })
	p.Cut()
}

// Stall holds back all data until Heal is called.
func (p *Proxy) Stall() {
	p.update(func() { p.stalled = true })
}

// Delay adds latency to each chunk of data, in both directions, until Heal is called.
func (p *Proxy) Delay(d time.Duration) {
	p.update(func() { p.delay = d })
}

// Heal ends the effects of Refuse, Stall and Delay.
func (p *Proxy) Heal() {
	p.update(func() {
		p.refusing = false
		p.stalled = false
		p.delay = 0
	})
}

// update calls edit under the lock, and wakes the tunnels that are waiting for a change.
func (p *Proxy) update(edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	p.changed.Broadcast()
}

func (p *Proxy) handleConnect(w http.ResponseWriter, req *http.Request) {
	host, port, _ := net.SplitHostPort(req.Host) // If this fails, host is empty and is refused.
	isLoopback := host == "127.0.0.1" || host == "localhost"
	if req.Method != http.MethodConnect || !isLoopback {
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

	t := &tunnel{client: client, server: server}
	response := "HTTP/1.1 200 OK\r\n\r\n"
	if !p.register(t) {
		response = "HTTP/1.1 502 connection refused\r\n\r\n"
	}
	defer p.update(func() { delete(p.tunnels, t) })
	_, _ = io.WriteString(client, response) // If this fails, so does the forwarding.

	var forwarding sync.WaitGroup
	forwarding.Go(func() { p.forward(t, client, server) })
	p.forward(t, server, client)
	forwarding.Wait()
}

// register adds a tunnel. If the proxy is refusing connections, it closes the server's side and returns false.
func (p *Proxy) register(t *tunnel) (accepted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tunnels[t] = struct{}{}
	if p.refusing {
		t.closed = true
		_ = t.server.Close()
	}
	return !p.refusing
}

// forward copies data in one direction of a tunnel. After an error, it closes both directions.
func (p *Proxy) forward(t *tunnel, from, to net.Conn) {
	defer p.update(t.close)

	chunk := make([]byte, 32<<10)
	for {
		n, err := from.Read(chunk)
		serverHungUp := err != nil && from == t.server
		drop, delay := p.waitToForward(t, serverHungUp)
		time.Sleep(delay)
		if err != nil {
			return
		}
		if drop {
			continue
		}
		if _, err := to.Write(chunk[:n]); err != nil {
			return
		}
	}
}

// waitToForward blocks while the proxy is stalled, and returns what to do with the chunk that was just read.
func (p *Proxy) waitToForward(t *tunnel, serverHungUp bool) (drop bool, delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()

	for p.stalled && !t.closed {
		p.changed.Wait()
	}
	drop, delay = t.silent, p.delay

	// On a silent connection, the client must not even learn that the server has closed its side.
	for serverHungUp && drop && !t.closed {
		p.changed.Wait()
	}
	return drop, delay
}

package kcptest

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"k8s.io/client-go/rest"
)

// newProxiedClient returns a proxy, and a function that sends a request through it to a loopback server.
// The server answers with the address of its peer, which tells one connection from another.
func newProxiedClient(t *testing.T) (*Proxy, func(timeout time.Duration) (connection string, err error)) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprint(w, req.RemoteAddr)
	}))
	t.Cleanup(server.Close)

	proxy := NewProxy(t)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	httpClient, err := rest.HTTPClientFor(proxy.Config(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: ca}}))
	must(t, err)

	return proxy, func(timeout time.Duration) (string, error) {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
		must(t, err)
		resp, err := httpClient.Do(req)
		if err != nil {
			return "", err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		return string(body), err
	}
}

func TestProxyFaults(t *testing.T) {
	// A request that must fail gets a short timeout. A slow machine cannot make it succeed.
	const shortTimeout = 100 * time.Millisecond

	for reason, c := range map[string]struct {
		inject      func(*Proxy)
		wantTimeout bool
		needsHeal   bool
	}{
		"Refuse fails requests until Heal":    {inject: (*Proxy).Refuse, needsHeal: true},
		"Stall hangs requests until Heal":     {inject: (*Proxy).Stall, wantTimeout: true, needsHeal: true},
		"Silence hangs only open connections": {inject: (*Proxy).Silence, wantTimeout: true},
		"Delay slows requests until Heal": {
			inject: func(p *Proxy) { p.Delay(5 * shortTimeout) }, wantTimeout: true, needsHeal: true,
		},
	} {
		t.Run(reason, func(t *testing.T) {
			proxy, get := newProxiedClient(t)
			_, err := get(timeout)
			must(t, err)

			c.inject(proxy)
			limit := timeout
			if c.wantTimeout {
				limit = shortTimeout
			}
			_, err = get(limit)
			if err == nil || errors.Is(err, context.DeadlineExceeded) != c.wantTimeout {
				t.Fatalf("got %v, want a timeout: %t", err, c.wantTimeout)
			}

			if c.needsHeal {
				proxy.Heal()
			}
			_, err = get(timeout)
			must(t, err)
		})
	}
}

func TestCutClosesOpenConnections(t *testing.T) {
	proxy, get := newProxiedClient(t)
	before, err := get(timeout)
	must(t, err)

	proxy.Cut()

	var after string
	Eventually(t, func() error {
		after, err = get(timeout)
		return err
	})
	if after == before {
		t.Errorf("both requests have used the connection from %s", before)
	}
}

func TestProxyOnlyConnectsToLoopback(t *testing.T) {
	for reason, c := range map[string]struct{ method, host string }{
		"another host":    {http.MethodConnect, "example.invalid:1"},
		"no port":         {http.MethodConnect, "127.0.0.1"},
		"a plain request": {http.MethodGet, "127.0.0.1:1"},
	} {
		response := httptest.NewRecorder()
		NewProxy(t).handleConnect(response, &http.Request{Method: c.method, Host: c.host})
		if response.Code != http.StatusForbidden {
			t.Errorf("%s: got %d, want 403", reason, response.Code)
		}
	}
}

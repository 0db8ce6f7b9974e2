// Package fakekcp is an in-memory stand-in for kcp, for the runtime's unit tests.
//
// It speaks enough HTTP for discovery, list, watch and writes, both per logical cluster and with the
// wildcard. It opens no socket, so tests can use it under testing/synctest. It has no authorization, claims
// or schemas: what real kcp does with those is tested in test/e2e.
package fakekcp

import (
	"context"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

// URL is the address of every Server. Only the Dial of its Config can reach it.
const URL = "http://localhost"

// A Server holds objects by logical cluster. A request without /clusters/ in its path goes to SingleCluster.
type Server struct {
	t        testing.TB
	listener *pipeListener

	mu       sync.Mutex
	objects  map[objectKey]*unstructured.Unstructured
	history  []change
	failures map[*failure]struct{}
	requests []string
	// changed is closed and replaced on every change of the objects or the failures.
	changed chan struct{}
}

// SingleCluster is the cluster of a Server that is used as a plain Kubernetes cluster.
const SingleCluster logicalcluster.Name = "single"

type failure struct {
	code    int
	matches []string
}

// New starts a Server, which stops when the test ends.
func New(t testing.TB) *Server {
	s := &Server{
		t:        t,
		listener: &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})},
		objects:  map[objectKey]*unstructured.Unstructured{},
		failures: map[*failure]struct{}{},
		changed:  make(chan struct{}),
	}
	httpServer := &http.Server{Handler: s, ReadHeaderTimeout: time.Minute}
	go func() { _ = httpServer.Serve(s.listener) }() // It returns only after Close.
	t.Cleanup(func() { _ = httpServer.Close() })
	return s
}

// Config returns a config that reaches the Server.
func (s *Server) Config() *rest.Config {
	return kcpclient.WithDefaults(&rest.Config{Host: URL, Dial: s.listener.dial})
}

// Fail answers each request that matches with an HTTP status code, until restore is called. It also ends
// the open watches that match. A request matches if its "METHOD /path?query" contains all of the parts.
func (s *Server) Fail(code int, parts ...string) (restore func()) {
	f := &failure{code: code, matches: parts}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures[f] = struct{}{}
	s.notifyWatches()
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.failures, f)
	}
}

// Requests returns the requests so far that match, in the sense of Fail.
func (s *Server) Requests(parts ...string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var matching []string
	for _, request := range s.requests {
		if containsAll(request, parts) {
			matching = append(matching, request)
		}
	}
	return matching
}

// failureFor returns the status code with which a request should fail, or 0. The caller holds the lock.
func (s *Server) failureFor(request string) int {
	for f := range s.failures {
		if containsAll(request, f.matches) {
			return f.code
		}
	}
	return 0
}

func (s *Server) notifyWatches() {
	close(s.changed)
	s.changed = make(chan struct{})
}

func containsAll(text string, parts []string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}

// A pipeListener is a net.Listener whose connections are net.Pipes.
type pipeListener struct {
	conns     chan net.Conn
	closed    chan struct{}
	closeOnce sync.Once
}

func (l *pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	clientSide, serverSide := net.Pipe()
	select {
	case l.conns <- serverSide:
		return clientSide, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	return nil
}

func (*pipeListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

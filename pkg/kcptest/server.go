// Package kcptest runs tests against a real kcp.
//
// It uses the binary in KCP_BINARY, or else builds a pinned kcp from Go modules
// into the user's cache, once. Servers listen on free loopback ports and never
// outlive the test process, even after a panic or Ctrl-C. Every function fails
// the test in place of returning an error. Linux and macOS are supported.
package kcptest

import (
	"context"
	"io"
	"os"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/launcher"
)

// A Server is a running kcp. It is safe for parallel tests.
type Server struct {
	dir string

	mu  sync.Mutex
	kcp *launcher.KCP
}

var shared = sync.OnceValues(func() (*Server, error) {
	s, _, err := start()
	return s, err
})

// Shared returns the kcp of this test package, and starts it at the first call.
// Tests keep apart by making workspaces of their own.
func Shared(t testing.TB) *Server {
	t.Helper()
	s, err := shared()
	if err != nil {
		t.Fatalf("kcptest: %v", err)
	}
	s.showLogOnFailure(t)
	return s
}

// Start returns a kcp for this test alone, such as one that restarts it. A start takes up to half a minute.
func Start(t testing.TB) *Server {
	t.Helper()
	s, stop, err := start()
	if err != nil {
		t.Fatalf("kcptest: %v", err)
	}
	t.Cleanup(stop)
	s.showLogOnFailure(t)
	return s
}

func start() (s *Server, stop func(), err error) {
	dir, remove, err := launcher.TempDir()
	if err != nil {
		return nil, nil, err
	}
	s = &Server{dir: dir}
	if err := s.launch(); err != nil {
		remove()
		return nil, nil, err
	}
	return s, func() { s.current().Stop(0); remove() }, nil
}

func (s *Server) launch() error {
	// "go test ./..." holds a package's output back, which would make a build of minutes look like a hang.
	progress := io.Writer(os.Stderr)
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		defer terminal.Close()
		progress = terminal
	}
	kcp, err := launcher.StartKCP(context.Background(), launcher.Options{Dir: s.dir, Progress: progress, Disposable: true})
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kcp = kcp
	return nil
}

func (s *Server) current() *launcher.KCP {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kcp
}

func (s *Server) showLogOnFailure(t testing.TB) {
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("kcptest: the end of kcp's log:\n%s", s.current().LogTail())
		}
	})
}

// Config returns an administrator's credentials for the root workspace.
func (s *Server) Config() *rest.Config { return rest.CopyConfig(s.current().Admin) }

// Restart kills the server and starts it again on the same data and address.
// All credentials stay valid.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.current().Stop(0)
	if err := s.launch(); err != nil {
		t.Fatalf("kcptest: restarting: %v", err)
	}
}

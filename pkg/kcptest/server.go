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

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/launcher"
)

// A Server is a running kcp. It is safe for parallel tests.
type Server struct {
	options launcher.Options
	// root and shard are set on each of two shards.
	root  *Server
	shard string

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
	s = &Server{options: launcher.Options{Dir: dir}}
	if err := s.launch(); err != nil {
		remove()
		return nil, nil, err
	}
	return s, func() { s.Stop(); remove() }, nil
}

// StartShards returns the two shards of a kcp for this test alone. Each makes its
// workspaces on itself. Publish on the first. ServiceAccounts do not work on both.
func StartShards(t testing.TB) (root, second *Server) {
	t.Helper()
	dir, remove, err := launcher.TempDir()
	check(t, err)
	t.Cleanup(remove)
	plan, err := launcher.PrepareShards(timeoutContext(t), dir)
	check(t, err)
	root, second = &Server{}, &Server{}
	for i, s := range []*Server{root, second} {
		s.options, s.root, s.shard = plan[i], root, launcher.ShardNames[i]
		check(t, s.launch())
		t.Cleanup(s.Stop)
		s.showLogOnFailure(t)
	}
	return root, second
}

// withProgress gives f the terminal if there is one. "go test ./..." holds a
// package's output back, which would make a build of minutes look like a hang.
func withProgress(f func(io.Writer)) {
	terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0)
	if err != nil {
		f(os.Stderr)
		return
	}
	defer terminal.Close()
	f(terminal)
}

func (s *Server) launch() (err error) {
	var kcp *launcher.KCP
	withProgress(func(progress io.Writer) {
		options := s.options
		options.Progress, options.Disposable = progress, true
		kcp, err = launcher.StartKCP(context.Background(), options)
	})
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

// URL returns the address of the server, without a workspace.
func (s *Server) URL() string {
	url, _, _ := kcpapi.SplitServerURL(s.Config().Host) // The launcher has written it.
	return url
}

// Stop kills the server. Restart brings it back.
func (s *Server) Stop() { s.current().Stop(0) }

// Restart kills the server if it runs, and starts it again on the same data and address.
// All credentials stay valid.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.Stop()
	if err := s.launch(); err != nil {
		t.Fatalf("kcptest: restarting: %v", err)
	}
}

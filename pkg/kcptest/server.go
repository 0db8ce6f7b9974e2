package kcptest

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/launcher"
)

// A Server is a running kcp. Parallel tests can share one.
type Server struct {
	options launcher.Options

	// rootShard and shardName are set only on the servers that StartShards returns.
	rootShard *Server
	shardName string

	mu sync.Mutex
	// kcp is replaced by Restart.
	kcp *launcher.KCP
}

// sharedServer is never stopped. The launcher ends it together with the test process.
var sharedServer = sync.OnceValues(func() (*Server, error) {
	s, _, err := startServer()
	return s, err
})

// Shared returns the kcp that all tests of a package share. The first call starts it. Each test should
// create its own workspaces on it.
func Shared(t testing.TB) *Server {
	t.Helper()
	s, err := sharedServer()
	must(t, err)
	s.showLogOnFailure(t)
	return s
}

// Start starts a kcp for this test alone, for example in order to restart it. That takes up to half a minute.
func Start(t testing.TB) *Server {
	t.Helper()
	s, removeDir, err := startServer()
	must(t, err)
	t.Cleanup(func() {
		s.Stop()
		removeDir()
	})
	s.showLogOnFailure(t)
	return s
}

func startServer() (s *Server, removeDir func(), err error) {
	dir, removeDir, err := launcher.TempDir()
	if err != nil {
		return nil, nil, err
	}
	s = &Server{options: launcher.Options{Dir: dir}}
	if err := s.launch(); err != nil {
		removeDir()
		return nil, nil, err
	}
	return s, removeDir, nil
}

// StartShards starts a kcp with two shards for this test alone. The Workspace method of each Server places
// the workspace on that shard. Publish exports on the root shard. A ServiceAccount's token works on only
// one shard, so use [Workspace.User] for credentials that must work on both.
func StartShards(t testing.TB) (root, second *Server) {
	t.Helper()
	dir, removeDir, err := launcher.TempDir()
	must(t, err)
	t.Cleanup(removeDir)
	options, err := launcher.PrepareShards(timeoutContext(t), dir)
	must(t, err)

	root, second = &Server{}, &Server{}
	for i, s := range []*Server{root, second} {
		s.options = options[i]
		s.rootShard = root
		s.shardName = launcher.ShardNames[i]
		must(t, s.launch())
		t.Cleanup(s.Stop)
		s.showLogOnFailure(t)
	}
	return root, second
}

// Config returns an administrator's credentials for the root workspace.
func (s *Server) Config() *rest.Config {
	return rest.CopyConfig(s.current().Admin)
}

// URL returns the address of the server, without a workspace.
func (s *Server) URL() string {
	url, _, _ := kcpapi.SplitServerURL(s.Config().Host) // The launcher has written a valid address.
	return url
}

// Stop kills the server. Its data is kept for Restart.
func (s *Server) Stop() {
	s.current().Stop(0)
}

// Restart kills the server if it is running, and starts it again with the same data and address.
// All credentials stay valid.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.Stop()
	if err := s.launch(); err != nil {
		t.Fatalf("kcptest: restarting: %v", err)
	}
}

// Backup copies the server's data, for which it restarts the server. restore restarts it with that copy, so that
// all later changes are lost. Use both only on a server from [Start].
func (s *Server) Backup(t testing.TB) (restore func()) {
	t.Helper()
	backup := filepath.Join(t.TempDir(), "etcd")
	s.Stop()
	must(t, os.CopyFS(backup, os.DirFS(s.options.EtcdDir())))
	s.Restart(t)
	return func() {
		t.Helper()
		s.Stop()
		must(t, os.RemoveAll(s.options.EtcdDir()))
		must(t, os.CopyFS(s.options.EtcdDir(), os.DirFS(backup)))
		s.Restart(t)
	}
}

func (s *Server) launch() error {
	progress, closeProgress := progressWriter()
	defer closeProgress()

	options := s.options
	options.Progress = progress
	options.Disposable = true
	kcp, err := launcher.StartKCP(context.Background(), options)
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

// progressWriter returns the terminal if there is one, and standard error otherwise. "go test ./..."
// buffers a package's output, so on standard error, a build that takes minutes would look like a hang.
func progressWriter() (w io.Writer, closeWriter func()) {
	tty, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0)
	if err != nil {
		return os.Stderr, func() {}
	}
	return tty, func() { _ = tty.Close() }
}

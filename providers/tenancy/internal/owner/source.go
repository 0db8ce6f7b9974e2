package owner

import (
	"context"
	"crypto/sha256"
	"net/http"
	"os"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/pkg/provider"
)

// A Source gives the Owner for the present credentials.
type Source struct {
	// File is a kubeconfig, which may be replaced while running. Without one, Main is used.
	File string
	Main *rest.Config
	// Renewing, if set, is Main with a transport that follows the credentials as those are renewed.
	Renewing http.RoundTripper

	mu    sync.Mutex
	owner *Owner
	// from is what the owner was made from.
	from [sha256.Size]byte
}

// Config returns the credentials as they are now.
func (s *Source) Config() (*rest.Config, error) {
	if s.File == "" {
		return s.Main, nil
	}
	return provider.LoadKubeconfig(s.File, "--tenancy-kubeconfig")
}

// Get returns the Owner. If that has to be made, it asks the workspace with a path or a cluster ID, which it must be able to enter.
func (s *Source) Get(ctx context.Context, workspace string) (*Owner, error) {
	text, _ := os.ReadFile(s.File) // A file that is being replaced leaves the last credentials in use.
	from := sha256.Sum256(text)
	s.mu.Lock()
	last, same := s.owner, s.from == from
	s.mu.Unlock()
	if last != nil && (same || len(text) == 0) {
		return last, nil
	}
	cfg, err := s.Config()
	if err != nil {
		return nil, err
	}
	var transport http.RoundTripper
	if s.File == "" {
		transport = s.Renewing
	}
	o, err := open(ctx, cfg, transport, workspace)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owner, s.from = o, from
	return o, nil
}

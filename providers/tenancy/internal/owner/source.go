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

// A Source provides the Owner for the current credentials. It is safe for concurrent use.
type Source struct {
	// File is the path of a kubeconfig, which may be replaced at any time. If it is empty, MainConfig is used.
	File       string
	MainConfig *rest.Config
	// MainTransport, if set, is used with MainConfig. It picks up renewed credentials by itself.
	MainTransport http.RoundTripper

	mu    sync.Mutex
	owner *Owner
	// fileHash is the hash of the content of File that owner was made from.
	fileHash [sha256.Size]byte
}

// Get returns the Owner, and makes a new one if File has changed. Making one needs a discovery request, which goes to
// the given workspace, so that must be a path or a cluster ID to which the owner has access.
func (s *Source) Get(ctx context.Context, workspace string) (*Owner, error) {
	// While the file is being replaced, it may be missing or empty. The last credentials then stay in use.
	content, _ := os.ReadFile(s.File)
	hash := sha256.Sum256(content)

	s.mu.Lock()
	cached := s.owner
	unchanged := s.fileHash == hash
	s.mu.Unlock()
	if cached != nil && (unchanged || len(content) == 0) {
		return cached, nil
	}

	o, err := s.load(ctx, workspace)
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.owner = o
	s.fileHash = hash
	return o, nil
}

func (s *Source) load(ctx context.Context, workspace string) (*Owner, error) {
	if s.File == "" {
		return newOwner(ctx, s.MainConfig, s.MainTransport, workspace)
	}
	cfg, err := provider.LoadKubeconfig(s.File, "--tenancy-kubeconfig")
	if err != nil {
		return nil, err
	}
	return newOwner(ctx, cfg, nil, workspace)
}

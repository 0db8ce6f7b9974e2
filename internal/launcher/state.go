package launcher

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	stateFile = "state.json"
	// stateFormat is the version of the file's format. Every later release must be able to read it.
	stateFormat = 1
)

// state is stored in a server's data directory, so that a kubeconfig still works after a restart.
type state struct {
	Format int `json:"format"`
	Port   int `json:"port"`
	// Token is the administrator's token. The one that kcp generates itself changes with every start.
	Token string `json:"token"`
	// KCP is the version of kcp that last ran in the directory, or "KCP_BINARY" if that variable chose it.
	KCP string `json:"kcp,omitempty"`
}

func (s state) url() string { return "https://" + loopback(s.Port) }

// loadState reads the state in dir, or creates it at the first start. port may be 0, for any.
func loadState(ctx context.Context, dir string, port int) (state, error) {
	path := filepath.Join(dir, stateFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return createState(ctx, path, port)
	}
	if err != nil {
		return state{}, err
	}

	errDamaged := fmt.Errorf("%s is damaged; restore it, or start over in an empty folder", path)
	var s state
	if err := json.Unmarshal(data, &s); err != nil {
		return state{}, errDamaged
	}
	if s.Format != stateFormat {
		return state{}, fmt.Errorf("%s has format %d, and this release reads format %d; use the release that wrote it",
			path, s.Format, stateFormat)
	}
	if s.Port == 0 || s.Token == "" {
		return state{}, errDamaged
	}
	// kcp stores its own address in workspaces and endpoints, and so do the manager's records.
	if port != 0 && port != s.Port {
		return state{}, fmt.Errorf("the kcp in %s has port %d, which cannot change; for port %d, use another folder", dir, s.Port, port)
	}
	return s, nil
}

func createState(ctx context.Context, path string, port int) (state, error) {
	if port == 0 {
		ports, err := FreePorts(ctx, 1)
		if err != nil {
			return state{}, err
		}
		port = ports[0]
	} else if !isPortFree(ctx, port) {
		return state{}, fmt.Errorf("cannot listen on port %d; stop the process that uses it, or choose another", port)
	}
	s := state{Format: stateFormat, Port: port, Token: rand.Text()}
	return s, s.save(path)
}

// save replaces the file atomically.
func (s state) save(path string) error {
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".partial", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".partial", path)
}

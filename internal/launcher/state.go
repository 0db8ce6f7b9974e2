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

const stateFile, stateFormat = "state.json", 1

// state is what must stay the same for a kubeconfig to work after a restart.
// kcp's own admin token changes with every start.
type state struct {
	Format int    `json:"format"`
	Port   int    `json:"port"`
	Token  string `json:"token"`
	// KCP is the version that has the data. It is "KCP_BINARY" if that has run there last.
	KCP string `json:"kcp,omitempty"`
}

func loadState(ctx context.Context, dir string) (state, error) {
	path := filepath.Join(dir, stateFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return newState(ctx, path)
	}
	if err != nil {
		return state{}, err
	}
	var s state
	if err := json.Unmarshal(data, &s); err != nil || s.Format == stateFormat && (s.Port == 0 || s.Token == "") {
		return state{}, fmt.Errorf("%s is damaged; restore it, or start over in an empty folder", path)
	}
	if s.Format != stateFormat {
		return state{}, fmt.Errorf("%s has format %d, and this release reads format %d; use the release that wrote it", path, s.Format, stateFormat)
	}
	if !portFree(ctx, s.Port) {
		return state{}, fmt.Errorf("port %d, which the kcp in %s listens on, is in use; stop what holds it, or use another folder", s.Port, dir)
	}
	return s, nil
}

func newState(ctx context.Context, path string) (state, error) {
	ports, err := FreePorts(ctx, 1)
	if err != nil {
		return state{}, err
	}
	s := state{Format: stateFormat, Port: ports[0], Token: rand.Text()}
	return s, s.save(path)
}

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

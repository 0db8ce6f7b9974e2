package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
)

// checkTimeout bounds a round of checks.
const checkTimeout = 5 * time.Second

// Checks is a set of named checks. Its zero value is ready to use.
type Checks struct {
	mu     sync.Mutex
	byName map[string]func(context.Context) error
}

// Add refuses a name that is taken.
func (c *Checks) Add(name string, check func(context.Context) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case name == "" || check == nil:
		return errors.New("a check needs a name and a function")
	case c.byName[name] != nil:
		return fmt.Errorf("the manager has a check named %q; choose another name", name)
	case c.byName == nil:
		c.byName = map[string]func(context.Context) error{}
	}
	c.byName[name] = check
	return nil
}

// Err has a line for each check that fails.
func (c *Checks) Err(ctx context.Context) error {
	c.mu.Lock()
	checks := maps.Clone(c.byName)
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(checks)) {
		if err := async.CatchPanic(func() error { return checks[name](ctx) }); err != nil {
			errs = append(errs, fmt.Errorf("check %q: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

// Serve answers each path with the outcome of its function, until stop is called.
func ServeProbes(listener net.Listener, paths map[string]func(context.Context) error) (stop func()) {
	mux := http.NewServeMux()
	for path, check := range paths {
		mux.HandleFunc(path, func(w http.ResponseWriter, req *http.Request) {
			if err := check(req.Context()); err != nil {
				http.Error(w, terminal.Plain(err.Error()), http.StatusInternalServerError)
			} else {
				fmt.Fprint(w, "ok")
			}
		})
	}
	server, done := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}, make(chan struct{})
	go func() { _ = server.Serve(listener); close(done) }() // It ends only with Close.
	return func() { _ = server.Close(); <-done }
}

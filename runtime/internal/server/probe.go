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

// checkTimeout limits one run of all Checks.
const checkTimeout = 5 * time.Second

// A Check returns nil if what it checks is healthy.
type Check = func(context.Context) error

// Checks is a set of named checks. Unlike controller-runtime's, it can be added to after the start. Its zero
// value is ready to use.
type Checks struct {
	mu     sync.Mutex
	byName map[string]Check
}

// Add adds a check. It fails if the name is taken.
func (c *Checks) Add(name string, check Check) error {
	if name == "" || check == nil {
		return errors.New("a check needs a name and a function")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName[name] != nil {
		return fmt.Errorf("the manager has a check named %q; choose another name", name)
	}
	if c.byName == nil {
		c.byName = map[string]Check{}
	}
	c.byName[name] = check
	return nil
}

// Err runs all checks, and returns one line for each that fails.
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

// ServeProbes serves each URL path with its check, until stop is called. Unlike controller-runtime's probe
// server, it puts the cause of a failure into the response.
func ServeProbes(listener net.Listener, checks map[string]Check) (stop func()) {
	mux := http.NewServeMux()
	for path, check := range checks {
		mux.Handle(path, probeHandler(check))
	}
	httpServer := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	var serving sync.WaitGroup
	serving.Go(func() { _ = httpServer.Serve(listener) }) // It returns only after Close.
	return func() {
		_ = httpServer.Close()
		serving.Wait()
	}
}

func probeHandler(check Check) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		if err := check(req.Context()); err != nil {
			// The text can quote a tenant's input, and operators read it in a terminal.
			http.Error(w, terminal.Plain(err.Error()), http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, "ok")
	}
}

package children

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/backendreport"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/listwatch"
	"github.com/bindery-kcp/bindery/runtime/internal/telemetry"
)

const (
	healthPeriod = time.Second
	probePeriod  = 10 * time.Second
	// downAfter is how long a backend's watches must fail before it counts as down. A restart of its API server
	// should not change the status of every object.
	downAfter = 30 * time.Second
)

var backendUp = telemetry.NewLazyGauge("bindery_backend_up",
	"1 if the watches on a backend are working, or have failed for less than 30 s.", "backend")

// A HealthChange is what the observers of a Health are told.
type HealthChange int

const (
	// WentDown means that Err has begun to return an error.
	WentDown HealthChange = iota
	// CameUp means that Err returns nil again.
	CameUp
	// MissingKindsChanged means that a kind has gone missing from a backend that is up, or is served again.
	MissingKindsChanged
)

// A Health says whether a backend is down. It goes by the backend's watches, and sends requests only while those cannot tell.
type Health struct {
	Name     string
	Endpoint *endpoint.Endpoint
	// Describe adds to a report what the manager knows of the backend.
	Describe func(*backendreport.Report)

	mu sync.Mutex
	// err is nil unless the backend is down.
	err error
	// probeErr is the result of the last probe.
	probeErr     error
	missingKinds sets.Set[cache.Kind]
	observers    map[*func(HealthChange)]struct{}
}

// Err returns the cause while the backend is down. It is safe to call on nil.
func (h *Health) Err() error {
	if h == nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.err
}

// Observe calls changed for each change, until stop is called. changed must not block.
func (h *Health) Observe(changed func(HealthChange)) (stop func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.observers == nil {
		h.observers = map[*func(HealthChange)]struct{}{}
	}
	h.observers[&changed] = struct{}{}
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.observers, &changed)
	}
}

// Run keeps the health up to date until ctx ends.
func (h *Health) Run(ctx context.Context) error {
	defer backendUp.AddSource(h.reportGauge)()
	lastWorked := time.Now()
	probes := rate.Sometimes{Interval: probePeriod}
	var unserved unservedSince
	for async.Sleep(ctx, healthPeriod) {
		if h.needsProbe() {
			probes.Do(func() { h.probe(ctx) })
		}
		now := time.Now()
		unserved = unserved.next(kindWatchesOf(h.Endpoint.Informers), now)
		err := h.watchErr()
		if err == nil {
			lastWorked = now
			h.setMissingKinds(unserved.missingAt(now))
		}
		if err == nil || time.Since(lastWorked) >= downAfter {
			h.set(err)
		}
	}
	return nil
}

// needsProbe reports whether the backend serves none of the watched kinds, if there are any. It may then be without
// their CRDs, or answer 404 to everything.
func (h *Health) needsProbe() bool {
	return !slices.ContainsFunc(h.Endpoint.Informers.All(), func(informer *cache.Informer) bool {
		return !errors.Is(informer.Err(), cache.ErrNotServed)
	})
}

// probe lists a namespace, which the credentials for every backend may do.
func (h *Health) probe(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, probePeriod)
	defer cancel()
	err := h.Endpoint.Client.List(ctx, &corev1.NamespaceList{}, client.Limit(1))
	h.mu.Lock()
	defer h.mu.Unlock()
	h.probeErr = apierror.Explain(err)
}

func (h *Health) reportGauge(add telemetry.AddFunc) {
	if h.Err() == nil {
		add(1, h.Name)
	} else {
		add(0, h.Name)
	}
}

// watchErr returns an error if no watch on the backend works. An unserved kind never counts. A denied one counts
// only if no other watch works, and otherwise shows in readiness.
func (h *Health) watchErr() error {
	if h.needsProbe() {
		h.mu.Lock()
		defer h.mu.Unlock()
		return h.probeErr
	}
	var cause error
	for _, informer := range h.Endpoint.Informers.All() {
		err := informer.Err()
		if err == nil {
			return nil
		}
		if !errors.Is(err, cache.ErrNotServed) && !errors.Is(err, listwatch.ErrPending) {
			cause = apierror.Explain(err)
		}
	}
	return cause
}

func (h *Health) set(err error) {
	h.mu.Lock()
	hasChanged := (h.err == nil) != (err == nil)
	h.err = err
	h.mu.Unlock()
	if !hasChanged {
		return
	}

	if err != nil {
		h.Endpoint.Log.Error(err, fmt.Sprintf("The backend has been down for %s, so the objects with children there become Unknown", downAfter))
		h.notify(WentDown)
	} else {
		h.Endpoint.Log.Info("The backend is up again")
		h.notify(CameUp)
	}
}

func (h *Health) notify(change HealthChange) {
	h.mu.Lock()
	observers := slices.Collect(maps.Keys(h.observers))
	h.mu.Unlock()
	for _, changed := range observers {
		(*changed)(change)
	}
}

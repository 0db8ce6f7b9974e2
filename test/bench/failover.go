package main

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/runtime"
	"github.com/bindery-kcp/bindery/test/bench/api"
	"github.com/bindery-kcp/bindery/test/bench/report"
)

// A replica is a manager under leader election, with the default durations.
type replica struct {
	*runtime.Manager
	// reconciled gets the time of its first reconcile.
	reconciled chan time.Time
	severed    atomic.Bool
	stop       func()
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// startReplica returns once the replica's caches are warm.
func startReplica(ctx context.Context, provider *rest.Config) (r *replica, err error) {
	r, provider = &replica{reconciled: make(chan time.Time, 1)}, rest.CopyConfig(provider)
	provider.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if r.severed.Load() {
				return nil, errors.New("the replica has crashed")
			}
			return next.RoundTrip(req)
		})
	})
	r.Manager, err = runtime.NewManager(runtime.Config{
		Rest: provider, Log: slog.New(slog.DiscardHandler), LeaderElection: &runtime.LeaderElection{}, AddToScheme: []func(*kruntime.Scheme) error{api.AddToScheme},
	})
	if err != nil {
		return nil, err
	}
	first := sync.OnceFunc(func() { r.reconciled <- time.Now() })
	_, err = runtime.Register(r.Manager, runtime.Controller[*api.Widget]{
		Name: "widgets", Export: api.Export, SkipReady: true,
		Reconcile: func(context.Context, runtime.Request[*api.Widget]) (reconcile.Result, error) {
			first()
			return reconcile.Result{}, nil
		},
	})
	if err != nil {
		return nil, err
	}
	running, cancel := context.WithCancel(ctx)
	var started sync.WaitGroup
	started.Go(func() { _ = r.Start(running) }) // Ready shows that it has failed.
	r.stop = func() { cancel(); started.Wait() }
	return r, kcpclient.Poll(ctx, func(context.Context) error { return r.Ready() })
}

// failOver hands the Lease from replica to replica. One that crashes stops without a further request.
func failOver(ctx context.Context, provider *rest.Config, rounds int) (times report.Failover, _ error) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(rounds+1)*time.Minute)
	defer cancel()
	var leader *replica
	for round := range 2*rounds + 1 {
		next, err := startReplica(ctx, provider)
		if err != nil {
			return times, err
		}
		defer next.stop()
		// A stop at any phase of the standby's attempts is as likely as at another.
		time.Sleep(time.Second + rand.N(2*time.Second))
		began, crash := time.Now(), round > rounds
		if leader != nil {
			leader.severed.Store(crash)
			leader.stop()
		}
		select {
		case <-ctx.Done():
			return times, ctx.Err()
		case at := <-next.reconciled:
			if crash {
				times.Crash = append(times.Crash, at.Sub(began).Seconds())
			} else if leader != nil {
				times.Clean = append(times.Clean, at.Sub(began).Seconds())
			}
		}
		leader = next
	}
	return times, nil
}

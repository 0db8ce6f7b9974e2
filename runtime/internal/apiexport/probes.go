package apiexport

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
)

// Two mistakes make no watch fail: a wrong address for the replica's shard, and a claim with a stale identity hash.
// This file asks about those. An export with neither a shard nor a claim on another export causes no request.

const (
	probeTimeout = 10 * time.Second
	// After a change, kcp may need a moment. So a mistake counts once it is still there after probeRetryDelay.
	probeRetryDelay = 5 * time.Second
	// routineProbePeriod finds a claim whose export has been created anew, which changes nothing in this one.
	routineProbePeriod = 5 * time.Minute
)

// runProbes keeps s.probeErr up to date until ctx ends.
func (s *supervisor) runProbes(ctx context.Context) {
	var previous error
	for {
		delay := routineProbePeriod
		if previous != nil {
			delay = probeRetryDelay
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
		case <-s.probesChanged:
			previous = nil
		}

		err := s.probe(ctx)
		if isSettled := err == nil || previous != nil; isSettled {
			s.mu.Lock()
			s.probeErr = err
			s.mu.Unlock()
			s.changed.Notify()
		}
		previous = err
	}
}

func (s *supervisor) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	s.mu.Lock()
	export, shards, allURLs := s.synced, s.shards, s.allURLs
	s.mu.Unlock()
	if export == nil {
		return nil
	}

	if s.parent.Scope.Host != "" && len(shards) == 0 && len(allURLs) > 0 {
		return s.probeShard(ctx, export, allURLs)
	}
	for _, shard := range shards {
		if err := probeClaims(ctx, export, shard); err != nil {
			return err
		}
	}
	return nil
}

// probeShard tells a shard without bindings, which has no endpoint, from an address that is not a shard's.
func (s *supervisor) probeShard(ctx context.Context, export *apisv1alpha1.APIExport, allURLs []string) error {
	host := s.parent.Scope.Host
	wouldBe, err := url.Parse(allURLs[0])
	if err != nil {
		return err
	}
	wouldBe.Host = host

	clusters, err := s.parent.listBoundAt(ctx, wouldBe.String(), kcpapi.IDOf(export))
	if _, isUnreachable := errors.AsType[*url.Error](err); isUnreachable {
		return fmt.Errorf("none of its endpoints %v is on the shard %s: %w", allURLs, host, apierror.Explain(err))
	}
	if len(clusters) > 0 {
		return fmt.Errorf("the shard %s has tenants, but its endpoint is one of %v; give the shard's address as it is there", host, allURLs)
	}
	return nil
}

// probeClaims checks that a shard serves each resource that is claimed from another export.
func probeClaims(ctx context.Context, export *apisv1alpha1.APIExport, shard *shard) error {
	var missing []schema.GroupResource
	for _, resource := range kcpapi.ForeignResources(export) {
		// Any other error shows in the health of the watches.
		if err := shard.Informers.CheckServed(ctx, resource); errors.Is(err, cache.ErrNotServed) {
			missing = append(missing, resource)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("the claim on %v has the identity hash of no export; publish again without the hash", missing)
}

package election

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/leases"
)

var errVacantBuckets = errors.New("no replica serves the tenants of these buckets")

// Err returns an error if one of the replica's Leases cannot be read or written, or has a holder that does not serve
// this replica's exports.
func (e *Elector) Err() error {
	for _, l := range e.leases {
		if health := l.health.Load(); health != nil && *health != nil {
			return fmt.Errorf("the Lease %s: %w", l, *health)
		}
		if mismatch := l.mismatch.Load(); mismatch != nil && *mismatch != nil {
			return fmt.Errorf("the Lease %s: %w", l, *mismatch)
		}
	}
	return nil
}

// StartupErr returns an error until the replica has shown that it is allowed to take its Leases. Unlike
// Err, it fails before the first attempt, and does not fail because the server is down.
func (e *Elector) StartupErr() error {
	for _, l := range e.leases {
		health := l.health.Load()
		if health == nil {
			return fmt.Errorf("the Lease %s has not been tried yet", l)
		}
		if *health != nil && !apierror.IsOutage(*health) {
			return fmt.Errorf("the Lease %s: %w", l, *health)
		}
	}
	return nil
}

// CheckBuckets returns an error if the Lease of some bucket has no live holder. A replica that is missing
// cannot report that itself, so another one has to look.
func (e *Elector) CheckBuckets(ctx context.Context) error {
	options := e.options
	if othersMayBeStarting := time.Since(e.startedAt) < 2*options.LeaseDuration; othersMayBeStarting {
		return nil
	}
	var vacant []int
	for bucket, name := range options.Mode.TenantLeases() {
		found, err := options.Client.Leases(options.Namespace).Get(ctx, name, metav1.GetOptions{})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		if apierrors.IsNotFound(err) || !leases.Live(found) {
			vacant = append(vacant, bucket)
		}
	}
	if len(vacant) > 0 {
		return fmt.Errorf("%w: %v; check that all %d replicas run, with the same count",
			errVacantBuckets, vacant, options.ReplicaCount)
	}
	return nil
}

package binding

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
)

// claimsRetriedAnnotation holds a timestamp that nothing reads. Changing it makes kcp reconcile the binding.
const claimsRetriedAnnotation = "bindery.dev/claims-retried"

// errClaimNeedsRetry means that kcp failed to apply a claim on another export's resource, and could now succeed.
var errClaimNeedsRetry = errors.New("kcp has not noticed the export that offers it yet")

// waitUntilReady waits until the workspace serves the export's kinds and the accepted claims are in force.
func (b *binder) waitUntilReady(ctx context.Context) (Result, error) {
	err := kcpclient.Poll(ctx, func(ctx context.Context) error {
		if err := b.refresh(ctx); err != nil {
			return err
		}
		err := b.checkReady()
		if errors.Is(err, errClaimNeedsRetry) {
			return errors.Join(err, b.triggerClaimRetry(ctx))
		}
		return err
	})
	if err != nil {
		return Result{}, fmt.Errorf("binding %s: %w", b.ref, err)
	}
	return Result{DeferredClaims: kcpapi.ProgressOf(b.binding.Status).DeferredClaims}, nil
}

// checkReady returns what the binding is still waiting for, or nil.
func (b *binder) checkReady() error {
	served, err := discoverGroups(b.config)
	if err != nil {
		return err
	}

	progress := kcpapi.ProgressOf(b.binding.Status)
	if len(progress.PendingClaims) > 0 {
		return b.notInForceError(progress.PendingClaims[0])
	}

	// A deferred claim is only worth waiting for if the workspace serves the resource. Otherwise kcp
	// may never apply it.
	for _, resource := range progress.DeferredClaims {
		isServed, err := served.has(resource)
		if err != nil {
			return errors.Join(b.notInForceError(resource), err)
		}
		if isServed {
			return fmt.Errorf("%w; %w", b.notInForceError(resource), errClaimNeedsRetry)
		}
	}

	for _, bound := range b.binding.Status.BoundResources {
		resource := schema.GroupResource{Group: bound.Group, Resource: bound.Resource}
		if isServed, err := served.has(resource); !isServed {
			return errors.Join(fmt.Errorf("%s is not in discovery yet", resource), err)
		}
	}
	return nil
}

func (b *binder) notInForceError(resource schema.GroupResource) error {
	return fmt.Errorf("the claim on %s is not in force yet%s", resource.Resource, falseConditions(b.binding))
}

// triggerClaimRetry updates the binding, at most once a second. Without an update, kcp v0.26 backs off
// for up to 17 minutes between attempts to apply a claim.
func (b *binder) triggerClaimRetry(ctx context.Context) error {
	now := time.Now().UTC().Format(time.RFC3339)
	if b.binding.Annotations[claimsRetriedAnnotation] == now {
		return nil
	}
	stored, err := b.getUnstructured(ctx)
	if err != nil {
		return err
	}
	stored.SetAnnotations(labels.Merge(stored.GetAnnotations(), labels.Set{claimsRetriedAnnotation: now}))
	return b.client.Update(ctx, stored)
}

// servedGroups looks resources up in a workspace's discovery. It caches only the list of groups.
type servedGroups struct {
	discovery discovery.DiscoveryInterface
	groups    []metav1.APIGroup
}

func discoverGroups(cfg *rest.Config) (servedGroups, error) {
	c, err := discovery.NewDiscoveryClientForConfig(kcpclient.WithDefaults(cfg))
	if err != nil {
		return servedGroups{}, err
	}
	list, err := c.ServerGroups()
	if err != nil {
		return servedGroups{}, err
	}
	return servedGroups{discovery: c, groups: list.Groups}, nil
}

// has reports whether any version of its group serves a resource. A version that cannot be read is an
// error only if no other version has the resource.
func (s servedGroups) has(resource schema.GroupResource) (bool, error) {
	isWanted := func(r metav1.APIResource) bool { return r.Name == resource.Resource }

	var errs []error
	for _, group := range s.groups {
		if group.Name != resource.Group {
			continue
		}
		for _, version := range group.Versions {
			list, err := s.discovery.ServerResourcesForGroupVersion(version.GroupVersion)
			if err != nil {
				errs = append(errs, err)
				continue
			}
			if slices.ContainsFunc(list.APIResources, isWanted) {
				return true, nil
			}
		}
	}
	return false, errors.Join(errs...)
}

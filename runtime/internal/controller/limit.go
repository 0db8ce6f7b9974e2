package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/bindery-kcp/bindery/internal/records"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/cache"
	"github.com/bindery-kcp/bindery/runtime/internal/status"
	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
	"github.com/bindery-kcp/bindery/runtime/internal/tenantclient"
)

// A tenant can write every part of its objects except their UID and their time of creation. So a record in the provider
// workspace lists the objects that are within the limit. It is updated with a precondition, and before the first reconcile
// of an object, so no failover can admit one too many.

// limitRecheck is a safety net. An object that waits is enqueued when it is admitted.
const limitRecheck = time.Hour

// limitState is a controller's.
type limitState struct {
	records   *cache.Informer
	startedAt time.Time
	// since caches the time at which the controller's kind got its limit.
	since atomic.Pointer[time.Time]
}

// tenantLimitState is a tenantSubscription's. It is nil unless the controller has a Limit.
type tenantLimitState struct {
	// hadObjects is set if the cache had objects of the tenant when the controller began to serve it.
	hadObjects bool

	mu sync.Mutex
	// full is the tenant's record while that has no room. It saves each object that waits from looking at all others.
	full      atomic.Pointer[records.Limit]
	deletions atomic.Int64
}

func (c *controller) startLimit() (err error) {
	if c.Limit == nil {
		return nil
	}
	c.limit.startedAt = time.Now()
	c.limit.records, err = c.Limit.Provider.Endpoint.Informers.GetOrStart(cache.Kind{
		GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ConfigMap"),
		Labels:           records.TypeLabel + "=" + records.LimitType,
		Namespace:        c.Limit.Namespace,
	})
	if err == nil {
		c.limit.records.Pin()
	}
	return err
}

// observe takes each event of the controller's kind.
func (l *tenantLimitState) observe(event cache.Event) {
	if l == nil || event.Old == nil {
		return
	}
	if isGone := event.New == nil || event.New.GetUID() != event.Old.GetUID(); !isGone {
		return
	}
	l.deletions.Add(1)
	if full := l.full.Load(); full != nil && full.Admits(event.Old.GetUID()) {
		l.forget()
	}
}

func (l *tenantLimitState) forget() {
	if l != nil {
		l.full.Store(nil)
	}
}

// checkLimit returns a Waiting error if the object is past its tenant's limit. If the object is gone, it admits others.
func (r *reconciliation) checkLimit(ctx context.Context) error {
	c := r.controller
	if c.Limit == nil {
		return nil
	}
	limit, err := c.Limit.Of(ctx, r.tenant)
	if err != nil {
		return err
	}
	wanted := records.Limit{LimitKey: r.limitKey(), Limit: max(limit, -1)}
	cached, ok := records.ReadLimit(c.limit.records.Get(c.limit.records.KeyOf(wanted.ConfigMap(c.Limit.Namespace))))
	if ok && cached.Limit == wanted.Limit && r.stored != nil && cached.Admits(r.stored.GetUID()) {
		return nil
	}

	current, err := r.admitOldest(ctx, wanted)
	if err != nil || r.stored == nil || current.Admits(r.stored.GetUID()) {
		return err
	}
	return &status.Error{
		Class:  status.Waiting,
		Reason: "QuotaExceeded",
		Message: fmt.Sprintf("This workspace has reached its limit of %d for the kind %s. This object is installed when there is room.",
			limit, c.Kind.Kind),
		After: limitRecheck,
	}
}

func (r *reconciliation) limitKey() records.LimitKey {
	return records.LimitKey{Export: r.controller.Export, Kind: r.controller.Kind.GroupKind().String(), Cluster: r.tenant.Cluster}
}

// admitOldest brings the tenant's record up to date, and enqueues the objects that it admits. wanted has no Admitted.
func (r *reconciliation) admitOldest(ctx context.Context, wanted records.Limit) (records.Limit, error) {
	state := r.limit
	state.mu.Lock()
	defer state.mu.Unlock()
	if full := state.full.Load(); full != nil && full.Limit == wanted.Limit {
		return *full, nil
	}
	if err := r.informer.WaitUntilReadable(ctx); err != nil {
		return wanted, err
	}

	deletions := state.deletions.Load()
	stored, err := records.Get(ctx, tenantclient.APIReader(r.controller.Limit.Provider), r.controller.Limit.Namespace, wanted.ConfigMapName())
	if err != nil {
		return wanted, err
	}
	var objects []client.Object
	for _, item := range r.informer.Select(cache.Query{Cluster: r.tenant.Cluster}) {
		objects = append(objects, item.Object)
	}
	if wanted.Limit >= 0 {
		admitted, err := r.admittedSoFar(ctx, stored, objects, wanted.Limit)
		if err != nil {
			return wanted, err
		}
		wanted.Admitted = withOldest(admitted, objects, wanted.Limit)
	}
	if err := r.storeLimit(ctx, stored, wanted, objects); err != nil {
		return wanted, err
	}

	if isFull := wanted.Limit >= 0 && len(wanted.Admitted) >= wanted.Limit; isFull {
		state.full.Store(&wanted)
	}
	// An object that was deleted meanwhile has not been compared with this record.
	if state.deletions.Load() != deletions {
		state.forget()
	}
	return wanted, nil
}

// admittedSoFar returns the IDs of the objects that keep their place.
func (r *reconciliation) admittedSoFar(
	ctx context.Context, stored *corev1.ConfigMap, objects []client.Object, limit int,
) (sets.Set[string], error) {
	c := r.controller
	record, hasRecord := records.ReadLimit(stored)
	if hasRecord && record.Limit >= 0 {
		return r.withoutDeleted(ctx, sets.New(record.Admitted...), objects, limit)
	}

	// A new limit removes nothing, so the objects that were served before it are admitted, however many they are.
	since := c.limit.startedAt
	if !hasRecord {
		var err error
		if since, err = c.limitedSince(ctx); err != nil {
			return nil, err
		}
	}
	admitted := sets.New[string]()
	for _, obj := range objects {
		if r.wasServedBefore(obj, since) {
			admitted.Insert(records.IDOf(obj.GetUID()))
		}
	}
	return admitted, nil
}

// wasServedBefore reports whether an object was reconciled before its limit was there.
func (r *reconciliation) wasServedBefore(obj client.Object, since time.Time) bool {
	c := r.controller
	if c.UsesFinalizer() && !controllerutil.ContainsFinalizer(obj, c.Finalizer) {
		return false
	}
	// A time of creation has only whole seconds.
	order := obj.GetCreationTimestamp().Compare(since.Truncate(time.Second))
	return order < 0 || (order == 0 && r.limit.hadObjects)
}

// withoutDeleted drops the objects that a live list lacks. It lists only if their places are needed.
func (r *reconciliation) withoutDeleted(
	ctx context.Context, admitted sets.Set[string], cached []client.Object, limit int,
) (sets.Set[string], error) {
	cachedIDs := sets.New[string]()
	for _, obj := range cached {
		cachedIDs.Insert(records.IDOf(obj.GetUID()))
	}
	if cachedIDs.IsSuperset(admitted) || admitted.Union(cachedIDs).Len() <= limit {
		return admitted, nil
	}

	err := tenant.CheckClaimLive(ctx, r.tenant, r.informer.Resource())
	if errors.Is(err, tenant.ErrClaimNarrowed) {
		return admitted, nil // The objects may only be hidden.
	}
	if err != nil {
		return nil, err
	}
	var live metav1.PartialObjectMetadataList
	live.SetGroupVersionKind(r.controller.Kind.GroupVersionKind)
	if err := tenantclient.APIReader(r.tenant).List(ctx, &live); err != nil {
		return nil, err
	}
	existing := sets.New[string]()
	for _, obj := range live.Items {
		existing.Insert(records.IDOf(obj.UID))
	}
	return admitted.Intersection(existing), nil
}

// withOldest returns the admitted IDs, sorted, and those of as many of the oldest other objects as there is room for.
func withOldest(admitted sets.Set[string], objects []client.Object, limit int) []string {
	admitted = admitted.Clone()
	for _, obj := range slices.SortedFunc(slices.Values(objects), compareAge) {
		if admitted.Len() < limit && obj.GetDeletionTimestamp() == nil {
			admitted.Insert(records.IDOf(obj.GetUID()))
		}
	}
	return sets.List(admitted)
}

// compareAge goes by the name among objects that were created in the same second.
func compareAge(a, b client.Object) int {
	if order := a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time); order != 0 {
		return order
	}
	return slices.Compare([]string{a.GetNamespace(), a.GetName()}, []string{b.GetNamespace(), b.GetName()})
}

// storeLimit writes a record if it has changed, and enqueues the objects that are new in it.
func (r *reconciliation) storeLimit(ctx context.Context, stored *corev1.ConfigMap, wanted records.Limit, objects []client.Object) error {
	before, _ := records.ReadLimit(stored)
	provider := tenantclient.NewLive(r.controller.Limit.Provider)
	desired := wanted.ConfigMap(r.controller.Limit.Namespace)
	var err error
	switch {
	case stored == nil:
		err = provider.Create(ctx, desired)
	case before.Limit != wanted.Limit || !slices.Equal(before.Admitted, wanted.Admitted):
		desired.ResourceVersion = stored.ResourceVersion
		err = provider.Update(ctx, desired)
	}

	// A write that has failed may have been stored all the same.
	for _, obj := range objects {
		key := client.ObjectKeyFromObject(obj)
		if wanted.Admits(obj.GetUID()) && !before.Admits(obj.GetUID()) && key != r.req.NamespacedName {
			r.enqueue(key, normalPriority)
		}
	}
	return err
}

// limitedSince returns when the controller's kind got its limit, by kcp's clock. The first call ever records that.
func (c *controller) limitedSince(ctx context.Context) (time.Time, error) {
	if since := c.limit.since.Load(); since != nil {
		return *since, nil
	}
	provider := tenantclient.NewLive(c.Limit.Provider)
	mark := records.Limit{LimitKey: records.LimitKey{Export: c.Export, Kind: c.Kind.GroupKind().String()}}
	stored, err := records.Get(ctx, provider, c.Limit.Namespace, mark.ConfigMapName())
	if err == nil && stored == nil {
		stored = mark.ConfigMap(c.Limit.Namespace)
		err = provider.Create(ctx, stored)
	}
	if err != nil {
		return time.Time{}, err
	}
	c.limit.since.Store(&stored.CreationTimestamp.Time)
	return stored.CreationTimestamp.Time, nil
}

// recordStartOfLimit calls limitedSince until that works, so that the limit counts from now and not from the first object.
func (c *controller) recordStartOfLimit(ctx context.Context) {
	backoff := async.NewBackoff()
	for c.Limit != nil {
		if _, err := c.limitedSince(ctx); err == nil || !async.Sleep(ctx, backoff.Step()) {
			return
		}
	}
}

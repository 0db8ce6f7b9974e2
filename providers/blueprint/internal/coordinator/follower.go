package coordinator

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/instance"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/rollout"
	"github.com/bindery-kcp/bindery/runtime"
)

const (
	barrierPoll    = 10 * time.Millisecond
	barrierTimeout = 30 * time.Second
)

var errNoCensus = errors.New("the leader has yet to read the instances")

// A follower is the leader's view of one Blueprint's instances.
type follower struct {
	// ctx ends with the term, or when the Blueprint is no longer served.
	ctx     context.Context
	manager *runtime.Manager
	service *instance.Service
	store   rollout.Store
	enqueue func()

	// newCensus is one that no step has taken yet. activity asks for the next.
	newCensus atomic.Pointer[census]
	activity  chan struct{}

	// mu guards the two fields that the watch on the records writes.
	mu      sync.Mutex
	fleet   rollout.Fleet
	barrier string

	// Only steps use the remaining fields, and they run one at a time.

	// stopWatching is nil unless the records are watched.
	stopWatching context.CancelFunc
	// isCurrent is false while the fleet may lack a write of this leader, or of the one before.
	isCurrent bool
	// isCleanedUp is set once the Blueprint is known to have neither a rollout nor records.
	isCleanedUp bool
	sight       rollout.Sight
	counts      []v1alpha1.InstanceCount
	hasCounts   bool
	// missing are the instances that had a record and were not in the last census.
	missing   sets.Set[types.UID]
	lastStep  time.Time
	lastWrite time.Time
}

// watchRecords starts to keep the fleet up to date, unless that has been done.
func (f *follower) watchRecords(ctx context.Context) error {
	if f.stopWatching != nil {
		return nil
	}
	watchCtx, stop := context.WithCancel(f.ctx)
	stopWithStep := context.AfterFunc(ctx, stop)
	err := f.manager.FollowProvider(watchCtx, &corev1.ConfigMap{}, f.handleConfigMap)
	if !stopWithStep() || err != nil {
		stop()
		return errors.Join(err, ctx.Err())
	}
	f.stopWatching = stop
	f.isCurrent = false
	f.isCleanedUp = false
	f.sight = rollout.Sight{Err: errNoCensus}
	return nil
}

func (f *follower) handleConfigMap(before, after client.Object) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if record, ok := f.store.Decode(after); ok {
		f.fleet.Put(record)
		f.enqueue()
	} else if record, ok := f.store.Decode(before); ok {
		f.fleet.Remove(record.UID)
		f.enqueue()
	} else if token := f.store.BarrierIn(after); token != "" {
		f.barrier = token
	} else if f.isConfig(after) {
		f.enqueue()
	}
}

func (f *follower) isConfig(obj client.Object) bool {
	config := f.service.Catalog().Latest.Spec.Config
	return obj != nil && config != nil && client.ObjectKeyFromObject(obj) == f.store.ConfigKey(config)
}

// catchUp returns once the fleet has all records as they were stored before the call, and the request has the stored
// Blueprint. A fleet that lags would show room for more upgrades than there is.
func (f *follower) catchUp(ctx context.Context, req request) error {
	if f.isCurrent {
		return nil
	}
	token := rand.Text()
	if err := f.store.PutBarrier(ctx, req.Client, token); err != nil {
		return err
	}
	err := wait.PollUntilContextTimeout(ctx, barrierPoll, barrierTimeout, true, func(context.Context) (bool, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.barrier == token, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for the watch on the records: %w", err)
	}

	var live v1alpha1.Blueprint
	if err := req.APIReader.Get(ctx, client.ObjectKeyFromObject(req.Object), &live); err != nil {
		return err
	}
	if live.ResourceVersion != req.Object.ResourceVersion {
		resource := v1alpha1.GroupVersion.WithResource("blueprints").GroupResource()
		return apierrors.NewConflict(resource, live.Name, errors.New("it has changed since it was cached"))
	}
	f.isCurrent = true
	return nil
}

// cleanUp forgets and deletes the records of a Blueprint that has no rollout.
func (f *follower) cleanUp(ctx context.Context, req request) error {
	if f.stopWatching != nil {
		f.stopWatching()
		f.stopWatching = nil
		f.mu.Lock()
		f.fleet = rollout.Fleet{}
		f.mu.Unlock()
	}
	if f.isCleanedUp {
		return nil
	}
	err := f.store.DeleteAll(ctx, req.Client, req.APIReader)
	f.isCleanedUp = err == nil
	return err
}

// compareWithRecords updates the sight from a census, and deletes the records and the configs that are no longer needed.
func (f *follower) compareWithRecords(ctx context.Context, req request, taken *census) error {
	if taken.err != nil {
		f.sight = rollout.Sight{Err: taken.err}
		return nil
	}
	if taken.instances == nil {
		return nil // It began before this replica knew of the rollout.
	}
	status := req.Object.Status.Rollout
	missing := sets.New[types.UID]()
	releases := sets.New(status.From, status.To)
	f.mu.Lock()
	for record := range f.fleet.All() {
		if _, exists := taken.instances[record.UID]; !exists {
			missing.Insert(record.UID)
		}
		if record.Rollout >= status.FirstID {
			delete(taken.instances, record.UID)
		}
		releases.Insert(record.Release, *cmp.Or(record.Previous, &record.Release))
	}
	f.sight = rollout.Sight{At: taken.began, Since: cmp.Or(f.sight.Since, taken.began), Unrecorded: f.fleet.OnePerWave(taken.installed)}
	f.mu.Unlock()

	// An instance that is missing once may have been created while the census ran.
	var errs []error
	for uid := range missing.Intersection(f.missing) {
		errs = append(errs, f.store.Delete(ctx, req.Client, uid))
	}
	f.missing = missing
	if rollout.HasEnded(status) {
		errs = append(errs, f.store.DeleteOtherConfigs(ctx, req.Client, releases))
	}
	return errors.Join(errs...)
}

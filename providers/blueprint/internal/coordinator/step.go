package coordinator

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/blueprints/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/blueprint/internal/rollout"
)

const (
	// stepInterval merges the events of many instances into one step. A step writes the status at most once.
	stepInterval = 250 * time.Millisecond
	// countsInterval is the shortest time between two writes of the status that change only counts and names.
	countsInterval = 2 * time.Second

	maxWritesPerStep = 500
	concurrentWrites = 8
)

// step puts the next status into the request's Blueprint, and changes the records that the stored status allows.
func (f *follower) step(ctx context.Context, req request) (reconcile.Result, error) {
	if delay := stepInterval - time.Since(f.lastStep); delay > 0 {
		return reconcile.Result{RequeueAfter: delay}, nil
	}
	f.lastStep = time.Now()
	b := req.Object
	taken := f.newCensus.Swap(nil)
	if taken != nil && taken.err == nil {
		f.counts = taken.counts
		f.hasCounts = true
	}

	next := b.Status.DeepCopy()
	if f.hasCounts {
		next.Instances = f.counts
	}
	var err error
	switch {
	case b.Status.Rollout == nil:
		err = f.cleanUp(ctx, req)
	case b.Spec.Rollout != nil:
		next.Rollout, err = f.stepRollout(ctx, req, taken)
	}
	if err != nil {
		f.askForCensus()
		return reconcile.Result{}, err
	}
	setMetrics(b.Name, next)
	return f.setStatus(req, next), nil
}

// setStatus leaves a status to the runtime to store, unless it has only new counts and the last write was too recent.
func (f *follower) setStatus(req request, next *v1alpha1.BlueprintStatus) reconcile.Result {
	stored := &req.Object.Status
	if equality.Semantic.DeepEqual(stored, next) {
		return reconcile.Result{}
	}
	if next.Rollout != nil && !rollout.IsSameStep(stored.Rollout, next.Rollout) {
		recordEvent(req, stored.Rollout, next.Rollout)
	} else if delay := countsInterval - time.Since(f.lastWrite); delay > 0 {
		return reconcile.Result{RequeueAfter: delay}
	}
	f.lastWrite = time.Now()
	*stored = *next
	return reconcile.Result{}
}

// stepRollout returns the next status of the rollout. taken is a new census, or nil.
func (f *follower) stepRollout(ctx context.Context, req request, taken *census) (*v1alpha1.RolloutStatus, error) {
	b := req.Object
	stored := b.Status.Rollout
	controls := rollout.ControlsOf(b)
	catalog := f.service.Catalog()
	spec := b.Spec.Rollout
	// The Ready condition has the error. The rollout rests until that is fixed, except that it can be taken back.
	_, specErr := rollout.Compile(spec)
	if specErr != nil {
		spec = &v1alpha1.Rollout{}
		if undone := rollout.Undo(stored, controls, catalog.Irreversible()); undone != nil {
			return undone, nil
		}
		if stored.Phase != v1alpha1.RolloutRolledBack {
			return stored, nil
		}
	}
	if err := f.watchRecords(ctx); err != nil {
		return nil, err
	}
	if err := f.catchUp(ctx, req); err != nil {
		return nil, err
	}
	if err := f.setPlan(rollout.PlanFor(spec, stored, controls, catalog.Irreversible())); err != nil {
		return nil, err
	}
	if taken != nil {
		if err := f.compareWithRecords(ctx, req, taken); err != nil {
			return nil, err
		}
	}
	if !rollout.HasEnded(stored) {
		f.askForCensus()
	}

	desired, err := f.store.SaveCurrentRelease(ctx, req.Client, catalog.ByVersion[b.Status.Version].Spec)
	if apierrors.IsNotFound(err) {
		// The instances keep their copies of the config, and a new version waits until its ConfigMap is there.
		req.Eventf(corev1.EventTypeWarning, "ConfigMissing", "No new rollout can start: %s.", err)
		desired, err = stored.To, nil
	}
	if err != nil {
		return nil, err
	}
	in := rollout.Input{Controls: controls, Sight: f.sight, Now: time.Now()}
	if next := rollout.Retarget(stored, desired, in.Controls, catalog.Irreversible(), in.Now); next != nil && specErr == nil {
		return next, nil
	}

	next, changed := f.decide(stored, in, taken != nil)
	return next, f.putRecords(ctx, req, changed)
}

func (f *follower) setPlan(plan rollout.Plan) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.fleet.SetPlan(plan)
}

func (f *follower) decide(
	stored *v1alpha1.RolloutStatus, in rollout.Input, hasNewSight bool,
) (next *v1alpha1.RolloutStatus, changed []rollout.Record) {
	f.mu.Lock()
	defer f.mu.Unlock()
	next = f.fleet.Advance(stored, in)
	if !rollout.IsSameStep(stored, next) {
		return next, nil
	}
	if hasNewSight {
		changed = f.fleet.Overdue(next, in.Sight, maxWritesPerStep)
	}
	return next, append(changed, f.fleet.Assignments(next, in, maxWritesPerStep)...)
}

// putRecords stores records. Their events bring the next step.
func (f *follower) putRecords(ctx context.Context, req request, records []rollout.Record) error {
	var writes errgroup.Group
	writes.SetLimit(concurrentWrites)
	for _, record := range records {
		f.isCurrent = false
		writes.Go(func() error {
			_, err := f.store.Put(ctx, req.Client, record)
			return rollout.IgnoreLostRace(err)
		})
	}
	return writes.Wait()
}

package inventory

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
	"github.com/bindery-kcp/bindery/runtime"
)

// reportName is that of the only Inventory.
const reportName = "default"

// rereadPeriod is for what no watch shows: an Instance that was edited by hand, or a file that could not be opened for a moment.
const rereadPeriod = time.Minute

// removalDelay is how long a file that removes instances must have stayed the same.
const removalDelay = 3 * time.Second

var inForce = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "bindery_capacity_inventory_in_force",
	Help: "On the leader: 1 if the inventory file has been applied, and 0 if it is invalid or waits for confirmation.",
}, nil)

// A Keeper applies the file on the leader. Without a File it leaves the stock as it is.
type Controller struct {
	Ledger *ledger.Ledger
	File   string
	// MaxRemoval is the percentage of the stock that one change may remove without confirmation.
	MaxRemoval int
	// Settled is rung after each reading.
	Settled work.Signal

	client client.Client
	wake   chan runtime.Target
	// asked counts the reasons to read the file, and answered is what it was at the start of the last whole reading.
	asked, answered atomic.Int64
	accepted        atomic.Bool
}

// State implements allocator.Inventory.
func (k *Controller) State() (settled, readable bool) {
	return k.File == "" || k.answered.Load() == k.asked.Load(), k.accepted.Load()
}

// Register adds the controller.
func (k *Controller) Register(m *runtime.Manager) error {
	if k.client, k.wake = m.ProviderClient(), make(chan runtime.Target, 1); k.File == "" {
		return nil
	}
	k.asked.Add(1)
	_, err := runtime.Register(m, runtime.Controller[*v1alpha1.Inventory]{
		Name: "capacity-inventory", ProviderWorkspace: true, Timeout: 30 * time.Minute,
		Watches:   []runtime.Watch{{File: k.File}, {Channel: k.wake}},
		Reconcile: k.reconcile,
		Deleted:   func(ctx context.Context, _ runtime.Request[*v1alpha1.Inventory]) error { return k.createReport(ctx) },
	})
	return err
}

// Lead begins a term as leader, which ends with ctx.
func (k *Controller) Lead(ctx context.Context) error {
	if k.File == "" {
		return nil
	}
	context.AfterFunc(ctx, inForce.Reset)
	k.ask()
	if err := k.createReport(ctx); err != nil {
		return fmt.Errorf("creating the Inventory: %w", err)
	}
	k.Ledger.Offerings.Observe(ctx, func(before, after *v1alpha1.Offering) {
		if before == nil || after == nil {
			k.ask()
		}
	})
	k.Ledger.Instances.Observe(ctx, func(before, after *v1alpha1.Instance) {
		if after == nil && (!before.Spec.Removed || before.Status.Holder != nil) {
			k.ask()
		}
	})
	return nil
}

func (k *Controller) ask() {
	k.asked.Add(1)
	select {
	case k.wake <- runtime.Target{}:
	default:
	}
}

func (k *Controller) createReport(ctx context.Context) error {
	return client.IgnoreAlreadyExists(k.client.Create(ctx, &v1alpha1.Inventory{ObjectMeta: metav1.ObjectMeta{Name: reportName}}))
}

func (k *Controller) reconcile(ctx context.Context, req runtime.Request[*v1alpha1.Inventory]) (reconcile.Result, error) {
	if err := k.Ledger.Await(ctx); err != nil {
		return reconcile.Result{}, err
	}
	asked, report := k.asked.Add(1), req.Object
	conclude := func(accepted bool) {
		k.accepted.Store(accepted)
		k.answered.Store(asked)
		k.Settled.Notify()
		inForce.WithLabelValues().Set(map[bool]float64{true: 1}[accepted])
	}
	entries, err := k.read()
	if report.Status.Unconfirmed = ""; err != nil {
		conclude(false)
		return reconcile.Result{}, runtime.RetryError{Reason: "InvalidFile", Message: err.Error() + ". The stock stays as it was.", After: rereadPeriod}
	}
	c := compare(k.Ledger.Instances.All(), entries)
	if info, err := os.Stat(k.File); err == nil && c.removed > 0 && time.Since(info.ModTime()).Abs() < removalDelay {
		return reconcile.Result{}, runtime.WaitingError{Reason: "Settling", Message: "The file removes instances, and may still be being written.", After: removalDelay / 4}
	}
	if c.removesMoreThan(k.MaxRemoval) && report.Spec.Confirm != c.code {
		conclude(false)
		report.Status.Unconfirmed = c.code
		return reconcile.Result{}, runtime.RetryError{Reason: "ConfirmationNeeded", After: rereadPeriod, Message: fmt.Sprintf(
			`The file removes %d of %d instances, which is more than %d%%, so none of it is applied. If that is meant: kubectl patch inventory %s --type merge -p '{"spec":{"confirm":%q}}'`,
			c.removed, c.before, k.MaxRemoval, reportName, c.code)}
	}
	if err := k.apply(ctx, c); err != nil {
		inForce.WithLabelValues().Set(0)
		return reconcile.Result{}, fmt.Errorf("applying %s: %w", k.File, err)
	}
	conclude(true)
	if report.Spec.Confirm != "" {
		// Left there, it would let the same removal through another time.
		report.Spec.Confirm = ""
		if err := req.Client.Update(ctx, report); err != nil {
			return reconcile.Result{}, err
		}
	}
	report.Status.Instances, report.Status.Unconfirmed = int32(len(entries)), ""
	return reconcile.Result{RequeueAfter: rereadPeriod}, nil
}

func (k *Controller) read() ([]Entry, error) {
	entries, err := Read(k.File)
	for _, e := range entries {
		if k.Ledger.Offerings.Get(e.Offering) == nil {
			return nil, fmt.Errorf("%s: %w", k.File, mistake(e.line, "there is no Offering %q", e.Offering))
		}
	}
	return entries, err
}

// apply only marks what is removed. The allocator deletes it, once it has no holder.
func (k *Controller) apply(ctx context.Context, c change) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(work.Workers)
	for _, e := range c.edits {
		group.Go(func() (err error) {
			if e.stored == nil {
				return k.Ledger.Instances.Create(ctx, &v1alpha1.Instance{ObjectMeta: metav1.ObjectMeta{Name: ledger.InstanceName(e.spec.ID)}, Spec: e.spec})
			}
			_, err = k.Ledger.Instances.Update(ctx, e.stored, func(i *v1alpha1.Instance) { i.Spec = e.spec })
			return err
		})
	}
	return group.Wait()
}

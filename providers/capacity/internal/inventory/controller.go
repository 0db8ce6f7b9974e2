package inventory

import (
	"context"
	"errors"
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

const (
	// inventoryName is the name of the only Inventory object.
	inventoryName = "default"
	// resyncPeriod catches what triggers no event: an Instance that was edited by hand,
	// or a file that could not be opened for a moment.
	resyncPeriod = time.Minute
	// removalDelay is how long a file that removes instances must stay unchanged. It may be only half written.
	removalDelay = 3 * time.Second
)

var inForceGauge = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "bindery_capacity_inventory_in_force",
	Help: "On the leader: 1 if the inventory file has been applied, and 0 if it is invalid or waits for confirmation.",
}, nil)

var errNoOffering = errors.New("there is no Offering")

type request = runtime.Request[*v1alpha1.Inventory]

// A Controller applies the inventory file to the ledger.
type Controller struct {
	Ledger *ledger.Ledger
	// File is the path of the file. If it is empty, the Controller leaves the stock as it is.
	File string
	// MaxRemoval is the percentage of the stock that one change may remove without confirmation.
	MaxRemoval int
	// FileRead is notified after each completed reading of the file.
	FileRead work.Signal

	client  client.Client
	enqueue chan runtime.Target
	// requested counts the reasons to read the file. completed is the value that requested had when the last
	// completed reading began, so the two are equal only if no reading is outstanding.
	requested atomic.Int64
	completed atomic.Int64
	// applied is set if the last completed reading was applied to the ledger.
	applied atomic.Bool
}

// State implements allocator.Inventory.
func (c *Controller) State() (upToDate, applied bool) {
	upToDate = c.File == "" || c.completed.Load() == c.requested.Load()
	return upToDate, c.applied.Load()
}

// Register adds the controller to a manager.
func (c *Controller) Register(m *runtime.Manager) error {
	c.client = m.ProviderClient()
	c.enqueue = make(chan runtime.Target, 1)
	if c.File == "" {
		return nil
	}

	c.requested.Add(1)
	_, err := runtime.Register(m, runtime.Controller[*v1alpha1.Inventory]{
		Name:              "capacity-inventory",
		ProviderWorkspace: true,
		Timeout:           30 * time.Minute,
		Watches:           []runtime.Watch{{File: c.File}, {Channel: c.enqueue}},
		Reconcile:         c.reconcile,
		Deleted:           func(ctx context.Context, _ request) error { return c.ensureInventory(ctx) },
	})
	return err
}

// StartLeading prepares the controller for a term as leader, which lasts until ctx ends. It does not block.
func (c *Controller) StartLeading(ctx context.Context) error {
	if c.File == "" {
		return nil
	}
	context.AfterFunc(ctx, inForceGauge.Reset)
	c.requestReading()
	if err := c.ensureInventory(ctx); err != nil {
		return fmt.Errorf("creating the Inventory: %w", err)
	}

	// The file is valid only if its offerings exist.
	c.Ledger.Offerings.Observe(ctx, func(before, after *v1alpha1.Offering) {
		if before == nil || after == nil {
			c.requestReading()
		}
	})
	// The allocator deletes only Instances that are removed and have no holder. Any other was deleted by hand.
	c.Ledger.Instances.Observe(ctx, func(before, after *v1alpha1.Instance) {
		if after != nil {
			return
		}
		if !before.Spec.Removed || before.Status.Holder != nil {
			c.requestReading()
		}
	})
	return nil
}

func (c *Controller) requestReading() {
	c.requested.Add(1)
	select {
	case c.enqueue <- runtime.Target{}:
	default: // An earlier request is still in the channel, and covers this one.
	}
}

// completeReading publishes the result of the reading that began when c.requested had the given value.
func (c *Controller) completeReading(reading int64, applied bool) {
	c.applied.Store(applied)
	c.completed.Store(reading)
	c.FileRead.Notify()

	inForce := 0.0
	if applied {
		inForce = 1
	}
	inForceGauge.WithLabelValues().Set(inForce)
}

func (c *Controller) ensureInventory(ctx context.Context) error {
	inventory := &v1alpha1.Inventory{ObjectMeta: metav1.ObjectMeta{Name: inventoryName}}
	return client.IgnoreAlreadyExists(c.client.Create(ctx, inventory))
}

func (c *Controller) reconcile(ctx context.Context, req request) (reconcile.Result, error) {
	if err := c.Ledger.WaitForLoad(ctx); err != nil {
		return reconcile.Result{}, err
	}
	reading := c.requested.Add(1)
	inventory := req.Object
	inventory.Status.Unconfirmed = ""

	entries, err := c.readFile()
	if err != nil {
		c.completeReading(reading, false)
		message := err.Error() + ". The stock stays as it was."
		// In a new installation, Offerings can be applied only after the first start has installed their CRD.
		if errors.Is(err, errNoOffering) && time.Since(inventory.CreationTimestamp.Time) < resyncPeriod {
			return reconcile.Result{}, runtime.WaitingError{Reason: "InvalidFile", Message: message, After: resyncPeriod}
		}
		return reconcile.Result{}, runtime.RetryError{Reason: "InvalidFile", Message: message, After: resyncPeriod}
	}

	d := computeDiff(c.Ledger.Instances.All(), entries)
	if d.removed > 0 && c.fileChangedRecently() {
		const message = "The file removes instances, and may still be being written."
		return reconcile.Result{}, runtime.WaitingError{Reason: "Settling", Message: message, After: removalDelay / 4}
	}
	if d.removesMoreThan(c.MaxRemoval) && inventory.Spec.Confirm != d.confirmationCode {
		c.completeReading(reading, false)
		inventory.Status.Unconfirmed = d.confirmationCode
		return reconcile.Result{}, c.confirmationNeeded(d)
	}

	if err := c.apply(ctx, d); err != nil {
		inForceGauge.WithLabelValues().Set(0)
		return reconcile.Result{}, fmt.Errorf("applying %s: %w", c.File, err)
	}
	c.completeReading(reading, true)

	// A code that stayed in the spec would confirm the same removal again at a later time.
	if inventory.Spec.Confirm != "" {
		inventory.Spec.Confirm = ""
		if err := req.Client.Update(ctx, inventory); err != nil {
			return reconcile.Result{}, err
		}
	}
	inventory.Status.Instances = int32(len(entries))
	inventory.Status.Unconfirmed = "" // Update has brought back the stored status.
	return reconcile.Result{RequeueAfter: resyncPeriod}, nil
}

// readFile is Read, plus a check that each entry's Offering exists.
func (c *Controller) readFile() ([]Entry, error) {
	entries, err := Read(c.File)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if c.Ledger.Offerings.Get(e.Offering) == nil {
			return nil, fmt.Errorf("%s: %w", c.File, lineError(e.line, "%w %q", errNoOffering, e.Offering))
		}
	}
	return entries, nil
}

func (c *Controller) fileChangedRecently() bool {
	info, err := os.Stat(c.File)
	return err == nil && time.Since(info.ModTime()).Abs() < removalDelay
}

func (c *Controller) confirmationNeeded(d diff) error {
	command := fmt.Sprintf(`kubectl patch inventory %s --type merge -p '{"spec":{"confirm":%q}}'`,
		inventoryName, d.confirmationCode)
	message := fmt.Sprintf("The file removes %d of %d instances, which is more than %d%%, so none of it is applied. "+
		"To confirm the removal, run: %s", d.removed, d.stockBefore, c.MaxRemoval, command)
	return runtime.RetryError{Reason: "ConfirmationNeeded", Message: message, After: resyncPeriod}
}

func (c *Controller) apply(ctx context.Context, d diff) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(work.Workers)
	for _, w := range d.writes {
		group.Go(func() error { return c.applyWrite(ctx, w) })
	}
	return group.Wait()
}

func (c *Controller) applyWrite(ctx context.Context, w write) error {
	if w.stored == nil {
		instance := &v1alpha1.Instance{ObjectMeta: metav1.ObjectMeta{Name: ledger.InstanceName(w.spec.ID)}, Spec: w.spec}
		return c.Ledger.Instances.Create(ctx, instance)
	}
	_, err := c.Ledger.Instances.Update(ctx, w.stored, func(i *v1alpha1.Instance) { i.Spec = w.spec })
	return err
}

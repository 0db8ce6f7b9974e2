// Package allocator decides which buyer gets which instance, and when an instance becomes free again.
//
// It runs on the leader. Packages tenantapi and gateway submit requests to the ledger, and the allocator writes its
// decisions there. A single decision-maker gives a strict order of arrival and exact limits. It is not what keeps
// an instance from being sold twice: the rules of package ledger do that, even if two leaders overlap.
package allocator

import (
	"context"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/work"
)

// syncTimeout limits the processing of one queue item. If it is cut short, the retry continues where it stopped.
const syncTimeout = 30 * time.Second

// An Inventory tells whether the ledger's Instances can be trusted to be the whole stock.
type Inventory interface {
	// State reports whether no reading of the inventory file is outstanding, and whether the last one was applied.
	State() (upToDate, applied bool)
}

// An Allocator allocates instances. Run is called once for each term as leader.
type Allocator struct {
	Ledger *ledger.Ledger
	// Client writes the status of Offerings.
	Client    client.Client
	Inventory Inventory
	// InventoryRead is notified after each reading of the inventory file.
	InventoryRead work.Signal
}

// Run allocates until ctx ends.
func (a *Allocator) Run(ctx context.Context) {
	enqueued := work.NewSignal()
	q := &queues{
		ledger:       a.Ledger,
		transactions: work.NewQueue(ctx, "transaction", enqueued),
		instances:    work.NewQueue(ctx, "instance", enqueued),
		offerings:    work.NewQueue(ctx, "offering", enqueued),
	}
	a.Ledger.Transactions.ObserveObjects(ctx, q.onTransaction)
	a.Ledger.Instances.ObserveObjects(ctx, q.onInstance)
	a.Ledger.Offerings.ObserveSpec(ctx, q.onOffering)
	a.Ledger.Clusters.Observe(ctx, q.onCluster)

	var background sync.WaitGroup
	defer background.Wait()
	background.Go(func() { a.runOfferingStatus(ctx) })
	background.Go(func() {
		for a.InventoryRead.Wait(ctx) {
			q.enqueueAllOfferings()
		}
	})

	// The order matters: all instances of an ended transaction are free before any is allocated again.
	// Otherwise a small request could overtake a large one that has waited longer.
	for enqueued.Wait(ctx) {
		q.transactions.ProcessBatch(ctx, withTimeout(a.syncTransaction))
		q.instances.ProcessBatch(ctx, withTimeout(a.syncInstance))
		q.offerings.ProcessBatch(ctx, withTimeout(a.allocate))
	}
}

func withTimeout(syncFn work.SyncFunc) work.SyncFunc {
	return func(ctx context.Context, name string) (time.Duration, error) {
		ctx, cancel := context.WithTimeout(ctx, syncTimeout)
		defer cancel()
		return syncFn(ctx, name)
	}
}

// queues are the allocator's work queues, with the event handlers that fill them.
type queues struct {
	ledger       *ledger.Ledger
	transactions *work.Queue
	instances    *work.Queue
	offerings    *work.Queue
}

func (q *queues) onTransaction(t *v1alpha1.Transaction) {
	q.transactions.Add(t.Name)
	usesLocalStock := t.Spec.Seller == "" && t.Spec.Offering != ""
	if usesLocalStock {
		q.enqueueInstances(ledger.ByHolder.Key(t.Name))
		q.offerings.Add(t.Spec.Offering)
	}
}

func (q *queues) onInstance(i *v1alpha1.Instance) {
	q.instances.Add(i.Name)
	q.offerings.Add(i.Spec.Offering)
	if i.Status.Holder != nil {
		q.transactions.Add(i.Status.Holder.Transaction)
	}
}

// onOffering also enqueues the released instances, because spec.requireCleaning may have changed.
func (q *queues) onOffering(o *v1alpha1.Offering, _ bool) {
	q.offerings.Add(o.Name)
	q.enqueueInstances(ledger.ReleasedByOffering.Key(o.Name))
}

// onCluster enqueues the instances of a deleted TenantCluster, which may have been waiting for a Node there to go.
func (q *queues) onCluster(before, after *v1alpha1.TenantCluster) {
	if after != nil {
		return
	}
	q.enqueueInstances(ledger.ByNodeCluster.Key(before.Name))
	q.enqueueInstances(ledger.ByWorkspace.Key(before.Spec.Workspace))
}

func (q *queues) enqueueInstances(key ledger.Key) {
	for _, i := range q.ledger.Instances.List(key) {
		q.instances.Add(i.Name)
	}
}

func (q *queues) enqueueAllOfferings() {
	for _, o := range q.ledger.Offerings.All() {
		q.offerings.Add(o.Name)
	}
}

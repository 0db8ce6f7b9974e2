package services

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	capacityv1alpha1 "github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/internal/leases"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
	"github.com/bindery-kcp/bindery/test/internal/program"
)

// A market has many tenants that want more than there is.
type market struct {
	*seller
	buyers       []*place
	reservations []object
}

const marketStock = 12

func newMarket(t *testing.T) *market {
	t.Parallel()
	m := &market{seller: newSeller(t, marketStock)}
	// Both halves of the buckets need tenants, so that both replicas have work.
	var halves [2]int
	for min(halves[0], halves[1]) < 3 {
		buyer := m.buyer()
		m.buyers = append(m.buyers, buyer)
		halves[leases.BucketOf(buyer.Cluster)%2]++
	}
	m.audit()
	return m
}

// rush has all tenants reserve at once.
func (m *market) rush(round int) {
	var group errgroup.Group
	for _, buyer := range m.buyers {
		for _, count := range []int{3, 2, 1, 1} {
			r := buyer.object(capacityAPI, "Reservation", fmt.Sprintf("r-%d-%d", round, len(m.reservations)))
			r.Object["spec"] = map[string]any{"offering": "small", "count": int64(count), "purchase": true}
			m.reservations = append(m.reservations, r)
			group.Go(func() error { return buyer.client.Create(m.t.Context(), r.Unstructured) })
		}
	}
	must(m.t, group.Wait())
}

// soldOut waits until the tenants' Contracts name each instance exactly once, and all others wait.
func (m *market) soldOut() (winners []object) {
	m.t.Helper()
	kcptest.Eventually(m.t, func() error {
		var sold []string
		winners = nil
		for _, r := range m.reservations {
			switch state := r.get(`{.status.phase} {.status.conditions[0].reason}`); state {
			case "Purchased Reconciled":
				ids := strings.Fields(r.contract().get(instanceIDs))
				if strconv.Itoa(len(ids)) != r.get("{.spec.count}") {
					return fmt.Errorf("%s has %v", r.GetName(), ids)
				}
				sold, winners = append(sold, ids...), append(winners, r)
			case "Pending WaitingForStock", gone:
			default:
				return fmt.Errorf("%s is %q", r.GetName(), state)
			}
		}
		if len(sold) != marketStock || sets.New(sold...).Len() != marketStock {
			return fmt.Errorf("sold are %v", sold)
		}
		return nil
	})
	return winners
}

func giveBack(reservations []object) {
	for _, r := range reservations {
		must(r.t, client.IgnoreNotFound(r.client.Delete(r.t.Context(), r.Unstructured)))
	}
}

func awaitGone(objects []object) {
	for _, o := range objects {
		o.await(name, gone)
	}
}

func TestEachInstanceIsSoldOnceThroughTwoReplicasThatAreKilled(t *testing.T) {
	m := newMarket(t)
	var replicas [2]*program.Daemon
	start := func(i int) {
		replicas[i] = m.replica("--capacity-inventory", m.file, "--replica-count=2", fmt.Sprint("--replica-index=", i),
			"--leader-elect-lease-duration=5s", "--leader-elect-renew-deadline=4s", "--leader-elect-retry-period=500ms")
	}
	// killOnSale kills both at the next claim of an instance, which is in the middle of a sale.
	killOnSale := func(cause func()) {
		var now capacityv1alpha1.InstanceList
		must(t, m.client.List(t.Context(), &now))
		events, err := m.client.Watch(t.Context(), &now, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: now.ResourceVersion, TimeoutSeconds: new(int64(120))}})
		must(t, err)
		defer events.Stop()
		killed := make(chan bool, 1)
		go func() {
			defer close(killed)
			for event := range events.ResultChan() {
				if i, ok := event.Object.(*capacityv1alpha1.Instance); ok && i.Status.Holder != nil {
					replicas[0].Stop(0)
					replicas[1].Stop(0)
					killed <- true
					return
				}
			}
		}()
		if cause(); !<-killed {
			t.Fatal("nothing was sold")
		}
		start(0)
		start(1)
	}
	start(0)
	start(1)
	m.awaitFree(marketStock)
	killOnSale(func() { m.rush(1) })
	winners := m.soldOut()
	m.rush(2)
	killOnSale(func() { giveBack(winners) })
	awaitGone(winners)
	m.soldOut()
	giveBack(m.reservations)
	awaitGone(m.reservations)
	m.awaitFree(marketStock)
}

// Without an election both decide, as a leader that was paused past its Lease would.
func TestEachInstanceIsSoldOnceByTwoLeaders(t *testing.T) {
	m := newMarket(t)
	m.serve()
	m.serve()
	m.awaitFree(marketStock)
	for round := range 2 {
		m.rush(round)
		winners := m.soldOut()
		giveBack(winners)
		awaitGone(winners)
	}
	m.soldOut()
	giveBack(m.reservations)
	awaitGone(m.reservations)
	m.awaitFree(marketStock)
}

package services

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	capacityv1alpha1 "github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/pkg/kcptest"
)

func counter(t testing.TB, name, label string) float64 {
	families, err := metrics.Registry.Gather()
	must(t, err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == name && metric.GetLabel()[0].GetValue() == label {
				return metric.GetCounter().GetValue()
			}
		}
	}
	return 0
}

// BenchmarkReservations has 200 tenants purchase at once, from a small stock and then from a large one.
func BenchmarkReservations(b *testing.B) {
	const tenants = 200
	s := newSeller(b, 0)
	buyers := make([]*place, tenants)
	buyers[0] = s.buyer()
	workqueue.ParallelizeUntil(b.Context(), 8, tenants-1, func(i int) { buyers[i+1] = s.buyer() })
	s.serve()
	conflicts := func() float64 { return counter(b, "bindery_capacity_ledger_writes_total", "conflict") }
	awaitStock := func(stock, free int) {
		// A large stock takes longer than one wait may.
		for step := 1000; step < stock; step += 1000 {
			kcptest.Eventually(b, func() error {
				if have, _ := strconv.Atoi(s.small.get("{.status.stock}")); have < step {
					return fmt.Errorf("the stock is %d", have)
				}
				return nil
			})
		}
		s.inventory().await("{.status.instances}", strconv.Itoa(stock))
		s.awaitFree(free)
	}
	for round, stock := range []int{2 * tenants, 10_000} {
		report := func(value float64, unit string) { b.ReportMetric(value, fmt.Sprintf("%s@%d", unit, stock)) }
		began := time.Now()
		s.stock(machines(stock)...)
		awaitStock(stock, stock-round*tenants)
		report(time.Since(began).Seconds(), "s-to-load")

		began, writes, lost := time.Now(), s.writes.Load(), conflicts()
		var group errgroup.Group
		for _, buyer := range buyers {
			group.Go(func() error { return purchaseAndWatch(b.Context(), buyer.client, fmt.Sprint("r", round)) })
		}
		must(b, group.Wait())
		report(tenants/time.Since(began).Seconds(), "reservations/s")
		free := stock - (round+1)*tenants
		s.awaitFree(free)
		report(float64(s.writes.Load()-writes)/tenants, "writes/reservation")
		report(conflicts()-lost, "conflicts")

		writes = s.writes.Load()
		s.stock(machines(stock + 1)...)
		awaitStock(stock+1, free+1)
		report(float64(s.writes.Load()-writes), "writes/added-line")
	}
}

func purchaseAndWatch(ctx context.Context, c client.WithWatch, name string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	r := &capacityv1alpha1.Reservation{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}, Spec: capacityv1alpha1.ReservationSpec{Offering: "small", Purchase: true},
	}
	if err := c.Create(ctx, r); err != nil {
		return err
	}
	events, err := c.Watch(ctx, &capacityv1alpha1.ReservationList{}, client.MatchingFields{"metadata.name": name}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: r.ResourceVersion}})
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		if r, ok := event.Object.(*capacityv1alpha1.Reservation); ok && r.Status.Phase == capacityv1alpha1.PhasePurchased {
			return nil
		}
	}
	return errors.New("the reservation was not purchased")
}

package allocator

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

func TestPlan(t *testing.T) {
	type ask struct {
		buyer    string
		count    int32
		purchase bool
	}
	for _, c := range []struct {
		why   string
		free  int
		setUp func(*planner)
		asks  []ask
		want  string
	}{
		{why: "in order of arrival", free: 3, asks: []ask{{"a", 2, false}, {"b", 2, false}}, want: "2 WaitingForStock"},
		{why: "one that cannot be filled is overtaken", free: 1, asks: []ask{{"a", 2, false}, {"b", 1, false}}, want: "WaitingForStock 1"},
		{why: "but not while stock is coming in", free: 1, setUp: func(s *planner) { s.inventoryUpToDate = false }, asks: []ask{{"a", 2, false}, {"b", 1, false}}, want: "WaitingForStock WaitingForStock"},
		{why: "above the stock", asks: []ask{{"a", 21, true}}, want: "ExceedsStock"},
		{why: "no failure from a file that was never read", setUp: func(s *planner) { s.stock, s.inventoryApplied = 0, false }, asks: []ask{{"a", 1, true}}, want: "WaitingForStock"},
		{why: "a bad file leaves a known stock in force", setUp: func(s *planner) { s.inventoryApplied = false }, asks: []ask{{"a", 21, true}}, want: "ExceedsStock"},
		{why: "unpaid holds are limited by default, and by buyer", free: 20, asks: []ask{{"a", 10, false}, {"a", 1, false}, {"a", 1, true}, {"b", 1, false}}, want: "10 LimitExceeded 1 1"},
		{why: "those who wait count", setUp: func(s *planner) { s.offering.Spec.PerTenant.Instances = new(int32(2)) }, asks: []ask{{"a", 2, true}, {"a", 1, true}}, want: "WaitingForStock LimitExceeded"},
		{why: "an interrupted sale keeps its claims", free: 1, setUp: func(s *planner) { s.claimed["0"] = make([]*v1alpha1.Instance, 2) }, asks: []ask{{"a", 3, true}}, want: "3"},
		{why: "no offering", setUp: func(s *planner) { s.offering = nil }, asks: []ask{{"a", 1, true}}, want: "UnknownOffering"},
	} {
		s := &planner{
			offering: &v1alpha1.Offering{}, stock: 20, free: make([]*v1alpha1.Instance, c.free), inventoryUpToDate: true, inventoryApplied: true,
			limitsOf: new(ledger.Ledger).LimitsOf, usage: map[string]ledger.Usage{}, claimed: map[string][]*v1alpha1.Instance{},
		}
		if c.setUp != nil {
			c.setUp(s)
		}
		var waiting []*v1alpha1.Transaction
		for i, a := range slices.Backward(c.asks) {
			waiting = append(waiting, &v1alpha1.Transaction{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i)}, Spec: v1alpha1.TransactionSpec{
				Buyer: v1alpha1.Buyer{Cluster: a.buyer}, Count: a.count, Purchase: a.purchase, ArrivedAt: metav1.NewMicroTime(time.Unix(int64(i), 0)),
			}})
		}
		var got []string
		for _, v := range s.plan(waiting) {
			got = append(got, cmp.Or(v.reason, strconv.Itoa(len(v.instances))))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %v, want %s", c.why, got, c.want)
		}
	}
}

func TestOnlyACleaningAfterTheReleaseCounts(t *testing.T) {
	at := func(second int64) *metav1.MicroTime { return new(metav1.NewMicroTime(time.Unix(second, 0))) }
	strict := &v1alpha1.Offering{Spec: v1alpha1.OfferingSpec{RequireCleaning: true}}
	for _, c := range []struct {
		why      string
		offering *v1alpha1.Offering
		used     bool
		cleaned  *metav1.MicroTime
		want     bool
	}{
		{"not asked for", &v1alpha1.Offering{}, true, nil, true},
		{"only held", strict, false, nil, true},
		{"no mark", strict, true, nil, false},
		{"an old mark", strict, true, at(9), false},
		{"a new mark", strict, true, at(11), true},
		{"a mark in the future", strict, true, at(21), false},
		{"nobody knows whether it is asked for", nil, true, nil, false},
	} {
		i := &v1alpha1.Instance{Spec: v1alpha1.InstanceSpec{CleanedAt: c.cleaned}, Status: v1alpha1.InstanceStatus{Used: c.used, ReleasedAt: at(10)}}
		if got, _ := isClean(i, c.offering, at(20).Time); got != c.want {
			t.Errorf("%s: clean is %t", c.why, got)
		}
	}
}

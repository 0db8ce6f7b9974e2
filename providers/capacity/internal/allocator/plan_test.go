package allocator

import (
	"slices"
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/api/capacity/v1alpha1"
	"github.com/bindery-kcp/bindery/providers/capacity/internal/ledger"
)

func hold(buyer string, count int32) v1alpha1.TransactionSpec {
	return v1alpha1.TransactionSpec{Buyer: v1alpha1.Buyer{Cluster: buyer}, Count: count}
}

func purchase(buyer string, count int32) v1alpha1.TransactionSpec {
	return v1alpha1.TransactionSpec{Buyer: v1alpha1.Buyer{Cluster: buyer}, Count: count, Purchase: true}
}

func TestPlan(t *testing.T) {
	type requests = []v1alpha1.TransactionSpec
	cases := map[string]struct {
		free     int
		setUp    func(*planner)
		requests requests
		// want has, for each request, the number of instances that it gets or the reason why it gets none.
		want []string
	}{
		"requests are filled in order of arrival": {
			free:     3,
			requests: requests{hold("a", 2), hold("b", 2)},
			want:     []string{"2", "WaitingForStock"},
		},
		"one that cannot be filled is overtaken": {
			free:     1,
			requests: requests{hold("a", 2), hold("b", 1)},
			want:     []string{"WaitingForStock", "1"},
		},
		"nothing is overtaken while the file is being applied": {
			free:     1,
			setUp:    func(p *planner) { p.inventoryUpToDate = false },
			requests: requests{hold("a", 2), hold("b", 1)},
			want:     []string{"WaitingForStock", "WaitingForStock"},
		},
		"more than the stock fails": {requests: requests{purchase("b", 21)}, want: []string{"ExceedsStock"}},
		"a file that was never applied fails nothing": {
			setUp:    func(p *planner) { p.stock, p.inventoryApplied = 0, false },
			requests: requests{purchase("a", 1)},
			want:     []string{"WaitingForStock"},
		},
		"an invalid file leaves a known stock in force": {
			setUp:    func(p *planner) { p.inventoryApplied = false },
			requests: requests{purchase("a", 21)},
			want:     []string{"ExceedsStock"},
		},
		"unpaid holds are limited by default, for each buyer": {
			free:     20,
			requests: requests{hold("a", 10), hold("a", 1), purchase("a", 1), hold("b", 1)},
			want:     []string{"10", "LimitExceeded", "1", "1"},
		},
		"a waiting request counts against the limit": {
			setUp:    func(p *planner) { p.offering.Spec.PerTenant.Instances = new(int32(2)) },
			requests: requests{purchase("a", 2), purchase("a", 1)},
			want:     []string{"WaitingForStock", "LimitExceeded"},
		},
		"an interrupted grant keeps its claims": {
			free:     1,
			setUp:    func(p *planner) { p.claimed["0"] = make([]*v1alpha1.Instance, 2) },
			requests: requests{purchase("a", 3)},
			want:     []string{"3"},
		},
		"an unknown offering fails": {
			setUp:    func(p *planner) { p.offering = nil },
			requests: requests{purchase("a", 1)},
			want:     []string{"UnknownOffering"},
		},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			p := &planner{
				offering:          &v1alpha1.Offering{},
				stock:             20,
				free:              make([]*v1alpha1.Instance, tc.free),
				inventoryUpToDate: true,
				inventoryApplied:  true,
				limitsOf:          new(ledger.Ledger).LimitsOf,
				usage:             map[string]ledger.Usage{},
				claimed:           map[string][]*v1alpha1.Instance{},
			}
			if tc.setUp != nil {
				tc.setUp(p)
			}
			var waiting []*v1alpha1.Transaction
			for i, spec := range slices.Backward(tc.requests) {
				spec.ArrivedAt = metav1.NewMicroTime(time.Unix(int64(i), 0))
				waiting = append(waiting, &v1alpha1.Transaction{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i)}, Spec: spec})
			}

			var got []string
			for _, d := range p.plan(waiting) {
				if d.instances == nil {
					got = append(got, d.reason)
				} else {
					got = append(got, strconv.Itoa(len(d.instances)))
				}
			}
			checkEqual(t, "decisions", tc.want, got)
		})
	}
}

func TestIsClean(t *testing.T) {
	at := func(second int64) *metav1.MicroTime { return new(metav1.NewMicroTime(time.Unix(second, 0))) }
	released, now := at(10), at(20).Time
	strict := &v1alpha1.Offering{Spec: v1alpha1.OfferingSpec{RequireCleaning: true}}

	cases := map[string]struct {
		offering  *v1alpha1.Offering
		used      bool
		cleanedAt *metav1.MicroTime
		want      bool
	}{
		"cleaning is not required":          {offering: &v1alpha1.Offering{}, used: true, want: true},
		"it was only held":                  {offering: strict, want: true},
		"it was never cleaned":              {offering: strict, used: true},
		"it was cleaned before the release": {offering: strict, used: true, cleanedAt: at(9)},
		"it was cleaned after the release":  {offering: strict, used: true, cleanedAt: at(11), want: true},
		"the cleaning is in the future":     {offering: strict, used: true, cleanedAt: at(21)},
		"the Offering is missing":           {used: true},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			i := &v1alpha1.Instance{
				Spec:   v1alpha1.InstanceSpec{CleanedAt: tc.cleanedAt},
				Status: v1alpha1.InstanceStatus{Used: tc.used, ReleasedAt: released},
			}
			got, _ := isClean(i, tc.offering, now)
			checkEqual(t, "clean", tc.want, got)
		})
	}
}

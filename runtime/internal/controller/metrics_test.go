package controller

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/runtime/internal/tenant"
)

func TestWindowCounterForgetsAfterTwoWindows(t *testing.T) {
	var counted windowCounter
	const last = math.MaxUint16
	for _, now := range []uint16{last - 1, last, last, 0} {
		counted.increment(now)
	}
	if got := []uint64{counted.recent(0), counted.recent(1), counted.recent(2)}; !slices.Equal(got, []uint64{3, 1, 0}) {
		t.Errorf("got %v", got)
	}
}

func TestOnlyTheTopTenantsHaveSeries(t *testing.T) {
	c := &controller{subscriptions: map[multicluster.ClusterName]*tenantSubscription{}}
	for i := range 100 {
		m := &tenantSubscription{tenant: &tenant.Tenant{Identity: tenant.Identity{Path: logicalcluster.NewPath(fmt.Sprint(i))}}}
		for range i {
			m.reconciles.increment(currentWindow())
		}
		c.subscriptions[multicluster.ClusterName(fmt.Sprint(i))] = m
	}
	var paths []string
	c.reportTop(reconcilesOf)(func(_ float64, labels ...string) { paths = append(paths, labels[2]) })
	if got := strings.Join(paths, " "); got != "99 98 97 96 95 94 93 92 91 90" {
		t.Errorf("got %s", got)
	}
}

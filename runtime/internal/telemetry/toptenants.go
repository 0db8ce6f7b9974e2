package telemetry

import (
	"cmp"
	"slices"
)

// maxTopTenants is the number of tenants that get series of their own. A series for every tenant would overload Prometheus.
const maxTopTenants = 10

// TopTenants holds the tenants with the highest values of those that it was offered, highest first.
type TopTenants []TenantValue

// A TenantValue is one tenant's value of a gauge.
type TenantValue struct {
	Workspace string
	Value     float64
}

// Offer adds a tenant if its value is above 0 and among the highest.
func (top *TopTenants) Offer(workspace string, value float64) {
	if value <= 0 {
		return
	}
	candidate := TenantValue{Workspace: workspace, Value: value}
	position, _ := slices.BinarySearchFunc(*top, candidate, byValueDescending)
	grown := slices.Insert(*top, position, candidate)
	*top = grown[:min(len(grown), maxTopTenants)]
}

// byValueDescending breaks ties by name, so that the same tenants have series in every scrape.
func byValueDescending(a, b TenantValue) int {
	return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(a.Workspace, b.Workspace))
}

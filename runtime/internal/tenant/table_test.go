package tenant

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/kcp-dev/logicalcluster/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/runtime/internal/async"
	"github.com/bindery-kcp/bindery/runtime/internal/election"
	"github.com/bindery-kcp/bindery/runtime/internal/endpoint"
	"github.com/bindery-kcp/bindery/runtime/internal/test/fakekcp"
)

// subscribe writes the events of a table into a journal.
func subscribe(table *Table, export string) *fakekcp.Journal {
	names := map[EventType]string{Engaged: "engaged", GrantsChanged: "grants", PathChecked: "checked", FenceChanged: "fence", Disengaged: "disengaged"}
	events := &fakekcp.Journal{}
	table.Subscribe(export, &async.Group{}, func(e Event) { events.Addf("%s %s", names[e.Type], e.Tenant.Path) })
	return events
}

func newTable() *Table {
	fence := election.NewFence(func(*election.Fence) {})
	return &Table{FenceOf: func(logicalcluster.Name) *election.Fence { return fence }}
}

func observed(e *endpoint.Endpoint, cluster logicalcluster.Name, path, schemas string) Observation {
	return Observation{Endpoint: e, Cluster: cluster, Path: logicalcluster.NewPath(path), PathKnown: true, Grants: &Grants{Schemas: schemas}}
}

func TestTableEvents(t *testing.T) {
	east := &endpoint.Endpoint{Address: endpoint.Address{Export: "widgets"}}
	west := &endpoint.Endpoint{Address: endpoint.Address{Export: "widgets"}}
	otherExport := &endpoint.Endpoint{Address: endpoint.Address{Export: "gadgets"}}
	for reason, c := range map[string]struct {
		change       func(*Table)
		want         []string
		wantEndpoint *endpoint.Endpoint
	}{
		"the same observation again is no event": {
			change:       func(table *Table) { table.Put(observed(east, "a", "root:a", "v1")) },
			wantEndpoint: east,
		},
		"new grants keep the tenant": {
			change:       func(table *Table) { table.Put(observed(east, "a", "root:a", "v2")) },
			want:         []string{"grants root:a"},
			wantEndpoint: east,
		},
		"a new path makes a new tenant": {
			change:       func(table *Table) { table.Put(observed(east, "a", "root:moved", "v1")) },
			want:         []string{"disengaged root:a", "engaged root:moved"},
			wantEndpoint: east,
		},
		"a tenant that is removed is gone": {
			change: func(table *Table) { table.Remove(east, "a") },
			want:   []string{"disengaged root:a"},
		},
		"another endpoint cannot remove it": {
			change:       func(table *Table) { table.Remove(west, "a") },
			wantEndpoint: east,
		},
		"a tenant that appears on its new shard first is not lost": {
			change: func(table *Table) {
				table.Put(observed(west, "a", "root:a", "v1"))
				table.Remove(east, "a")
			},
			want:         []string{"disengaged root:a", "engaged root:a"},
			wantEndpoint: west,
		},
		"a fallback that has gone is not engaged": {
			change: func(table *Table) {
				table.Put(observed(west, "a", "root:a", "v1"))
				table.Remove(west, "a")
				table.Remove(east, "a")
			},
			want: []string{"disengaged root:a"},
		},
		"another export's tenant is not the subscriber's concern": {
			change:       func(table *Table) { table.Put(observed(otherExport, "a", "root:a", "v1")) },
			wantEndpoint: east,
		},
		"a fence concerns its own tenants only": {
			change: func(table *Table) {
				table.NotifyFenceChanged(election.NewFence(nil))
				table.NotifyFenceChanged(table.FenceOf("a"))
			},
			want:         []string{"fence root:a"},
			wantEndpoint: east,
		},
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				table := newTable()
				table.Put(observed(east, "a", "root:a", "v1"))
				original := table.Get("widgets#a")
				events := subscribe(table, "widgets")
				events.Expect(t, "engaged root:a")

				c.change(table)
				events.Expect(t, c.want...)
				current := table.Get("widgets#a")
				if (current == nil) != (c.wantEndpoint == nil) || (current != nil && current.Endpoint != c.wantEndpoint) {
					t.Errorf("the tenant is now %+v", current)
				}
				if replaced := current != original; errors.Is(original.Err(), multicluster.ErrClusterNotFound) != replaced {
					t.Errorf("the original tenant has the error %v", original.Err())
				}
			})
		})
	}
}

func TestARecreatedWorkspaceKeepsItsPathWhenTheOldOneGoes(t *testing.T) {
	table, e := newTable(), &endpoint.Endpoint{Address: endpoint.Address{Export: "widgets"}}
	for _, cluster := range []logicalcluster.Name{"old", "new"} {
		confirmed := observed(e, cluster, "root:a", "")
		confirmed.Trust = kcpapi.PathConfirmed
		table.Put(confirmed)
	}
	table.Remove(e, "old")
	if got := table.GetByPath("widgets", logicalcluster.NewPath("root:a")); got == nil || got.Cluster != "new" {
		t.Errorf("got %+v", got)
	}
}

func TestMatchesFilter(t *testing.T) {
	all := Filter{Paths: func(string) bool { return true }}
	none := Filter{Paths: func(string) bool { return false }}
	for reason, c := range map[string]struct {
		pathKnown bool
		filter    Filter
		want      bool
	}{
		"without a filter, the path does not matter": {want: true},
		"the filter accepts":                         {pathKnown: true, filter: all, want: true},
		"the filter refuses":                         {pathKnown: true, filter: none},
		"no filter accepts an unknown path":          {filter: all},
		"a cluster ID needs no path":                 {filter: Filter{Paths: none.Paths, Clusters: map[logicalcluster.Name]bool{"a": true}}, want: true},
		"a cluster ID excludes":                      {pathKnown: true, filter: Filter{Paths: all.Paths, Clusters: map[logicalcluster.Name]bool{"a": false}}},
	} {
		id := Identity{Cluster: "a", PathKnown: c.pathKnown}
		if got := id.MatchesFilter(c.filter); got != c.want {
			t.Errorf("%s: got %t", reason, got)
		}
	}
}

func TestCheckClaim(t *testing.T) {
	grants := Grants{RequestedClaims: "configmaps,secrets,widgets.example.com", ClaimsInForce: "configmaps"}
	for resource, wantForbidden := range map[string]bool{
		"configmaps":          false,
		"secrets":             true,
		"widgets.example.com": true,
		"widgets":             false, // It is another resource, which is not claimed.
	} {
		if err := grants.CheckClaim(schema.ParseGroupResource(resource)); apierrors.IsForbidden(err) != wantForbidden {
			t.Errorf("%s: got %v", resource, err)
		}
	}
}

package fleet

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/survey"
)

func binding(export, cluster, path string) *Item {
	return &Item{
		Source:  Source{Export: export, Resource: Bindings},
		Key:     Key{Cluster: logicalcluster.Name(cluster), Name: export},
		Binding: &Binding{Path: path, State: survey.Bound},
	}
}

// widget returns an object that is ready if reason is empty.
func widget(export, cluster, name, reason string) *Item {
	return &Item{
		Source:    Source{Export: export, Resource: schema.GroupResource{Resource: "widgets"}},
		Key:       Key{Cluster: logicalcluster.Name(cluster), Name: name},
		Readiness: survey.Readiness{IsReady: reason == "", Reason: reason},
	}
}

func allPages(x *Index, q Query) []Row {
	var rows []Row
	for {
		page := x.List(q)
		for _, row := range page.Rows {
			rows = append(rows, *row)
			q.After = row
		}
		if !page.HasNext {
			return rows
		}
	}
}

// rowsByCounting works out a list from all items, without an Index.
func rowsByCounting(items []*Item, q Query) []Row {
	counts := map[logicalcluster.Name]Counts{}
	for _, item := range items {
		if q.Export == AllExports || q.Export == item.Export {
			ofTenant := counts[item.Cluster]
			ofTenant.add(item, 1)
			counts[item.Cluster] = ofTenant
		}
	}
	var rows []Row
	for cluster, ofTenant := range counts {
		if ofTenant.Bindings > 0 && (ofTenant.HasProblem() || !q.OnlyProblems) {
			rows = append(rows, Row{Cluster: cluster, Path: "root:" + cluster.String(), Counts: ofTenant})
		}
	}
	slices.SortFunc(rows, func(a, b Row) int { return q.Order.compare(&a, &b) })
	return rows
}

func TestListsAgreeWithCountingAfterRandomChanges(t *testing.T) {
	type identity struct {
		Source
		Key
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	x, present := NewIndex(), map[identity]*Item{}

	for step := range 3000 {
		export, cluster := pick("a", "b"), fmt.Sprint("c", random.IntN(12))
		item := widget(export, cluster, pick("x", "y"), pick("", "", "Failed", "Waiting"))
		if random.IntN(3) == 0 {
			item = binding(export, cluster, "root:"+cluster)
		}
		if random.IntN(5) < 2 {
			x.Remove(item.Source, item.Key)
			delete(present, identity{item.Source, item.Key})
		} else {
			x.Put(item)
			present[identity{item.Source, item.Key}] = item
		}

		q := Query{
			Search:       pick("", "ROOT:c"),
			Export:       pick(AllExports, "a", "b"),
			OnlyProblems: random.IntN(2) == 0,
			Order:        Orders[random.IntN(len(Orders))],
			Limit:        5,
		}
		want := rowsByCounting(slices.Collect(maps.Values(present)), q)
		if got := allPages(x, q); !slices.Equal(got, want) || x.List(q).Total != len(want) {
			t.Fatalf("after step %d, %+v lists %v, want %v", step, q, got, want)
		}
	}

	for id := range present {
		x.KeepOnly(id.Source, sets.New[Key]())
	}
	if x.Summary(AllExports) != (Summary{}) || len(x.tenants)+len(x.pathless)+len(x.reasons.byName)+x.lists.terms.Len() > 0 {
		t.Errorf("an emptied index keeps something: %+v", x)
	}
}

func TestSearch(t *testing.T) {
	x := NewIndex()
	x.Put(binding("a", "1x4", "root:Customers:acme"))
	x.Put(binding("a", "9p3", ""))
	for search, want := range map[string]int{"acme": 1, "customers:a": 1, "1x": 1, "9p": 1, "cme": 0, "initech": 0} {
		if got := x.List(Query{Search: search, Limit: 10}).Total; got != want {
			t.Errorf("%q finds %d tenants, want %d", search, got, want)
		}
	}

	x.setPath("9p3", "root:initech")
	if x.List(Query{Search: "initech", Limit: 10}).Total != 1 {
		t.Error("a path that was looked up is not found")
	}
	for i := range MaxMatches {
		x.Put(binding("a", fmt.Sprint("c", i), fmt.Sprint("root:t", i)))
	}
	if page := x.List(Query{Search: "root", Limit: 10}); !page.IsCutOff || page.Total != MaxMatches {
		t.Errorf("a wide search gives %+v", page)
	}
}

func TestCommonestReasons(t *testing.T) {
	x := NewIndex()
	for name, reason := range map[string]string{"a": "Waiting", "b": "Waiting", "c": "Failed", "d": "Rare", "e": "Waiting"} {
		x.Put(widget("a", "c", name, reason))
	}
	x.Put(widget("a", "c", "e", ""))
	if got, want := x.CommonestReasons(2), []Reason{{"Waiting", 2}, {"Failed", 1}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

package console

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"

	"github.com/bindery-kcp/bindery/internal/steering"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/fleet"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

const tenantsPerPage = 50

type searchForm struct {
	Action  string
	Text    string
	Choices []choice
}

type choice struct {
	Label   string
	Name    string
	Options []option
}

type option struct {
	Value      string
	Label      string
	IsSelected bool
}

func (c *Console) tenants(r *http.Request) *page {
	params := r.URL.Query()
	query := queryOf(params)
	found := c.index.List(query)
	pauses := c.pauses()

	s := section{Columns: []string{"Tenant", "State", "Bindings", "Objects", "Not ready", "Cluster ID"}}
	for _, row := range found.Rows {
		s.Rows = append(s.Rows, []cell{
			linked(row.Path, c.tenantLink(row.Cluster)),
			stateOfTenant(row, c.countPausedBindings(pauses, row.Cluster, query.Export)),
			number(row.Bindings),
			number(row.Objects),
			problems(row.NotReady),
			code(row.Cluster.String()),
		})
	}
	c.describeList(&s, query, found)

	params.Del("after")
	if query.After != nil {
		s.Links = append(s.Links, linked("First page", c.link("tenants")+"?"+params.Encode()))
	}
	if found.HasNext {
		last := found.Rows[len(found.Rows)-1]
		params.Set("after", fmt.Sprintf("%d %d %s %s", last.NotReady, last.Objects, last.Cluster, last.Path))
		s.Links = append(s.Links, linked("Next page", c.link("tenants")+"?"+params.Encode()))
	}
	return &page{Title: "Tenants", tab: c.link("tenants"), Search: c.searchFormFor(query), Sections: []section{s}}
}

// queryOf takes a value that it does not know for the default.
func queryOf(params url.Values) fleet.Query {
	query := fleet.Query{
		Search:       strings.TrimPrefix(strings.TrimSpace(params.Get("q")), ":"),
		Export:       params.Get("export"),
		OnlyProblems: params.Get("show") == "problems",
		Order:        fleet.Order(params.Get("sort")),
		Limit:        tenantsPerPage,
	}
	if !slices.Contains(fleet.Orders, query.Order) {
		query.Order = fleet.ByNotReady
	}
	if after := strings.SplitN(params.Get("after"), " ", 4); len(after) == 4 {
		query.After = &fleet.Row{Cluster: logicalcluster.Name(after[2]), Path: after[3]}
		query.After.NotReady, _ = strconv.Atoi(after[0])
		query.After.Objects, _ = strconv.Atoi(after[1])
	}
	return query
}

func (c *Console) describeList(s *section, query fleet.Query, found fleet.Page) {
	switch {
	case found.IsCutOff:
		s.Text = fmt.Sprintf("More than %d tenants match the search, and only those are considered. Type more of the name.", fleet.MaxMatches)
	case found.Total == 1:
		s.Text = "1 tenant."
	case found.Total > 0:
		s.Text = fmt.Sprintf("%d tenants.", found.Total)
	case len(c.fleet.Gaps()) > 0:
		s.Text = unknown
	case query.Search != "":
		s.Text = "No tenant matches. Search for the start of a path, of a name in it, or of a cluster ID."
	case query.OnlyProblems:
		s.Text = "No tenant has a problem."
	case query.Export != fleet.AllExports:
		s.Text = "No workspace binds this export. Choose another one."
	default:
		s.Text = "No workspace has bound an export yet. In a tenant's workspace, run:"
		s.Commands = []string{fmt.Sprintf("%s bind %s:EXPORT", c.Program, c.Workspace.Path)}
	}
}

func (c *Console) searchFormFor(query fleet.Query) *searchForm {
	exports := []option{{Label: "All exports"}}
	for _, export := range c.fleet.Exports() {
		exports = append(exports, option{Value: export.Name, Label: export.Name, IsSelected: export.Name == query.Export})
	}
	order := func(value fleet.Order, label string) option {
		return option{Value: string(value), Label: label, IsSelected: value == query.Order}
	}
	return &searchForm{Action: c.link("tenants"), Text: query.Search, Choices: []choice{
		{Label: "Export", Name: "export", Options: exports},
		{Label: "Show", Name: "show", Options: []option{
			{Label: "All tenants"},
			{Value: "problems", Label: "With problems", IsSelected: query.OnlyProblems},
		}},
		{Label: "Sort by", Name: "sort", Options: []option{
			order(fleet.ByNotReady, "Most not ready"),
			order(fleet.ByObjects, "Most objects"),
			order(fleet.ByPath, "Path"),
		}},
	}}
}

// pauses returns those of each export that has any.
func (c *Console) pauses() map[string]steering.Pauses {
	byExport := map[string]steering.Pauses{}
	for _, export := range c.fleet.Exports() {
		if pauses := steering.PausesOf(export); !pauses.IsEmpty() {
			byExport[export.Name] = pauses
		}
	}
	return byExport
}

// countPausedBindings counts the exports in which a tenant is paused. inExport is one export, or fleet.AllExports.
func (c *Console) countPausedBindings(pauses map[string]steering.Pauses, cluster logicalcluster.Name, inExport string) int {
	count := 0
	for export, ofExport := range pauses {
		isSelected := inExport == fleet.AllExports || inExport == export
		if isSelected && ofExport.Covers(cluster) && c.index.Binds(cluster, export) {
			count++
		}
	}
	return count
}

func stateOfTenant(row *fleet.Row, pausedBindings int) cell {
	if pausedBindings >= row.Bindings {
		return stated("Paused", provider.StateBusy)
	}
	state := stated("Ready", provider.StateGood)
	if row.BindingProblems > 0 {
		state = stated("Binding incomplete", provider.StateBad)
	} else if row.NotReady > 0 {
		state = stated("Not ready", provider.StateBad)
	}
	if pausedBindings > 0 {
		state.Text += ", partly paused"
	}
	return state
}

package console

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/records"
	"github.com/bindery-kcp/bindery/internal/steering"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/fleet"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

// recordsPeriod is how often the records of a tenant's limits and placements are read.
const recordsPeriod = 10 * time.Second

func (c *Console) tenant(r *http.Request) *page {
	cluster := logicalcluster.Name(r.PathValue("cluster"))
	row, items := c.index.Tenant(cluster)
	if row == nil {
		return notFound("This workspace binds none of the exports. It may have left, or its shard may be out of sight.")
	}
	slices.SortFunc(items, compareItems)
	pauses := c.pauses()
	p := &page{
		Title:    row.Path,
		Subtitle: "Cluster ID " + cluster.String(),
		Status:   stateOfTenant(row, c.countPausedBindings(pauses, cluster, fleet.AllExports)),
		Parents:  []cell{linked("Tenants", c.link("tenants"))},
		tab:      c.link("tenants"),
	}
	p.add(c.objectsSection(items))
	p.add(c.bindingsSection(items, pauses))
	c.addUsage(p, cluster, items)
	p.add(section{Title: "Commands", Commands: c.commandsFor(cluster, items[0].Export, pauses)})
	return p
}

// commandsFor returns those for a tenant, with a "resume" for each pause that covers it. someExport is one that it binds.
func (c *Console) commandsFor(cluster logicalcluster.Name, someExport string, pauses map[string]steering.Pauses) []string {
	// kcp chooses the cluster ID, whereas the tenant may have chosen its path.
	flag := " --tenant " + terminal.ShellWord(cluster.String())
	commands := []string{c.command("kubeconfig --export " + someExport + flag), c.command("reconcile" + flag)}

	ownPause := "pause"
	for _, export := range slices.Sorted(maps.Keys(pauses)) {
		if _, hasOwn := pauses[export].Tenants[cluster]; hasOwn {
			ownPause = "resume"
		}
		if pauses[export].All != nil && c.index.Binds(cluster, export) {
			commands = append(commands, c.command("resume --export "+export))
		}
	}
	return append(commands, c.command(ownPause+flag))
}

// compareItems puts the objects that are not ready first.
func compareItems(a, b *fleet.Item) int {
	if a.IsReady != b.IsReady {
		if a.IsReady {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(a.Export, b.Export), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func (c *Console) objectsSection(items []*fleet.Item) section {
	s := section{Title: "Objects", Columns: []string{"Name", "Kind", "State", "Age", "Message"}}
	for _, item := range items {
		if item.Binding != nil || len(s.Rows) > maxRows {
			continue
		}
		href := c.link("tenants", item.Cluster.String(), item.Export, item.Resource.String(), item.Name)
		if item.Namespace != "" {
			href += "?namespace=" + url.QueryEscape(item.Namespace)
		}
		name := linked(path.Join(item.Namespace, item.Name), href)
		s.Rows = append(s.Rows, []cell{name, text(item.Kind), stateOfObject(item.Readiness), text(age(item.CreatedAt)), prose(item.Message)})
	}
	if len(s.Rows) == 0 {
		s.Text = "This tenant has created no object yet."
	}
	return s
}

func stateOfObject(readiness survey.Readiness) cell {
	switch {
	case readiness.IsReady:
		return stated("Ready", provider.StateGood)
	case slices.Contains([]string{"NotReconciled", "Progressing", "Finalizing", "Terminating", "PausedByProvider", "Paused"}, readiness.Reason):
		return stated(readiness.Reason, provider.StateBusy)
	default:
		return stated(readiness.Reason, provider.StateBad)
	}
}

func (c *Console) bindingsSection(items []*fleet.Item, pauses map[string]steering.Pauses) section {
	claims := map[string][]string{}
	for _, export := range c.fleet.Exports() {
		for _, claim := range export.Spec.PermissionClaims {
			claims[export.Name] = append(claims[export.Name], schema.GroupResource{Group: claim.Group, Resource: claim.Resource}.String())
		}
	}

	s := section{Title: "Bindings", Columns: []string{"Export", "State", "Shard", "Claims"}}
	for _, item := range items {
		b := item.Binding
		if b == nil {
			continue
		}
		state := stated(string(b.State), provider.StateBusy)
		switch {
		case b.State == survey.Stuck:
			state = stated("Stuck: "+b.Message, provider.StateBad)
		case pauses[item.Export].Covers(item.Cluster):
			state.Text += ", paused"
		case b.State == survey.Bound:
			state.State = provider.StateGood
		}
		accepted := prose("None")
		if len(b.ClaimsNotAccepted) > 0 {
			accepted = stated("Not accepted: "+strings.Join(b.ClaimsNotAccepted, ", "), provider.StateBad)
		} else if len(claims[item.Export]) > 0 {
			accepted = prose("Accepted: " + strings.Join(claims[item.Export], ", "))
		}
		s.Rows = append(s.Rows, []cell{text(item.Export), state, code(kcpapi.HostOf(item.URL)), accepted})
	}
	return s
}

func (c *Console) addUsage(p *page, cluster logicalcluster.Name, items []*fleet.Item) {
	counts := map[records.LimitKey]int{}
	for _, item := range items {
		if item.Binding == nil {
			kind := schema.GroupKind{Group: item.Resource.Group, Kind: item.Kind}
			counts[records.LimitKey{Export: item.Export, Kind: kind.String(), Cluster: cluster}]++
		}
	}
	if len(counts) == 0 {
		return
	}
	stored := read(c.reads, "records/"+cluster.String(), recordsPeriod, func(ctx context.Context) (records.Snapshot, error) {
		return records.Read(ctx, c.Workspace, c.Namespace, cluster)
	})
	p.note("the tenant's limits", stored.err, stored.at)

	s := section{Title: "Usage", Columns: []string{"Kind", "Export", "Objects", "Limit"}}
	byName := func(a, b records.LimitKey) int {
		return cmp.Or(cmp.Compare(a.Export, b.Export), cmp.Compare(a.Kind, b.Kind))
	}
	for _, key := range slices.SortedFunc(maps.Keys(counts), byName) {
		limit, hasLimit := stored.value.LimitOf(key)
		var use cell
		if hasLimit {
			use = useOfLimit(counts[key], limit.Limit)
		} else if !stored.at.IsZero() {
			use = text("None")
		}
		s.Rows = append(s.Rows, []cell{text(key.Kind), text(key.Export), number(counts[key]), use})
	}
	p.add(s)
}

func useOfLimit(objects, limit int) cell {
	use := provider.Cell{Text: fmt.Sprintf("%d of %d", objects, limit), Done: min(objects, limit), Total: limit, State: provider.StateGood}
	if objects > limit {
		use.Text += ", over the limit"
		use.State = provider.StateBad
	}
	return cell{Cell: use}
}

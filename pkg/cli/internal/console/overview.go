package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/bindery-kcp/bindery/internal/backendreport"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/leases"
	"github.com/bindery-kcp/bindery/internal/orphan"
	"github.com/bindery-kcp/bindery/internal/steering"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/doctor"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/fleet"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

const (
	maxReasons        = 6
	maxResumeCommands = 5
	// doctorPeriod is long, because "doctor" lists every object.
	doctorPeriod = time.Minute
)

func (c *Console) overview(*http.Request) *page {
	all := c.index.Summary(fleet.AllExports)
	withProblems := problems(all.TenantsWithProblems)
	withProblems.Href = c.link("tenants") + "?show=problems"
	p := &page{
		Title: "Overview",
		tab:   c.Path(),
		Tiles: []tile{
			{"Tenants", linked(strconv.Itoa(all.Tenants), c.link("tenants"))},
			{"Tenants with problems", withProblems},
			{"Objects ready", number(all.Objects - all.NotReady)},
			{"Objects not ready", problems(all.NotReady)},
		},
	}
	exports, gaps := c.fleet.Exports(), c.fleet.Gaps()
	p.add(c.exportsSection(exports, gaps))
	c.addPauses(p, exports)
	p.add(c.reasonsSection(gaps))
	p.add(c.shardsSection(exports, gaps))
	c.addBackends(p)
	c.addReplicas(p)
	c.addOrphans(p)
	c.addFindings(p)
	return p
}

// stateOfGaps returns the state of whatever the given gaps are in.
func stateOfGaps(gaps []fleet.Gap, isOurs func(fleet.Gap) bool) cell {
	state := stated("Reachable", provider.StateGood)
	for _, gap := range gaps {
		if isOurs(gap) && !errors.Is(gap.Err, fleet.ErrLoading) {
			return stated("Cannot be read", provider.StateBad)
		}
		if isOurs(gap) {
			state = stated("Loading", provider.StateBusy)
		}
	}
	return state
}

func (c *Console) exportsSection(exports []*survey.Export, gaps []fleet.Gap) section {
	s := section{Title: "Exports", Columns: []string{"Export", "State", "Tenants", "Ready", "Not ready"}}
	for _, export := range exports {
		summary := c.index.Summary(export.Name)
		isOfExport := func(gap fleet.Gap) bool { return gap.Export == export.Name }
		state := stateOfGaps(gaps, isOfExport)
		if steering.PausesOf(export).All != nil {
			state = stated("Paused", provider.StateBusy)
		}
		ready := provider.Cell{Text: "No objects"}
		if slices.ContainsFunc(gaps, isOfExport) {
			ready.Text = "Unknown"
		}
		if summary.Objects > 0 {
			ready = provider.Cell{Done: summary.Objects - summary.NotReady, Total: summary.Objects, State: provider.StateGood}
			ready.Text = fmt.Sprintf("%d of %d", ready.Done, ready.Total)
		}
		name := linked(export.Name, c.link("tenants")+"?export="+url.QueryEscape(export.Name))
		s.Rows = append(s.Rows, []cell{name, state, number(summary.Tenants), {Cell: ready}, problems(summary.NotReady)})
	}
	if len(exports) == 0 && len(gaps) > 0 {
		s.Text = unknown
	} else if len(exports) == 0 {
		s.Text = "This workspace has no export. If it is the right one, start the service, which publishes its exports:"
		s.Commands = []string{c.command("serve")}
	}
	return s
}

func (c *Console) addPauses(p *page, exports []*survey.Export) {
	s := section{
		Title:   "Pauses",
		Text:    "No object of these tenants is reconciled, and their deletions wait.",
		Columns: []string{"Export", "Paused", "For", "Note"},
	}
	for _, export := range exports {
		for _, pause := range survey.PausesOf(export) {
			subject := text(pause.Subject())
			if pause.Cluster != "" {
				subject.Href = c.link("tenants", pause.Cluster)
			}
			if len(s.Commands) < maxResumeCommands {
				s.Commands = append(s.Commands, c.command("resume "+pause.ResumeFlags(export.Name)))
			}
			s.Rows = append(s.Rows, []cell{text(export.Name), subject, text(age(pause.Since)), prose(pause.Note)})
		}
	}
	if len(s.Rows) > 0 {
		p.add(s)
	}
}

func (c *Console) reasonsSection(gaps []fleet.Gap) section {
	s := section{Title: "Why objects are not ready", Columns: []string{"Reason", "Objects"}, IsHalf: true}
	for _, reason := range c.index.CommonestReasons(maxReasons) {
		s.Rows = append(s.Rows, []cell{text(reason.Name), number(reason.Objects)})
	}
	switch {
	case len(s.Rows) > 0:
		s.Links = []cell{linked("See the tenants with problems", c.link("tenants")+"?show=problems")}
	case len(gaps) > 0:
		s.Text = unknown
	default:
		s.Text = "Every object is ready."
	}
	return s
}

func (c *Console) shardsSection(exports []*survey.Export, gaps []fleet.Gap) section {
	bindings := map[string]int{}
	for _, export := range exports {
		for _, endpoint := range export.Endpoints {
			bindings[kcpapi.HostOf(endpoint.URL)] += c.index.Size(fleet.Source{Export: export.Name, URL: endpoint.URL, Resource: fleet.Bindings})
		}
	}
	s := section{Title: "Shards", Columns: []string{"Shard", "State", "Bindings"}, IsHalf: true}
	for _, host := range slices.Sorted(maps.Keys(bindings)) {
		state := stateOfGaps(gaps, func(gap fleet.Gap) bool { return kcpapi.HostOf(gap.URL) == host })
		s.Rows = append(s.Rows, []cell{code(host), state, number(bindings[host])})
	}
	if len(s.Rows) == 0 && len(gaps) > 0 {
		s.Text = unknown
	} else if len(s.Rows) == 0 {
		s.Text = "A shard appears once a workspace on it binds an export."
	}
	return s
}

func (c *Console) addBackends(p *page) {
	reports := read(c.reads, "backends", pollPeriod, func(ctx context.Context) ([]backendreport.Report, error) {
		return backendreport.List(ctx, c.Workspace, c.Namespace)
	})
	p.note("the backends", reports.err, reports.at)
	s := section{Title: "Backends", Columns: []string{"Backend", "State", "Reported", "Detail"}, IsHalf: true}
	for _, b := range reports.value {
		state := stated("Up", provider.StateGood)
		if b.Error != "" {
			state = stated("Down", provider.StateBad)
		} else if b.Cordoned {
			state = stated("Cordoned", provider.StateBusy)
		}
		s.Rows = append(s.Rows, []cell{text(b.Name), state, text(age(b.CheckedAt) + " ago"), prose(cmp.Or(b.Error, b.Labels))})
	}
	if len(s.Rows) == 0 && reports.err == nil {
		s.Text = "The leader reports none. To run workloads in a cluster, give \"serve\" a --backend."
	}
	p.add(s)
}

func (c *Console) addReplicas(p *page) {
	found := read(c.reads, "leases", pollPeriod, c.Leases)
	p.note("the Leases", found.err, found.at)
	s := section{Title: "Replicas", Columns: []string{"Lease", "State", "Holder"}, IsHalf: true}
	for _, lease := range found.value {
		s.Rows = append(s.Rows, leaseRow(lease))
	}
	if len(s.Rows) == 0 && found.err == nil {
		s.Text = "There is no Lease. Replicas appear here if they run with --leader-elect."
	}
	p.add(s)
}

func leaseRow(lease coordinationv1.Lease) []cell {
	if !leases.Live(&lease) {
		return []cell{text(lease.Name), stated("No live holder", provider.StateBad), text("")}
	}
	// The rest of an identity is random.
	host, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
	return []cell{text(lease.Name), stated("Held", provider.StateGood), prose(host)}
}

func (c *Console) addOrphans(p *page) {
	orphans := read(c.reads, "orphans", pollPeriod, func(ctx context.Context) ([]orphan.Orphan, error) {
		return orphan.List(ctx, c.Workspace, c.Namespace)
	})
	p.note("the orphans", orphans.err, orphans.at)
	if len(orphans.value) == 0 {
		return
	}
	s := section{
		Title:    "Held orphans",
		Status:   stated(strconv.Itoa(len(orphans.value)), provider.StateBusy),
		Text:     "Their owners have vanished without a deletion being seen. An owner that comes back gets its data again.",
		Columns:  []string{"Orphan", "Tenant", "What is gone", "Backend", "Held until"},
		Commands: []string{c.command("orphans list")},
	}
	for _, o := range orphans.value[:min(len(orphans.value), maxRows+1)] {
		heldUntil := o.HeldUntil.UTC().Format(time.DateTime) + " UTC"
		s.Rows = append(s.Rows, []cell{code(o.ID), text(o.Workspace), text(o.Owner()), text(o.Backend), text(heldUntil)})
	}
	p.add(s)
}

func (c *Console) addFindings(p *page) {
	findings := read(c.reads, "doctor", doctorPeriod, func(ctx context.Context) ([]doctor.Finding, error) { return c.Doctor(ctx), nil })
	s := section{Title: "Doctor", Columns: []string{"Verdict", "Check", "Cause", "Remedy"}, Text: "The checks are running."}
	byVerdict := map[doctor.Verdict][]doctor.Finding{}
	for _, finding := range findings.value {
		byVerdict[finding.Verdict] = append(byVerdict[finding.Verdict], finding)
	}
	addRows := func(verdict cell, findings []doctor.Finding) {
		for _, finding := range findings {
			remedy := prose(finding.Fix)
			remedy.IsCode = true
			s.Rows = append(s.Rows, []cell{verdict, text(finding.Check), prose(finding.Cause), remedy})
		}
	}
	addRows(stated("Failed", provider.StateBad), byVerdict[doctor.Failed])
	addRows(stated("Warning", provider.StateBusy), byVerdict[doctor.Warning])
	if !findings.at.IsZero() {
		s.Text = fmt.Sprintf("Checked %s ago: %d passed, %d with a warning, %d failed, %d skipped.", age(findings.at),
			len(byVerdict[doctor.Passed]), len(byVerdict[doctor.Warning]), len(byVerdict[doctor.Failed]), len(byVerdict[doctor.Skipped]))
	}
	p.add(s)
}

package console

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/fleet"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

// objectPeriod is how often an object's events and children are read.
const objectPeriod = 5 * time.Second

func (c *Console) object(r *http.Request) *page {
	cluster := logicalcluster.Name(r.PathValue("cluster"))
	key := fleet.Key{Cluster: cluster, Namespace: r.URL.Query().Get("namespace"), Name: r.PathValue("name")}
	row, items := c.index.Tenant(cluster)
	index := slices.IndexFunc(items, func(item *fleet.Item) bool {
		return item.Binding == nil && item.Key == key && item.Export == r.PathValue("export") && item.Resource.String() == r.PathValue("resource")
	})
	if row == nil || index < 0 {
		return notFound("There is no such object. It may have been deleted.")
	}
	item := items[index]
	name := path.Join(item.Namespace, item.Name)
	p := &page{
		Title:    name,
		Subtitle: fmt.Sprintf("%s of the export %s, created %s ago", item.Kind, item.Export, age(item.CreatedAt)),
		Status:   stateOfObject(item.Readiness),
		Parents:  []cell{linked("Tenants", c.link("tenants")), linked(row.Path, c.tenantLink(cluster))},
		tab:      c.link("tenants"),
	}

	id := fmt.Sprintf("%v %q", item.Source, item.Key)
	live := read(c.reads, "object/"+id, pollPeriod, func(ctx context.Context) (liveObject, error) { return c.readObject(ctx, item) })
	p.note("the object", live.err, live.at)
	if !live.at.IsZero() {
		p.Tiles = tilesOf(live.value.details, item.Reference)
		p.add(conditionsSection(live.value.conditions))
		p.note("its details", live.value.detailsErr, time.Time{})
		if len(live.value.parts) > 0 {
			p.add(section{Title: "Resources", Graph: layOut(live.value.parts)})
		}
		related := read(c.reads, "related/"+id, objectPeriod, func(ctx context.Context) (relatedObjects, error) {
			return c.readRelated(ctx, live.value.location), nil
		})
		p.note("its children and events", related.err, related.at)
		if !related.at.IsZero() {
			addRelated(p, related.value)
		}
	}

	retry := fmt.Sprintf("reconcile --export %s --tenant %s %s %s",
		item.Export, terminal.ShellWord(cluster.String()), terminal.ShellWord(item.Kind), terminal.ShellWord(name))
	p.add(section{Title: "Commands", Text: "To have it reconciled now:", Commands: []string{c.command(retry)}})
	return p
}

func tilesOf(details provider.Details, reference string) []tile {
	all := []tile{
		{"Version", text(details.Version)},
		{"Health", text(details.Health)},
		{"Backend", text(details.Backend)},
		{"Reference in the log", text(reference)},
	}
	for i := range all {
		all[i].Value.Text = fmt.Sprintf("%.63s", all[i].Value.Text)
	}
	return slices.DeleteFunc(all, func(t tile) bool { return t.Value.Text == "" })
}

func conditionsSection(conditions []metav1.Condition) section {
	s := section{Title: "Conditions", Columns: []string{"Type", "Status", "Reason", "For", "Message"}}
	for _, condition := range conditions {
		// Whether True is good is known only of Ready.
		status := text(fmt.Sprintf("%.16s", condition.Status))
		if condition.Type == "Ready" {
			status.State = provider.StateBad
			if condition.Status == metav1.ConditionTrue {
				status.State = provider.StateGood
			}
		}
		s.Rows = append(s.Rows, []cell{
			text(fmt.Sprintf("%.316s", condition.Type)),
			status,
			text(fmt.Sprintf("%.128s", condition.Reason)),
			text(age(condition.LastTransitionTime.Time)),
			prose(condition.Message),
		})
	}
	if len(s.Rows) == 0 {
		s.Text = "It has none. If its kind should have them, check that the service runs."
	}
	return s
}

func addRelated(p *page, related relatedObjects) {
	p.note("its children", related.childrenErr, time.Time{})
	children := section{Title: "Children in the workspace", Columns: []string{"Name", "Resource", "Age"}}
	for _, child := range related.children {
		name := path.Join(child.Namespace, child.Name)
		children.Rows = append(children.Rows, []cell{text(name), text(child.Kind), text(age(child.CreationTimestamp.Time))})
	}
	if len(children.Rows) == 0 && related.childrenErr != nil {
		children.Text = unknown
	} else if len(children.Rows) == 0 {
		children.Text = "No object of the export's kinds or claims names it as its owner. Children in a backend are not listed."
	}
	p.add(children)

	events := section{Title: "Events", Columns: []string{"Last seen", "Reason", "Count", "Message"}}
	for _, event := range related.events {
		reason := text(fmt.Sprintf("%.128s", event.Reason))
		if event.Type == corev1.EventTypeWarning {
			reason.State = provider.StateBad
		}
		events.Rows = append(events.Rows, []cell{text(age(event.LastTimestamp.Time) + " ago"), reason, number(int(event.Count)), prose(event.Message)})
	}
	switch {
	case !related.claimsEvents:
		events.Text = "The export has no claim on events, so they are in the service's log. Search that for the object's name."
	case apierrors.IsForbidden(related.eventsErr):
		events.Text = "Forbidden: the export's claim does not allow listing them, and neither do your credentials in the tenant's workspace."
	case related.eventsErr != nil:
		p.note("its events", related.eventsErr, time.Time{})
		events.Text = unknown
	case len(events.Rows) == 0:
		events.Text = "There are no recent ones."
	}
	p.add(events)
}

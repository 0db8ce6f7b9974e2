package console

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/fleet"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

const (
	// pollPeriod is how often a page asks for itself again, in static/console.js.
	pollPeriod = 2 * time.Second
	maxRows    = 200
	maxNotices = 3
	// unknown takes the place of an empty state while something cannot be read.
	unknown = "This is not known. See the notice at the top."
)

var (
	//go:embed static
	staticFiles embed.FS
	//go:embed page.html
	pageTemplateText string

	pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{"plain": terminal.Line}).Parse(pageTemplateText))
)

// A page is the content of one URL.
type page struct {
	Title    string
	Subtitle string
	Status   cell
	// Parents lead back to the page's place in the navigation.
	Parents  []cell
	Notices  []notice
	Tiles    []tile
	Search   *searchForm
	Sections []section

	code int
	// tab is the path of the page's entry in the navigation.
	tab string
}

// A notice says that something on the page is missing or out of date.
type notice struct {
	Label string
	State provider.State
	Text  string
}

type tile struct {
	Label string
	Value cell
}

type section struct {
	Title    string
	Status   cell
	Text     string
	Columns  []string
	Rows     [][]cell
	Graph    *graph
	Commands []string
	// Links come after the table.
	Links []cell
	// IsHalf lets a wide screen show it beside another.
	IsHalf bool
}

type cell struct {
	provider.Cell
	Href   string
	IsCode bool
	// IsProse marks a sentence, which gets the width that other columns leave.
	IsProse bool
}

func text(value string) cell { return stated(value, "") }

func stated(value string, state provider.State) cell {
	return cell{Cell: provider.Cell{Text: value, State: state}}
}

func linked(value, href string) cell { return cell{Cell: provider.Cell{Text: value}, Href: href} }

func code(value string) cell { return cell{Cell: provider.Cell{Text: value}, IsCode: true} }

func prose(value string) cell {
	return cell{Cell: provider.Cell{Text: fmt.Sprintf("%.1000s", value)}, IsProse: true}
}

func number(value int) cell { return text(strconv.Itoa(value)) }

// problems is a number that stands out unless it is 0.
func problems(value int) cell {
	if value == 0 {
		return number(0)
	}
	return stated(strconv.Itoa(value), provider.StateBad)
}

func age(since time.Time) string {
	if since.IsZero() {
		return ""
	}
	return duration.HumanDuration(time.Since(since))
}

func notFound(advice string) *page {
	return &page{Title: "Not found", code: http.StatusNotFound, Sections: []section{{Text: advice}}}
}

// note adds a notice if a read has failed. subject names what was read, and at is the time of the last success.
func (p *page) note(subject string, err error, at time.Time) {
	switch {
	case err == nil:
	case errors.Is(err, fleet.ErrLoading):
		p.Notices = append(p.Notices, notice{Label: "Loading", State: provider.StateBusy, Text: "Still reading " + subject + "."})
	case apierrors.IsForbidden(err):
		text := fmt.Sprintf("Your credentials may not read %s: %.400s", subject, err)
		p.Notices = append(p.Notices, notice{Label: "Forbidden", State: provider.StateBusy, Text: text})
	case at.IsZero():
		text := fmt.Sprintf("Cannot read %s, so that may be missing or out of date: %.400s", subject, apierror.Explain(err))
		p.Notices = append(p.Notices, notice{Label: "Partial", State: provider.StateBad, Text: text})
	default:
		text := fmt.Sprintf("This shows %s as of %s ago: %.400s", subject, age(at), apierror.Explain(err))
		p.Notices = append(p.Notices, notice{Label: "Stale", State: provider.StateBad, Text: text})
	}
}

// noteGaps puts the gaps' notices first, since they concern every number on the page.
func (p *page) noteGaps(gaps []fleet.Gap) {
	others := p.Notices
	p.Notices = nil
	for _, gap := range gaps {
		subject := "the exports"
		if gap.URL != "" {
			subject = fmt.Sprintf("%s of %s on %s", gap.Resource, gap.Export, kcpapi.HostOf(gap.URL))
		} else if gap.Export != "" {
			subject = "the endpoints of " + gap.Export
		}
		p.note(subject, gap.Err, time.Time{})
	}
	p.Notices = append(p.Notices, others...)

	// An outage fails every read at once.
	if more := len(p.Notices) - maxNotices; more > 0 {
		slices.SortStableFunc(p.Notices, func(a, b notice) int { return cmp.Compare(a.State, b.State) })
		rest := p.Notices[maxNotices]
		rest.Text = fmt.Sprintf("Other things that cannot be read now: %d.", more)
		p.Notices = append(p.Notices[:maxNotices], rest)
	}
}

// add adds a section, and cuts its table off if that is long.
func (p *page) add(s section) {
	if len(s.Rows) > maxRows {
		s.Text = strings.TrimSpace(fmt.Sprintf("%s Only the first %d rows are shown.", s.Text, maxRows))
		s.Rows = s.Rows[:maxRows]
	}
	p.Sections = append(p.Sections, s)
}

// A frame is a page with what all pages have around them.
type frame struct {
	Page      *page
	Root      string
	Workspace string
	Tabs      []tab
}

type tab struct {
	Title     string
	Href      string
	IsCurrent bool
}

// handle adds the route of a page.
func (c *Console) handle(pattern string, build func(*http.Request) *page) {
	c.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		p := build(r)
		p.noteGaps(c.fleet.Gaps())
		tabs := []tab{{Title: "Overview", Href: c.Path()}, {Title: "Tenants", Href: c.link("tenants")}}
		for _, own := range c.providerPages() {
			tabs = append(tabs, tab{Title: own.Title, Href: c.link("pages", own.Name)})
		}
		for i := range tabs {
			tabs[i].IsCurrent = tabs[i].Href == p.tab
		}

		var body bytes.Buffer
		err := pageTemplate.Execute(&body, frame{Page: p, Root: c.link(), Workspace: c.Workspace.Path.String(), Tabs: tabs})
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(cmp.Or(p.code, http.StatusOK))
		_, _ = body.WriteTo(w) // The browser has gone.
	})
}

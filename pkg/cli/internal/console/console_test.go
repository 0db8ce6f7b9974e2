package console

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/kcpfake"
	"github.com/bindery-kcp/bindery/internal/steering"
	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/fleet"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

func TestOnlyTheLinkOpensTheConsole(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		method, url string
		want        int
	}{
		{http.MethodGet, "http://127.0.0.1:8000" + f.Path(), http.StatusOK},
		{http.MethodGet, "http://127.0.0.1" + f.link(), http.StatusFound},
		{http.MethodGet, "http://127.0.0.1" + f.link("static", "console.js"), http.StatusOK},
		{http.MethodGet, "http://127.0.0.1" + f.link("tenants", "unknown"), http.StatusNotFound},
		{http.MethodPost, "http://127.0.0.1" + f.Path(), http.StatusMethodNotAllowed},
		{http.MethodGet, "http://127.0.0.1/", http.StatusUnauthorized},
		{http.MethodGet, "http://127.0.0.1/static/console.js", http.StatusUnauthorized},
		{http.MethodGet, "http://127.0.0.1" + f.link() + "x/", http.StatusUnauthorized},
		{http.MethodGet, "http://127.0.0.1" + newFixture(t).Path(), http.StatusUnauthorized},
		{http.MethodGet, "http://rebound.example.com" + f.Path(), http.StatusMisdirectedRequest},
	} {
		response := f.request(c.method, c.url)
		if response.Code != c.want || response.Header().Get("Content-Security-Policy") != contentSecurityPolicy {
			t.Errorf("%s %s: got %d with %v, want %d", c.method, c.url, response.Code, response.Header(), c.want)
		}
	}
}

func (f *fixture) addPage(read func() ([]provider.Section, error)) {
	own := provider.Page{Name: "own", Title: "Own", Read: func(context.Context, client.Reader) ([]provider.Section, error) { return read() }}
	f.Providers = []provider.Provider{{Pages: []provider.Page{own}}}
}

func TestTextStaysText(t *testing.T) {
	const hostile = "\"><img src=x>\x1b[2J\u202e"
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.addTenant("a", "root:"+hostile, survey.Readiness{Reason: hostile, Message: hostile})
		f.addPage(func() ([]provider.Section, error) {
			rows := [][]provider.Cell{{{Text: hostile, State: hostile, Tenant: hostile}, {Text: "one too many"}}}
			return []provider.Section{{Title: hostile, Text: hostile, Columns: []string{"Name"}, Rows: rows, Commands: []string{hostile}}}, nil
		})
		for _, path := range []string{"/", "/tenants", "/tenants?q=%22%3E%3Cimg+src%3Dx%3E", "/tenants/a", "/pages/own"} {
			if body := f.get(t, path, "&lt;img src=x&gt;"); strings.Contains(body, "<img src=x") {
				t.Errorf("%s has markup of a tenant: %s", path, body)
			}
		}
		if body := f.get(t, "/tenants/a"); strings.ContainsAny(body, "\x1b\u202e") {
			t.Errorf("the page has control characters: %q", body)
		}
	})
}

func TestTheNextPagesListEveryTenantOnce(t *testing.T) {
	const tenants = 2*tenantsPerPage + 1
	f := newFixture(t)
	f.addTenants(tenants)
	nextLink := regexp.MustCompile(`href="` + f.link() + `([^"]*)">Next page`)
	var pages string
	for next := []string{"", "/tenants"}; next != nil; {
		body := f.get(t, html.UnescapeString(next[1]), "101 tenants.")
		pages += body
		next = nextLink.FindStringSubmatch(body)
	}
	for i := range tenants {
		if count := strings.Count(pages, fmt.Sprintf(">root:t%06d<", i)); count != 1 {
			t.Errorf("tenant %d is listed %d times", i, count)
		}
	}
	f.get(t, "/tenants?show=problems&sort=unknown&after=broken", "11 tenants.")
}

func TestAHundredTabsCostNoMoreThanOne(t *testing.T) {
	requestsFor := func(tabs int) int64 {
		var requests atomic.Int64
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t)
			f.addTenants(1)
			f.server.Intercept = func(kcpfake.Request) error {
				requests.Add(1)
				return nil
			}
			for range 10 {
				var polls sync.WaitGroup
				for range tabs {
					polls.Go(func() { f.get(t, "/") })
					polls.Go(func() { f.get(t, "/tenants/c0") })
				}
				polls.Wait()
				time.Sleep(pollPeriod + time.Millisecond)
			}
		})
		return requests.Load()
	}
	if one, hundred := requestsFor(1), requestsFor(100); one == 0 || hundred != one {
		t.Errorf("one tab costs %d requests, and a hundred cost %d", one, hundred)
	}
}

func TestAPageSaysWhatItLacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.server.Intercept = kcpfake.Deny("list configmaps")
		f.gaps = []fleet.Gap{{Source: fleet.Source{Export: "widgets"}, Err: errors.New("the shard is down")}}
		f.get(t, "/", "Forbidden", "may not read the backends", "Partial", "the shard is down", "Cannot be read")
		f.gaps = nil
		f.get(t, "/tenants", "bindery bind root:provider:EXPORT")

		reads := 0
		f.addPage(func() ([]provider.Section, error) {
			reads++
			if reads > 1 {
				panic("a secret")
			}
			time.Sleep(firstReadWait + time.Second)
			return []provider.Section{{Text: "the first result"}}, nil
		})
		f.get(t, "/pages/own", "Still reading")
		time.Sleep(2 * time.Second)
		f.get(t, "/pages/own", "the first result")
		time.Sleep(time.Hour)
		if body := f.get(t, "/pages/own", "the first result", "as of 60m ago"); strings.Contains(body, "a secret") {
			t.Errorf("the page shows the value of a panic: %s", body)
		}
	})
}

func TestNothingLooksHealthyWhileItCannotBeRead(t *testing.T) {
	f := newFixture(t)
	f.gaps = []fleet.Gap{{Source: fleet.Source{Export: "widgets"}, Err: errors.New("the shard is down")}}
	pages := f.get(t, "/", unknown) + f.get(t, "/tenants", unknown) + f.get(t, "/tenants?show=problems", unknown)
	for _, goodNews := range []string{"Every object is ready", "No objects", "No workspace", "No tenant has"} {
		if strings.Contains(pages, goodNews) {
			t.Errorf("a page says %q", goodNews)
		}
	}
}

func TestATenantsPageOffersTheResumeThatEndsItsPause(t *testing.T) {
	f := newFixture(t)
	f.addTenants(1)
	f.get(t, "/tenants/c0", "bindery pause --tenant c0")

	steering.Pauses{All: &steering.Pause{}}.WriteTo(f.export)
	f.get(t, "/tenants/c0", ">Paused<", "bindery resume --export widgets<", "bindery pause --tenant c0")

	steering.Pauses{Tenants: map[logicalcluster.Name]steering.Pause{"c0": {}}}.WriteTo(f.export)
	f.get(t, "/tenants/c0", ">Paused<", "bindery resume --tenant c0")

	f.index.Put(&fleet.Item{
		Source:  fleet.Source{Export: "gadgets", Resource: fleet.Bindings},
		Key:     fleet.Key{Cluster: "c0", Name: "gadgets"},
		Binding: &fleet.Binding{State: survey.Stuck},
	})
	f.get(t, "/tenants/c0", ">Binding incomplete, partly paused<")
}

func BenchmarkPages(b *testing.B) {
	for _, tenants := range []int{1000, 100_000} {
		f := newFixture(b)
		f.addTenants(tenants)
		f.server.Put("c10", kcpfake.Widget)
		f.addPage(func() ([]provider.Section, error) {
			rows := slices.Repeat([][]provider.Cell{{{Text: "a team", Tenant: "c10"}}}, tenants)
			return []provider.Section{{Columns: []string{"Team"}, Rows: rows}}, nil
		})
		for _, page := range []struct{ name, path string }{
			{"overview", "/"},
			{"tenants", "/tenants"},
			{"later-page", "/tenants?sort=path&after=0+1+c500+root:t000500"},
			{"search", "/tenants?q=root"},
			{"tenant", "/tenants/c10"},
			{"object", "/tenants/c10/widgets/widgets.example.com/w?namespace=default"},
			{"row-for-each-tenant", "/pages/own"},
		} {
			b.Run(fmt.Sprintf("%s/%d", page.name, tenants), func(b *testing.B) {
				for b.Loop() {
					f.get(b, page.path)
				}
			})
		}
	}
}

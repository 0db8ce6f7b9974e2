// Package console is the read-only web page of the "console" command.
//
// Tenants and their objects come from a fleet.Index, which watches keep current. Everything else is read when a page needs
// it, through a cache that all requests share. So the number of open tabs makes no difference to kcp.
package console

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"

	"github.com/kcp-dev/logicalcluster/v3"
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/bindery-kcp/bindery/internal/survey"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/doctor"
	"github.com/bindery-kcp/bindery/pkg/cli/internal/fleet"
	"github.com/bindery-kcp/bindery/pkg/provider"
)

// Options say what a Console shows.
type Options struct {
	// Workspace knows the providers' types.
	Workspace *survey.Workspace
	// Namespace is where "serve" keeps its records.
	Namespace string
	Providers []provider.Provider
	// Program is the name of the binary. ConnectionFlags select the provider workspace, each after a space and quoted for a shell.
	Program         string
	ConnectionFlags string

	Doctor  func(context.Context) []doctor.Finding
	Leases  func(context.Context) ([]coordinationv1.Lease, error)
	Details func(ctx context.Context, export string, obj survey.Object) (provider.Details, error)
}

// A fleetView is what a Console needs of a fleet.Watcher, beside its Index.
type fleetView interface {
	Exports() []*survey.Export
	Gaps() []fleet.Gap
}

// A Console is an http.Handler for the pages.
type Console struct {
	Options
	index *fleet.Index
	fleet fleetView
	reads *sharedReads
	// token is the first part of every path. A cookie would also be sent to every other port of the same host.
	token string
	// servesHost reports whether a name or an address in a request's Host is one of the console's own.
	servesHost func(host string) bool
	routes     *http.ServeMux
}

// New returns a Console whose reads end with ctx. The caller runs the watcher.
func New(ctx context.Context, options Options, watcher *fleet.Watcher, servesHost func(host string) bool) *Console {
	return newConsole(ctx, options, watcher.Index, watcher, servesHost)
}

func newConsole(ctx context.Context, options Options, index *fleet.Index, view fleetView, servesHost func(string) bool) *Console {
	c := &Console{
		Options:    options,
		index:      index,
		fleet:      view,
		reads:      newSharedReads(ctx),
		token:      strings.ToLower(rand.Text()),
		servesHost: servesHost,
		routes:     http.NewServeMux(),
	}
	c.routes.Handle("GET /static/{file}", http.FileServerFS(staticFiles))
	c.handle("GET /{$}", c.overview)
	c.handle("GET /tenants", c.tenants)
	c.handle("GET /tenants/{cluster}", c.tenant)
	c.handle("GET /tenants/{cluster}/{export}/{resource}/{name}", c.object)
	c.handle("GET /pages/{page}", c.providerPage)
	c.handle("GET /", func(*http.Request) *page { return notFound("There is no such page.") })
	return c
}

// Path returns the path of the first page, which has the token.
func (c *Console) Path() string { return c.link() + "/" }

// link returns the path of a page. It escapes each part.
func (c *Console) link(parts ...string) string {
	path := "/" + c.token
	for _, part := range parts {
		path += "/" + url.PathEscape(part)
	}
	return path
}

func (c *Console) tenantLink(cluster logicalcluster.Name) string {
	return c.link("tenants", cluster.String())
}

// command returns a line that runs the program on the provider workspace.
func (c *Console) command(arguments string) string {
	return c.Program + " " + arguments + c.ConnectionFlags
}

// contentSecurityPolicy allows only the console's own files, and no inline script or style.
const contentSecurityPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")

	// A web page elsewhere can point a name of its own at this address.
	if host := (&url.URL{Host: r.Host}).Hostname(); !c.servesHost(host) {
		http.Error(w, "The console does not answer under this host name. Use the link that it has printed.", http.StatusMisdirectedRequest)
		return
	}
	token, _, hasPage := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	if subtle.ConstantTimeCompare([]byte(token), []byte(c.token)) != 1 {
		http.Error(w, "Use the link that the console has printed. Each start has a new one.", http.StatusUnauthorized)
		return
	}
	if !hasPage {
		http.Redirect(w, r, c.Path(), http.StatusFound)
		return
	}
	http.StripPrefix(c.link(), c.routes).ServeHTTP(w, r)
}

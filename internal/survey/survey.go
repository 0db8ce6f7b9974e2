// Package survey looks at a provider's exports, endpoints and tenants once, with live reads
// and no more rights than serving takes. Its requests do not grow with the number of
// tenants, except to look up paths that no binding and no claim gives.
package survey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/spelling"
)

// requestTimeout keeps an endpoint that hangs from holding up the answer about the others.
const requestTimeout = 30 * time.Second

// A Workspace is a provider workspace.
type Workspace struct {
	client.Client
	Config *rest.Config
	Path   logicalcluster.Path
}

// Open sends no request.
func Open(cfg *rest.Config) (*Workspace, error) {
	cfg, path, err := kcpapi.WorkspaceConfig(kcpclient.WithDefaults(cfg), "")
	if err != nil {
		return nil, err
	}
	cfg.Timeout, cfg.WarningHandlerWithContext = cmp.Or(cfg.Timeout, requestTimeout), rest.NoWarnings{}
	c, err := kcpclient.New(cfg, kcpclient.NewScheme())
	return &Workspace{c, cfg, path}, err
}

// ErrMayNotList is why Names may know of no export.
var ErrMayNotList = errors.New("the credentials may not list the exports")

// Names returns those of the workspace's exports. Credentials that may not list them get those of the knownNames that exist.
func (p *Workspace) Names(ctx context.Context, knownNames []string) (names []string, _ error) {
	var list apisv1alpha1.APIExportList
	err := p.List(ctx, &list)
	for _, export := range list.Items {
		names = append(names, export.Name)
	}
	if apierrors.IsForbidden(err) {
		names = slices.DeleteFunc(slices.Clone(knownNames), func(name string) bool {
			return p.Get(ctx, client.ObjectKey{Name: name}, &apisv1alpha1.APIExport{}) != nil
		})
		if len(names) == 0 {
			return nil, fmt.Errorf("%w in %s; name one with --export", ErrMayNotList, p.Path)
		}
		return names, nil
	}
	return names, apierror.Explain(err)
}

// ErrMissing and ErrNoSlice are states of an export.
var (
	ErrMissing = errors.New("it does not exist")
	ErrNoSlice = errors.New("no APIExportEndpointSlice refers to it")
)

// An Export is an APIExport, and what its endpoints show.
type Export struct {
	*apisv1alpha1.APIExport
	Endpoints []*Endpoint
	// Partitions are those of its slices.
	Partitions sets.Set[string]
	// SliceErr is why the endpoints are not known.
	SliceErr error
	provider *Workspace
}

// Export returns an error that wraps ErrMissing, and names the nearest export, if there is none of that name.
func (p *Workspace) Export(ctx context.Context, name string, knownNames ...string) (*Export, error) {
	export := &apisv1alpha1.APIExport{}
	err := p.Get(ctx, client.ObjectKey{Name: name}, export)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		if apierrors.IsNotFound(err) {
			err = ErrMissing
		} else {
			err = fmt.Errorf("%w, or the credentials may not read it", ErrMissing)
		}
		if names, _ := p.Names(ctx, knownNames); len(names) > 0 {
			nearest, _ := spelling.Nearest(name, names)
			err = fmt.Errorf("%w; the nearest is %q", err, nearest)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("export %q in %s: %w", name, p.Path, apierror.Explain(err))
	}
	return p.Inspect(ctx, export), nil
}

// Inspect lists the bindings at each endpoint of an export.
func (p *Workspace) Inspect(ctx context.Context, export *apisv1alpha1.APIExport) *Export {
	e := &Export{APIExport: export, Partitions: sets.New[string](), provider: p}
	var urls []string
	urls, e.SliceErr = e.urls(ctx)
	var listing sync.WaitGroup
	for _, url := range urls {
		endpoint := &Endpoint{URL: url}
		e.Endpoints = append(e.Endpoints, endpoint)
		listing.Go(func() { endpoint.Err = endpoint.open(ctx, p.Config, export) })
	}
	listing.Wait()
	return e
}

func (e *Export) urls(ctx context.Context) ([]string, error) {
	p, export := e.provider, e.APIExport
	var list apisv1alpha1.APIExportEndpointSliceList
	err := p.List(ctx, &list)
	if apierrors.IsForbidden(err) {
		err = p.List(ctx, &list, client.MatchingFields{"metadata.name": export.Name})
	}
	if err != nil {
		return nil, apierror.Explain(err)
	}
	urls, err := sets.New[string](), ErrNoSlice
	for _, slice := range list.Items {
		if kcpapi.RefersTo(slice.Spec.APIExport, export) {
			err = nil
			e.Partitions.Insert(slice.Spec.Partition)
			for _, endpoint := range slice.Status.APIExportEndpoints {
				urls.Insert(endpoint.URL)
			}
		}
	}
	return sets.List(urls), err
}

// Err says why some tenants may be missing.
func (e *Export) Err() error {
	errs := []error{e.SliceErr}
	for _, endpoint := range e.Endpoints {
		if endpoint.Err != nil {
			errs = append(errs, fmt.Errorf("endpoint %s: %w", endpoint.URL, endpoint.Err))
		}
	}
	return apierror.Explain(cmp.Or(errs...))
}

// Tenants returns those of all endpoints, by path.
func (e *Export) Tenants() (tenants []*Tenant) {
	for _, endpoint := range e.Endpoints {
		tenants = slices.AppendSeq(tenants, maps.Values(endpoint.Tenants))
	}
	slices.SortFunc(tenants, func(a, b *Tenant) int { return cmp.Compare(a.String(), b.String()) })
	return tenants
}

// Resources returns what an export serves.
func Resources(export *apisv1alpha1.APIExport) (resources []schema.GroupResource) {
	for _, name := range export.Spec.LatestResourceSchemas {
		resources = append(resources, ResourceOf(name))
	}
	return resources
}

// ResourceOf reads the name of a schema, which kcp requires to be "<prefix>.<plural>.<group>".
func ResourceOf(schemaName string) schema.GroupResource {
	_, name, _ := strings.Cut(schemaName, ".")
	return schema.ParseGroupResource(strings.TrimSuffix(name, ".core"))
}

package survey

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/internal/kcpapi"
	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/internal/spelling"
)

// requestTimeout keeps an endpoint that hangs from delaying the answer about the others for ever.
const requestTimeout = 30 * time.Second

var (
	// ErrListForbidden means that ExportNames could neither list the exports nor read a known one.
	ErrListForbidden = errors.New("the credentials may not list the exports")
	// ErrExportNotFound means that an export does not exist, or that the credentials may not read it.
	ErrExportNotFound = errors.New("it does not exist")
)

// A Workspace is a client for a provider workspace.
type Workspace struct {
	client.Client
	Config *rest.Config
	Path   logicalcluster.Path
}

// Open returns a client for the provider workspace of cfg. It sends no request.
func Open(cfg *rest.Config) (*Workspace, error) {
	cfg, path, err := kcpapi.WorkspaceConfig(kcpclient.WithDefaults(cfg), "")
	if err != nil {
		return nil, err
	}
	if cfg.Timeout == 0 {
		cfg.Timeout = requestTimeout
	}
	cfg.WarningHandlerWithContext = rest.NoWarnings{}

	c, err := kcpclient.New(cfg, kcpclient.NewScheme())
	if err != nil {
		return nil, err
	}
	return &Workspace{Client: c, Config: cfg, Path: path}, nil
}

// ExportNames returns the names of the workspace's exports. Credentials that are limited to certain exports
// may not list, so for those it returns the knownNames that they can read.
func (w *Workspace) ExportNames(ctx context.Context, knownNames []string) ([]string, error) {
	var list apisv1alpha1.APIExportList
	err := w.List(ctx, &list)
	if apierrors.IsForbidden(err) {
		return w.readableExports(ctx, knownNames)
	}
	if err != nil {
		return nil, apierror.Explain(err)
	}

	var names []string
	for _, export := range list.Items {
		// The root workspace holds kcp's own APIs. Nobody should be advised to publish over those.
		if !strings.HasSuffix(export.Name, ".kcp.io") {
			names = append(names, export.Name)
		}
	}
	return names, nil
}

func (w *Workspace) readableExports(ctx context.Context, names []string) ([]string, error) {
	var readable []string
	for _, name := range names {
		if w.Get(ctx, client.ObjectKey{Name: name}, &apisv1alpha1.APIExport{}) == nil {
			readable = append(readable, name)
		}
	}
	if len(readable) == 0 {
		return nil, fmt.Errorf("%w in %s; name one with --export", ErrListForbidden, w.Path)
	}
	return readable, nil
}

// Export reads an export, its endpoints and their tenants. If there is no such export, the error wraps
// ErrExportNotFound and suggests the nearest of ExportNames. A failure to read the endpoints or tenants
// is not returned here, but by the Export's Err.
func (w *Workspace) Export(ctx context.Context, name string, knownNames ...string) (*Export, error) {
	apiExport := &apisv1alpha1.APIExport{}
	err := w.Get(ctx, client.ObjectKey{Name: name}, apiExport)
	switch {
	case err == nil:
		export := &Export{APIExport: apiExport, workspace: w}
		export.readEndpoints(ctx)
		return export, nil
	case apierrors.IsNotFound(err):
		err = w.suggestNearest(ctx, ErrExportNotFound, name, knownNames)
	case apierrors.IsForbidden(err):
		err = fmt.Errorf("%w, or the credentials may not read it", ErrExportNotFound)
		err = w.suggestNearest(ctx, err, name, knownNames)
	}
	return nil, fmt.Errorf("export %q in %s: %w", name, w.Path, apierror.Explain(err))
}

// Locate is Export without the tenants, so its cost does not depend on their number.
func (w *Workspace) Locate(ctx context.Context, name string) (*Export, error) {
	export := &Export{APIExport: &apisv1alpha1.APIExport{}, workspace: w}
	if err := w.Get(ctx, client.ObjectKey{Name: name}, export.APIExport); err != nil {
		return nil, fmt.Errorf("export %q: %w", name, apierror.Explain(err))
	}
	export.findEndpoints(ctx)
	return export, nil
}

func (w *Workspace) suggestNearest(ctx context.Context, err error, name string, knownNames []string) error {
	names, _ := w.ExportNames(ctx, knownNames) // Without names there is no suggestion.
	if len(names) == 0 {
		return err
	}
	nearest, _ := spelling.Nearest(name, names)
	return fmt.Errorf("%w; the nearest is %q", err, nearest)
}

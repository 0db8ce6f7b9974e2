package cli

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
)

const exportPollInterval = 250 * time.Millisecond

// A schemaHold keeps a replica from reconciling an export until the leader has published this program's schemas.
// With older ones, its reconcilers would see objects without their new fields and defaults.
type schemaHold struct {
	manager *runtime.Manager
	export  publish.Export
	options publish.Options

	released atomic.Bool
	// checkedGeneration is that of the export when it was last found to lack a schema.
	checkedGeneration int64
}

// holdUntilPublished adds a schemaHold for each export of the chosen providers. It must be called before Start.
func (o *serveOptions) holdUntilPublished(m *runtime.Manager) error {
	options := o.publishOptions()
	options.DryRun = true

	var errs []error
	for _, export := range exportsOf(o.manager.providers.chosen) {
		h := &schemaHold{manager: m, export: export, options: options}
		release := m.HoldReconciles(export.Name)
		name := "schemas of " + export.Name
		errs = append(errs, m.AddReadyCheck(name, h.ready), m.AddTask(runtime.Task{
			Name: name,
			When: runtime.OnEveryReplica,
			Run:  func(ctx context.Context) error { return h.run(ctx, release) },
		}))
	}
	return errors.Join(errs...)
}

func (h *schemaHold) ready(context.Context) error {
	if h.released.Load() {
		return nil
	}
	return fmt.Errorf("export %q is not reconciled until the leader has published this program's schemas", h.export.Name)
}

func (h *schemaHold) run(ctx context.Context, release func(context.Context) error) error {
	if err := wait.PollUntilContextCancel(ctx, exportPollInterval, true, h.isPublished); err != nil {
		return err
	}
	if err := release(ctx); err != nil {
		return err
	}
	h.released.Store(true)
	return nil
}

// isPublished reports whether the export has the schemas that this replica would publish. After a rollback,
// those can be newer ones that only add to its own.
func (h *schemaHold) isPublished(ctx context.Context) (bool, error) {
	var live apisv1alpha1.APIExport
	if err := h.manager.ProviderReader().Get(ctx, client.ObjectKey{Name: h.export.Name}, &live); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	if live.Generation == h.checkedGeneration {
		return false, nil
	}

	export, err := withConversions(h.manager, h.export)
	if err != nil {
		return false, err
	}
	result, err := h.options.Apply(ctx, h.manager.ProviderConfig(), export)
	// The dry run can fail after it has chosen the schemas, for instance because a shard is down.
	hasChosen := len(result.Schemas) > 0 && len(result.Schemas) >= len(distinctNames(export))
	if err != nil && !hasChosen {
		return false, err
	}
	if sets.New(live.Spec.LatestResourceSchemas...).HasAll(result.Schemas...) {
		return true, nil
	}
	h.checkedGeneration = live.Generation
	return false, nil
}

// distinctNames returns the names of an export's CRDs, of which one can be given twice.
func distinctNames(export publish.Export) sets.Set[string] {
	names := sets.New[string]()
	for _, crd := range export.CRDs {
		names.Insert(crd.Spec.Names.Plural + "." + crd.Spec.Group)
	}
	return names
}

// withConversions returns an export whose CRDs name the manager's conversion webhook, if they need it.
func withConversions(m *runtime.Manager, export publish.Export) (publish.Export, error) {
	crds, err := m.WithConversions(export.CRDs)
	export.CRDs = crds
	return export, err
}

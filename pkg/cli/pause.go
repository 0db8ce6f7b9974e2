package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/kcp-dev/logicalcluster/v3"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/bindery-kcp/bindery/internal/steering"
	"github.com/bindery-kcp/bindery/internal/survey"
)

const maxPauseNote = 200

func (a *app) pauseCommand() *cobra.Command {
	f := &targetFlags{}
	var note string
	cmd := &cobra.Command{
		Use:   "pause [--export NAME] [--tenant PATH]",
		Short: "Stop reconciling a tenant or an export",
		Long: "Stop reconciling a tenant or an export, on all replicas, until \"resume\".\n\n" +
			"Nothing is deleted, and tenants' deletions wait. Without --export, the tenant is paused in every export that it binds.",
		Example: a.examples("pause --tenant root:acme --note 'restoring their database'", "pause --export widgets"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.pause(cmd.Context(), f, note) },
	}
	f.addFlags(cmd.Flags())
	cmd.Flags().StringVar(&note, "note", "", "`text` that tells other operators why")
	a.validators[cmd] = func() error {
		errs := errorList{f.validateSelection(cmd.Flags())}
		if len(note) > maxPauseNote {
			errs.addf("--note can have up to %d bytes", maxPauseNote)
		}
		return errs.join()
	}
	return cmd
}

func (a *app) pause(ctx context.Context, f *targetFlags, note string) error {
	workspace, err := f.connection.openSurvey(ctx)
	if err != nil {
		return err
	}
	// One export that fails must not keep the tenant from being paused in the others.
	targets, err := f.find(ctx, workspace, exportNames(a.providers))
	errs := []error{err}
	pause := steering.Pause{Since: time.Now().UTC().Truncate(time.Second), Note: note}
	for _, t := range targets {
		err := editPauses(ctx, workspace, t.export.Name, func(pauses *steering.Pauses) error { return addPause(pauses, t.tenant, pause) })
		if err == nil {
			a.printf("Paused %s", t)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// addPause pauses a tenant, or all if that is nil. A pause that is there keeps its time, and its note unless there is a new one.
func addPause(pauses *steering.Pauses, tenant *survey.Tenant, pause steering.Pause) error {
	merged := func(existing steering.Pause) steering.Pause {
		pause.Since = cmp.Or(existing.Since, pause.Since)
		pause.Note = cmp.Or(pause.Note, existing.Note)
		return pause
	}
	if tenant == nil {
		pauses.All = new(merged(ptr.Deref(pauses.All, steering.Pause{})))
		return nil
	}

	if pauses.Tenants == nil {
		pauses.Tenants = map[logicalcluster.Name]steering.Pause{}
	}
	pause.Workspace = fmt.Sprintf("%.253s", tenant.Path)
	pauses.Tenants[tenant.Cluster] = merged(pauses.Tenants[tenant.Cluster])
	if len(pauses.Tenants) > steering.MaxPausedTenants {
		return fmt.Errorf("%d of its tenants are paused, which is the limit; pause the whole export instead", steering.MaxPausedTenants)
	}
	return nil
}

func editPauses(ctx context.Context, workspace *survey.Workspace, export string, edit func(*steering.Pauses) error) error {
	err := workspace.EditExport(ctx, export, func(stored *unstructured.Unstructured) error {
		pauses := steering.PausesOf(stored)
		err := edit(&pauses)
		pauses.WriteTo(stored)
		return err
	})
	if err != nil {
		return fmt.Errorf("export %q: %w", export, err)
	}
	return nil
}

func (a *app) resumeCommand() *cobra.Command {
	f := &targetFlags{}
	cmd := &cobra.Command{
		Use:     "resume [--export NAME] [--tenant PATH]",
		Short:   "End a pause",
		Long:    "End a pause. Pass the same --export and --tenant as to \"pause\". The objects are then reconciled.",
		Example: a.examples("resume --tenant root:acme", "resume --export widgets"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.resume(cmd.Context(), f) },
	}
	f.addFlags(cmd.Flags())
	a.validators[cmd] = func() error { return f.validateSelection(cmd.Flags()) }
	return cmd
}

// resume goes by what the pauses have recorded, so it also works for a tenant that has left or is out of sight.
func (a *app) resume(ctx context.Context, f *targetFlags) error {
	workspace, err := f.connection.openSurvey(ctx)
	if err != nil {
		return err
	}
	names, err := f.selectedExports(ctx, workspace, exportNames(a.providers))
	if err != nil {
		return err
	}

	hasResumed := false
	var errs []error
	for _, name := range names {
		wasPaused, err := a.resumeIn(ctx, workspace, name, f.tenant)
		hasResumed = hasResumed || wasPaused
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil || hasResumed {
		return err
	}
	return fmt.Errorf("there is no such pause; \"%s status\" lists the pauses", a.name)
}

// resumeIn ends the pause of a tenant in one export, or that of the whole export if tenant is empty.
func (a *app) resumeIn(ctx context.Context, workspace *survey.Workspace, export, tenant string) (wasPaused bool, _ error) {
	stored, err := workspace.UnstructuredExport(ctx, export)
	if err != nil {
		return false, fmt.Errorf("export %q: %w", export, err)
	}
	remaining := steering.PausesOf(stored)
	wasPaused = removePause(&remaining, tenant)
	if wasPaused {
		err := editPauses(ctx, workspace, export, func(pauses *steering.Pauses) error {
			removePause(pauses, tenant)
			return nil
		})
		if err != nil {
			return true, err
		}
		a.printf("Ended the pause of %s in %s", cmp.Or(tenant, "all tenants"), export)
	}
	a.printRemainingPauses(export, remaining, tenant)
	return wasPaused, nil
}

// removePause removes the pause of a tenant, or that of the whole export if tenant is empty.
func removePause(pauses *steering.Pauses, tenant string) (wasThere bool) {
	if tenant == "" {
		wasThere = pauses.All != nil
		pauses.All = nil
		return wasThere
	}
	before := len(pauses.Tenants)
	maps.DeleteFunc(pauses.Tenants, func(cluster logicalcluster.Name, pause steering.Pause) bool {
		return cluster.String() == tenant || pause.Workspace == tenant
	})
	return len(pauses.Tenants) < before
}

func (a *app) printRemainingPauses(export string, remaining steering.Pauses, resumedTenant string) {
	if remaining.All != nil {
		a.printf("All tenants of %s are still paused. To end that: %s resume --export %[1]s", export, a.name)
	} else if resumedTenant == "" && len(remaining.Tenants) > 0 {
		a.printf("Some tenants of %s were paused by name, and stay paused. \"%s status\" lists them", export, a.name)
	}
}

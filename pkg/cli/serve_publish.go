package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
)

// publishProviders installs the providers' CRDs and publishes their exports, as "serve" and "dev" do when they start.
func publishProviders(
	ctx context.Context, cfg *rest.Config, providers []provider.Provider, options publish.Options, log *slog.Logger,
) error {
	for _, p := range providers {
		if err := options.Install(ctx, cfg, p.CRDs...); err != nil {
			return explainPublishError(err)
		}
	}

	for _, export := range exportsOf(providers) {
		result, err := options.Apply(ctx, cfg, export)
		if errors.Is(err, publish.ErrNotInForce) {
			// One tenant that is slow to get a new schema must not keep the others from being served.
			result.Warnings = append(result.Warnings, err.Error())
		} else if err != nil {
			return explainPublishError(err)
		}
		logPublishResult(ctx, log.With("export", export.Name), result)
	}
	return nil
}

func explainPublishError(err error) error {
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; use credentials that may publish, or publish beforehand and pass --publish=false", err)
	case errors.Is(err, publish.ErrVersionInUse):
		return err // No flag overrides it.
	case errors.Is(err, publish.ErrBreaking):
		return fmt.Errorf("%w; %s, or --publish=false to serve what is already published", err, acceptHint)
	default:
		return err
	}
}

func logPublishResult(ctx context.Context, log *slog.Logger, result publish.Result) {
	for _, warning := range result.Warnings {
		log.WarnContext(ctx, warning)
	}
	for _, b := range result.Breaks {
		log.WarnContext(ctx, "published a breaking change: "+b.String())
	}
	for _, line := range describeUnaccepted(result) {
		log.WarnContext(ctx, line)
	}
	if result.Changed {
		log.InfoContext(ctx, "Published the export", "steps", result.Steps)
	}
}

func (o *serveOptions) publishOptions() publish.Options {
	allowBreaking := o.manager.allowBreaking
	return publish.Options{AllowBreaking: allowBreaking, Accept: o.manager.accept, KeepNewer: !allowBreaking}
}

// dryRunPublish checks that this replica could publish. Only the leader publishes, so without this check a
// standby would look healthy until it took over, and would then exit.
func (o *serveOptions) dryRunPublish(ctx context.Context, cfg *rest.Config) error {
	options := o.publishOptions()
	options.DryRun = true
	err := publishProviders(ctx, cfg, o.manager.providers.chosen, options, slog.New(slog.DiscardHandler))
	if apierror.IsOutage(err) {
		return nil
	}
	return err
}

// publishTask returns the task that publishes on the leader. The manager retries it after an outage. For any
// other error it calls stop, which ends the command.
func (o *serveOptions) publishTask(cfg *rest.Config, stop context.CancelCauseFunc) runtime.Task {
	run := func(ctx context.Context) error {
		err := publishProviders(ctx, cfg, o.manager.providers.chosen, o.publishOptions(), o.manager.config.Log)
		if err == nil || ctx.Err() != nil || apierror.IsOutage(err) {
			return err
		}
		stop(err)
		return nil
	}
	return runtime.Task{Name: "publish", Run: run}
}

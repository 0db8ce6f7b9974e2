package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bindery-kcp/bindery/internal/apierror"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
	"github.com/bindery-kcp/bindery/runtime"
)

// caPollInterval is how often the leader looks whether the CA of the conversion webhook has changed.
const caPollInterval = 2 * time.Second

// publishProviders installs the providers' CRDs and publishes their exports, as "serve" and "dev" do when they start.
func publishProviders(
	ctx context.Context, m *runtime.Manager, providers []provider.Provider, options publish.Options, log *slog.Logger,
) error {
	cfg := m.ProviderConfig()
	for _, p := range providers {
		if err := options.Install(ctx, cfg, p.CRDs...); err != nil {
			return explainPublishError(err)
		}
	}

	for _, export := range exportsOf(providers) {
		export, err := withConversions(m, export)
		if err != nil {
			return err
		}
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
func (o *serveOptions) dryRunPublish(ctx context.Context, m *runtime.Manager) error {
	options := o.publishOptions()
	options.DryRun = true
	err := publishProviders(ctx, m, o.manager.providers.chosen, options, slog.New(slog.DiscardHandler))
	if apierror.IsOutage(err) {
		return nil
	}
	return err
}

// publishTask returns the task that publishes on the leader, at the start of its term and after each change of the
// conversion webhook's CA. The manager retries it after an outage. For any other error it calls stop, which ends the command.
func (o *serveOptions) publishTask(m *runtime.Manager, stop context.CancelCauseFunc) runtime.Task {
	providers := o.manager.providers.chosen
	run := func(ctx context.Context) error {
		for {
			published := conversionsOf(m, providers)
			err := publishProviders(ctx, m, providers, o.publishOptions(), o.manager.config.Log)
			if ctx.Err() != nil || apierror.IsOutage(err) {
				return err
			}
			if err != nil {
				stop(err)
				return nil
			}
			if len(published) == 0 {
				return nil
			}
			hasChanged := func(context.Context) (bool, error) {
				current := conversionsOf(m, providers)
				return current != nil && !reflect.DeepEqual(current, published), nil
			}
			if err := wait.PollUntilContextCancel(ctx, caPollInterval, false, hasChanged); err != nil {
				return err
			}
		}
	}
	return runtime.Task{Name: "publish", Run: run}
}

// conversionsOf returns the conversion webhook of each exported CRD that has one. It returns nil if the CA cannot be read.
func conversionsOf(m *runtime.Manager, providers []provider.Provider) []*apiextensionsv1.WebhookConversion {
	var webhooks []*apiextensionsv1.WebhookConversion
	for _, export := range exportsOf(providers) {
		crds, err := m.WithConversions(export.CRDs)
		if err != nil {
			return nil
		}
		for _, crd := range crds {
			if crd != nil && crd.Spec.Conversion != nil && crd.Spec.Conversion.Webhook != nil {
				webhooks = append(webhooks, crd.Spec.Conversion.Webhook)
			}
		}
	}
	return webhooks
}

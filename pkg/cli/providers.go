package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/terminal"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
)

func checkProviders(providers []provider.Provider) error {
	names, exports := map[string]bool{}, map[string]string{}
	for _, p := range providers {
		if len(validation.IsDNS1123Label(p.Name)) > 0 {
			return fmt.Errorf("%q cannot name a provider; use lower-case letters, digits and dashes", p.Name)
		}
		if names[p.Name] {
			return fmt.Errorf("two providers are named %q; rename one", p.Name)
		}
		names[p.Name] = true
		for _, export := range p.Exports {
			if other, taken := exports[export.Name]; taken {
				return fmt.Errorf("the providers %q and %q both have the export %q; rename one", other, p.Name, export.Name)
			}
			exports[export.Name] = p.Name
		}
	}
	return nil
}

// A selection is the flags that choose and configure providers.
type selection struct {
	all    []provider.Provider
	names  []string
	chosen []provider.Provider
}

func (s *selection) addFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&s.names, "providers", namesOf(s.all), "`names` of the providers that run")
	for _, p := range s.all {
		if p.Flags != nil {
			p.Flags(flags)
		}
	}
}

func (s *selection) choose() error {
	known := namesOf(s.all)
	for i, name := range s.names {
		if s.names[i] = strings.TrimSpace(name); s.names[i] != "" && !slices.Contains(known, s.names[i]) {
			return fmt.Errorf("there is no provider %q, only: %s", name, strings.Join(known, ", "))
		}
	}
	s.chosen = slices.DeleteFunc(slices.Clone(s.all), func(p provider.Provider) bool { return !slices.Contains(s.names, p.Name) })
	if len(s.chosen) == 0 {
		return errors.New("no provider is chosen; name one in --providers")
	}
	var found mistakes
	for _, p := range s.chosen {
		if p.CheckFlags != nil {
			found.add(p.CheckFlags())
		}
	}
	return errors.Join(found...)
}

func namesOf(providers []provider.Provider) (names []string) {
	for _, p := range providers {
		names = append(names, p.Name)
	}
	return names
}

func exportsOf(providers []provider.Provider) (exports []publish.Export) {
	for _, p := range providers {
		exports = append(exports, p.Exports...)
	}
	return exports
}

// publishAll serves on even if some tenant is slow to get a new schema.
func publishAll(ctx context.Context, cfg *rest.Config, providers []provider.Provider, options publish.Options, log *slog.Logger) error {
	explain := func(err error) error {
		switch {
		case apierrors.IsForbidden(err):
			return fmt.Errorf("%w; use credentials that may publish, or publish beforehand and pass --publish=false", err)
		case errors.Is(err, publish.ErrBreaking):
			return fmt.Errorf("%w; pass --allow-breaking if that is meant, or serve what is live with --publish=false", err)
		}
		return err
	}
	for _, p := range providers {
		if err := options.Install(ctx, cfg, p.CRDs...); err != nil {
			return explain(err)
		}
	}
	for _, export := range exportsOf(providers) {
		result, err := options.Apply(ctx, cfg, export)
		if errors.Is(err, publish.ErrNotInForce) {
			result.Warnings = append(result.Warnings, err.Error())
		} else if err != nil {
			return explain(err)
		}
		for _, b := range result.Breaks {
			result.Warnings = append(result.Warnings, "published a breaking change: "+b.String())
		}
		for resource, tenants := range result.Unaccepted {
			result.Warnings = append(result.Warnings, fmt.Sprintf("yet to accept the claim on %s: %s", resource, terminal.Summarize(tenants)))
		}
		for _, warning := range result.Warnings {
			log.WarnContext(ctx, warning, "export", export.Name)
		}
		if result.Changed {
			log.InfoContext(ctx, "Published the export", "export", export.Name, "steps", result.Steps)
		}
	}
	return nil
}

func exportNames(providers []provider.Provider) (names []string) {
	for _, export := range exportsOf(providers) {
		names = append(names, export.Name)
	}
	return names
}

// unlessStopped drops an error that comes from the user stopping a server command.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
